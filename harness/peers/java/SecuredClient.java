import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;

/** Java's HDFS client under many logins at once. Each has its own connections, and is known by its number. */
public final class SecuredClient {
  private record Login(UserGroupInformation user, FileSystem fs) {}

  private static final List<Login> logins = new ArrayList<>();

  public static void main(String[] args) throws Exception {
    Harness.serve((command, request) -> {
      if (command.equals("login")) return List.of(login(request));
      Login login = logins.get(request.integer());
      return login.user.doAs((PrivilegedExceptionAction<List<?>>) () -> act(login.fs, command, request));
    });
  }

  private static int login(Harness.Request request) throws Exception {
    Configuration conf = new HdfsConfiguration();
    String confDir = request.text();
    for (String name : List.of("core-site.xml", "hdfs-site.xml")) conf.addResource(new Path(confDir, name));
    request.map().forEach(conf::set);
    UserGroupInformation.setConfiguration(conf);
    String principal = request.text();
    String keytab = request.text();
    String proxied = request.text();
    byte[] tokens = request.bytes();

    UserGroupInformation user = keytab.isEmpty()
        ? UserGroupInformation.createRemoteUser("nobody")
        : UserGroupInformation.loginUserFromKeytabAndReturnUGI(principal, keytab);
    if (!proxied.isEmpty()) user = UserGroupInformation.createProxyUser(proxied, user);
    if (tokens.length > 0) user.addCredentials(credentials(tokens));
    logins.add(new Login(user, user.doAs((PrivilegedExceptionAction<FileSystem>) () -> FileSystem.newInstance(conf))));
    return logins.size() - 1;
  }

  private static List<?> act(FileSystem fs, String command, Harness.Request request) throws Exception {
    switch (command) {
      case "mkdir":
        return List.of(fs.mkdirs(new Path(request.text())));
      case "count":
        return List.of(fs.listStatus(new Path(request.text())).length);
      case "read":
        return List.of(read(fs, new Path(request.text())));
      case "write":
        return write(fs, new Path(request.text()), request.bytes());
      case "getToken":
        Credentials credentials = new Credentials();
        fs.addDelegationTokens(request.text(), credentials);
        ByteArrayOutputStream file = new ByteArrayOutputStream();
        credentials.writeTokenStorageToStream(new DataOutputStream(file));
        return List.of(file.toByteArray());
      case "renew":
        return List.of(token(request).renew(fs.getConf()));
      case "cancel":
        token(request).cancel(fs.getConf());
        return null;
      default:
        throw new IllegalArgumentException(command);
    }
  }

  /** Writes half, reads that while the file is open, and appends the rest. Gives what it read, and the checksum. */
  private static List<?> write(FileSystem fs, Path path, byte[] data) throws Exception {
    int half = data.length / 2;
    byte[] whileOpen;
    try (FSDataOutputStream out = fs.create(path)) {
      out.write(data, 0, half);
      out.hflush();
      whileOpen = read(fs, path);
    }
    try (FSDataOutputStream out = fs.append(path)) {
      out.write(data, half, data.length - half);
    }
    return List.of(whileOpen, fs.getFileChecksum(path).getAlgorithmName());
  }

  private static byte[] read(FileSystem fs, Path path) throws Exception {
    try (FSDataInputStream in = fs.open(path)) {
      return in.readAllBytes();
    }
  }

  private static Token<?> token(Harness.Request request) throws Exception {
    return credentials(request.bytes()).getAllTokens().iterator().next();
  }

  private static Credentials credentials(byte[] file) throws Exception {
    Credentials credentials = new Credentials();
    credentials.readTokenStorageStream(new DataInputStream(new ByteArrayInputStream(file)));
    return credentials;
  }
}
