import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.protocol.HdfsConstants.DatanodeReportType;
import org.apache.hadoop.hdfs.qjournal.server.JournalNode;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.namenode.NameNodeAdapter;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** One node of a real HDFS, in a JVM of its own. Its other half is ha-cluster.ts. */
public final class HdfsNode {
  private static final StateChangeRequestInfo FORCED =
      new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER_FORCED);

  private final Configuration conf = new HdfsConfiguration();
  private NameNode nameNode;
  private DataNode dataNode;

  public static void main(String[] args) throws Exception {
    Harness.serve(new HdfsNode()::handle);
  }

  private List<?> handle(String command, Harness.Request request) throws Exception {
    switch (command) {
      case "configure" -> request.map().forEach(conf::set);
      case "format" -> {
        DefaultMetricsSystem.setMiniClusterMode(true); // Formatting and starting register the same metrics.
        NameNode.format(new Configuration(conf));
      }
      case "JournalNode" -> {
        JournalNode node = new JournalNode();
        node.setConf(conf);
        node.start();
      }
      case "DataNode" -> dataNode = DataNode.createDataNode(new String[0], conf);
      case "stopForUpgrade" -> {
        dataNode.shutdownDatanode(true);
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
          if (thread.getName().equals("Async datanode shutdown thread")) thread.join();
        }
      }
      case "NameNode" -> nameNode = NameNode.createNameNode(new String[0], conf);
      case "active" -> nameNode.getRpcServer().transitionToActive(FORCED);
      case "standby" -> nameNode.getRpcServer().transitionToStandby(FORCED);
      case "observer" -> nameNode.getRpcServer().transitionToObserver(FORCED);
      case "setLeasePeriod" ->
          NameNodeAdapter.setLeasePeriod(nameNode.getNamesystem(), request.integer(), request.integer());
      case "status" -> {
        int live = nameNode.getRpcServer().getDatanodeReport(DatanodeReportType.LIVE).length;
        return List.of(nameNode.getState(), nameNode.isInSafeMode(), live);
      }
      default -> throw new IllegalArgumentException("Unknown command: " + command);
    }
    return null;
  }
}
