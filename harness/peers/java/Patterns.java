import java.text.SimpleDateFormat;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import org.joda.time.format.DateTimeFormat;

/** Says what Java makes of a regular expression or a date pattern, for each of some texts. */
public final class Patterns {
  public static void main(String[] args) throws Exception {
    Harness.serve((command, request) -> switch (command) {
      case "regex" -> regex(request);
      case "date" -> date(request);
      default -> List.of(new SimpleDateFormat(request.text(), Locale.US).format(Long.valueOf(request.text())));
    });
  }

  private static List<?> regex(Harness.Request request) {
    Pattern pattern;
    try {
      pattern = Pattern.compile(request.text());
    } catch (PatternSyntaxException failure) {
      return List.of("invalid");
    }
    String replacement = request.text();
    List<String> answers = new ArrayList<>();
    while (request.hasMore()) {
      Matcher matcher = pattern.matcher(request.text());
      answers.add(matcher.matches() + " " + matcher.replaceAll(replacement));
    }
    return answers;
  }

  private static List<?> date(Harness.Request request) {
    var format = DateTimeFormat.forPattern(request.text()).withLocale(Locale.US);
    try {
      return List.of(format.parseDateTime(request.text()).getMillis());
    } catch (IllegalArgumentException failure) {
      return List.of("invalid");
    }
  }
}
