import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;

/** Java's HDFS client, for what its shell cannot do. A request starts with settings and a path. */
public final class HdfsClient {
  private FSDataOutputStream stream;

  public static void main(String[] args) throws Exception {
    Harness.serve(new HdfsClient()::handle);
  }

  private List<?> handle(String command, Harness.Request request) throws Exception {
    Configuration conf = new HdfsConfiguration();
    request.map().forEach(conf::set);
    String subject = request.text();
    if (command.equals("settings")) return settings(subject, request);

    Path path = new Path(subject);
    var fs = (DistributedFileSystem) FileSystem.newInstance(conf);
    switch (command) {
      case "create" -> stream = fs.create(path);
      case "append" -> stream = fs.append(path);
      case "hflush" -> {
        stream.write(request.bytes());
        stream.hflush();
      }
      case "close" -> stream.close();
      case "recoverLease" -> {
        return List.of(fs.recoverLease(path));
      }
      case "read" -> {
        return List.of(fs.open(path).readAllBytes());
      }
      case "checksum" -> {
        FileChecksum checksum = fs.getFileChecksum(path);
        return List.of(checksum.getAlgorithmName(), Arrays.copyOf(checksum.getBytes(), checksum.getLength()));
      }
      case "encrypt" -> fs.createEncryptionZone(path, request.text());
      default -> throw new IllegalArgumentException("Unknown command: " + command);
    }
    return null;
  }

  private static List<String> settings(String folder, Harness.Request keys) {
    Configuration conf = new Configuration(false);
    for (String file : List.of("core-site.xml", "hdfs-site.xml")) conf.addResource(new Path(folder, file));
    List<String> values = new ArrayList<>();
    while (keys.hasMore()) values.add(conf.getTrimmed(keys.text(), ""));
    return values;
  }
}
