import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.TextInputFormat;

/** Answers each request, a kind of file and its URI, with what Hadoop's own classes read from it. */
public final class CodecReader {
  public static void main(String[] args) throws Exception {
    Harness.serve((kind, request) -> kind.equals("lines") ? lines(request.text()) : SinkFileReader.read(kind, request.text()));
  }

  /** As a job reads a file: bzip2 is then read in splits, by other code than a stream's. */
  private static List<String> lines(String uri) throws Exception {
    var job = new JobConf();
    var format = new TextInputFormat();
    format.configure(job);
    FileInputFormat.setInputPaths(job, uri);
    List<String> lines = new ArrayList<>(List.of("lines"));
    for (var split : format.getSplits(job, 5)) {
      try (var reader = format.getRecordReader(split, job, Reporter.NULL)) {
        var line = reader.createValue();
        while (reader.next(reader.createKey(), line)) lines.add(line + "\n");
      }
    }
    return lines;
  }
}
