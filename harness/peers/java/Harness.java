import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.Base64;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Starts every Java program of the tests, and gives it a way to take requests. Its other half is java.ts. */
public final class Harness {
  /** Runs the class named first, and ends when the parent process does, however that ends. */
  public static void main(String[] args) throws ReflectiveOperationException {
    ProcessHandle.current().parent().orElseThrow().onExit().thenRun(() -> Runtime.getRuntime().halt(1));
    Object rest = Arrays.copyOfRange(args, 1, args.length);
    try {
      Class.forName(args[0]).getMethod("main", String[].class).invoke(null, rest);
    } catch (InvocationTargetException failure) {
      failure.getCause().printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  public interface Handler {
    /** Gives the reply's fields, or null for none: byte arrays as they are, and anything else as text. */
    List<?> handle(String command, Request request) throws Exception;
  }

  /** A request's fields, to be read in order. */
  public static final class Request {
    private final Iterator<String> fields;

    private Request(String line) {
      fields = Arrays.asList(line.split(" ", -1)).iterator();
    }

    public boolean hasMore() {
      return fields.hasNext();
    }

    public byte[] bytes() {
      return Base64.getDecoder().decode(fields.next());
    }

    public String text() {
      return new String(bytes(), UTF_8);
    }

    public int integer() {
      return Integer.parseInt(text());
    }

    public Map<String, String> map() {
      Map<String, String> map = new LinkedHashMap<>();
      for (int left = integer(); left > 0; left--) map.put(text(), text());
      return map;
    }
  }

  /**
   * Answers each line of standard input with a line of standard output, and exits when the input ends. A line
   * is fields in Base64 with blanks between; a reply starts with the plain word "ok" or "failed".
   */
  public static void serve(Handler handler) throws Exception {
    PrintStream replies = System.out;
    System.setOut(System.err);
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      replies.println(answer(handler, new Request(line)));
      replies.flush();
    }
    Runtime.getRuntime().halt(0);
  }

  private static String answer(Handler handler, Request request) {
    try {
      List<?> fields = handler.handle(request.text(), request);
      return line("ok", fields == null ? List.of() : fields);
    } catch (Throwable failure) {
      StringWriter trace = new StringWriter();
      failure.printStackTrace(new PrintWriter(trace));
      return line("failed", List.of(trace));
    }
  }

  private static String line(String status, List<?> fields) {
    StringBuilder line = new StringBuilder(status);
    for (Object field : fields) {
      byte[] bytes = field instanceof byte[] raw ? raw : String.valueOf(field).getBytes(UTF_8);
      line.append(' ').append(Base64.getEncoder().encodeToString(bytes));
    }
    return line.toString();
  }
}
