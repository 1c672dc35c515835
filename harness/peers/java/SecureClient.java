import java.io.File;
import java.security.PrivilegedExceptionAction;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/** Java's client of a secured HDFS. The site files are on its class path, and its ticket is in KRB5CCNAME. */
public final class SecureClient {
  public static void main(String[] args) throws Exception {
    Configuration conf = new HdfsConfiguration();
    Harness.serve((command, request) -> handle(conf, command, request));
  }

  private static List<?> handle(Configuration conf, String command, Harness.Request request) throws Exception {
    String subject = request.text();
    switch (command) {
      case "read" -> {
        return read(conf, subject);
      }
      case "readWithTokens" -> {
        UserGroupInformation stranger = UserGroupInformation.createRemoteUser("stranger");
        stranger.addCredentials(Credentials.readTokenStorageFile(new File(request.text()), conf));
        return stranger.doAs((PrivilegedExceptionAction<List<?>>) () -> read(conf, subject));
      }
      case "fetchTokens" -> {
        Credentials credentials = new Credentials();
        FileSystem.get(conf).addDelegationTokens("yarn", credentials);
        var format = Credentials.SerializedFormat.valueOf(request.text());
        credentials.writeTokenStorageFile(new Path("file://" + subject), conf, format);
        return null;
      }
      default -> throw new IllegalArgumentException("Unknown command: " + command);
    }
  }

  /** Replies with the owner, the number of blocks and the bytes of the one file that matches. */
  private static List<?> read(Configuration conf, String pattern) throws Exception {
    try (FileSystem fs = FileSystem.newInstance(conf)) {
      FileStatus[] matches = fs.globStatus(new Path(pattern));
      if (matches.length != 1) throw new IllegalStateException(matches.length + " files match " + pattern);
      FileStatus file = matches[0];
      int blocks = fs.getFileBlockLocations(file, 0, file.getLen()).length;
      return List.of(file.getOwner(), blocks, fs.open(file.getPath()).readAllBytes());
    }
  }
}
