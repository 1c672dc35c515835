import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;

/** Writes one file with Java's client, and leaves it open. */
public final class FlushingWriter {
  private static FSDataOutputStream stream;

  public static void main(String[] args) throws Exception {
    Harness.serve((command, request) -> {
      if (command.equals("create")) {
        Path path = new Path(request.text());
        stream = path.getFileSystem(new Configuration()).create(path);
      } else {
        stream.write(request.bytes());
        if (command.equals("hsync")) stream.hsync();
        else stream.hflush();
      }
      return List.of();
    });
  }
}
