import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.DriverFactory;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.session.SessionState;

/** Hive's compiler, an embedded metastore and local Tez in one JVM. Each request is a statement, answered with its rows. */
public final class HiveQueries {
  public static void main(String[] args) throws Exception {
    // Hive's log keeps the stream that it finds at its start, and standard output is for replies.
    PrintStream replies = System.out;
    System.setOut(System.err);
    String dir = args[0];
    HiveConf conf = new HiveConf();
    conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true");
    conf.set("datanucleus.schema.autoCreateAll", "true");
    conf.set("hive.metastore.schema.verification", "false");
    conf.set("hive.metastore.try.direct.sql", "false");
    conf.set("hive.metastore.warehouse.dir", dir + "/warehouse");
    conf.set("hive.exec.scratchdir", dir + "/scratch");
    conf.set("hive.exec.local.scratchdir", dir + "/local");
    conf.set("hive.downloaded.resources.dir", dir + "/resources");
    conf.set("hive.user.install.directory", dir + "/user");
    conf.set("hadoop.tmp.dir", dir + "/tmp");
    conf.set("hive.query.results.cache.enabled", "false");
    conf.set("hive.stats.autogather", "false");
    conf.set("hive.execution.engine", "tez");
    conf.set("tez.local.mode", "true");
    conf.set("tez.local.mode.without.network", "true");
    conf.set("tez.am.tez-ui.webservice.enable", "false");
    conf.set("tez.ignore.lib.uris", "true");
    conf.set("tez.runtime.optimize.local.fetch", "true");
    conf.set("hive.tez.container.size", "256");
    SessionState.start(conf);
    System.setOut(replies);
    Harness.serve((statement, request) -> {
      // MSCK closes the embedded metastore's connection for this thread, so each statement gets a new one.
      Hive.closeCurrent();
      try (IDriver driver = DriverFactory.newDriver(conf)) {
        driver.run(statement);
        List<String> rows = new ArrayList<>();
        while (driver.getResults(rows)) {}
        return rows;
      }
    });
  }
}
