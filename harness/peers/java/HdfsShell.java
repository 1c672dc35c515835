import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.PrintStream;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Runs one `hdfs dfs` or `hdfs ec` command per request, each with its own streams, configuration and file systems. */
public final class HdfsShell {
  public static void main(String[] args) throws Exception {
    Configuration defaults = new HdfsConfiguration();
    defaults.size(); // Parses the default files now, so that the copies need not.
    Harness.serve((command, request) -> handle(new Configuration(defaults), request));
  }

  private static List<?> handle(Configuration conf, Harness.Request request) throws Exception {
    String userName = request.text();
    String confDir = request.text();
    for (String name : List.of("core-site.xml", "hdfs-site.xml")) {
      File site = new File(confDir, name);
      if (!confDir.isEmpty() && site.exists()) conf.addResource(new Path(site.toURI()));
    }
    request.map().forEach(conf::set);
    System.setIn(new ByteArrayInputStream(request.bytes()));
    List<String> args = new ArrayList<>();
    while (request.hasMore()) args.add(request.text());

    ByteArrayOutputStream stdout = new ByteArrayOutputStream();
    ByteArrayOutputStream stderr = new ByteArrayOutputStream();
    PrintStream log = System.err;
    System.setOut(new PrintStream(stdout, true, UTF_8));
    System.setErr(new PrintStream(stderr, true, UTF_8));
    UserGroupInformation user =
        userName.isEmpty() ? UserGroupInformation.getLoginUser() : UserGroupInformation.createRemoteUser(userName);
    try {
      int code = user.doAs((PrivilegedExceptionAction<Integer>) () -> run(conf, args));
      return List.of(code & 0xff, stdout.toByteArray(), stderr.toByteArray());
    } finally {
      System.setOut(log);
      System.setErr(log);
      FileSystem.closeAllForUGI(user);
    }
  }

  private static int run(Configuration conf, List<String> args) {
    try {
      if (args.indexOf("ec") == 0) {
        // By name, since this also runs on Hadoop 2, which has no such class.
        var admin = Class.forName("org.apache.hadoop.hdfs.tools.ECAdmin").getConstructor(Configuration.class);
        return ToolRunner.run(conf, (Tool) admin.newInstance(conf), args.stream().skip(1).toArray(String[]::new));
      }
      return ToolRunner.run(conf, new FsShell(), args.toArray(String[]::new));
    } catch (Exception uncaught) {
      uncaught.printStackTrace(); // As the JVM does when the shell's main method throws.
      return 1;
    }
  }
}
