import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSCluster.DataNodeProperties;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.security.token.block.SecurityTestUtil;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.test.GenericTestUtils;

/** A real HDFS in one JVM, on loopback. */
public final class HdfsCluster {
  private MiniDFSCluster cluster;
  /** MiniDFSCluster renumbers DataNodes when one stops, so ours are known by their ports. */
  private final List<Integer> dataNodePorts = new ArrayList<>();
  private final Map<Integer, DataNodeProperties> stoppedDataNodes = new HashMap<>();

  public static void main(String[] args) throws Exception {
    Harness.serve(new HdfsCluster()::handle);
  }

  private List<?> handle(String command, Harness.Request request) throws Exception {
    switch (command) {
      case "start" -> {
        return start(request);
      }
      case "httpPorts" -> {
        return IntStream.range(0, cluster.getNumNameNodes()).mapToObj(cluster::getNameNode)
            .map(node -> (node.getHttpAddress() != null ? node.getHttpAddress() : node.getHttpsAddress()).getPort())
            .toList();
      }
      case "pipelineOf" -> {
        return pipelineOf(request.text());
      }
      case "stopDataNode" -> stopDataNode(request.integer());
      case "stopDataNodeForUpgrade" -> stopForUpgrade(request.integer());
      case "restartDataNode" -> restartDataNode(request.integer());
      case "stopNameNode" -> cluster.shutdownNameNode(request.integer());
      case "restartNameNode" -> cluster.restartNameNode(request.integer(), true);
      case "transitionToActive" -> cluster.transitionToActive(request.integer());
      case "transitionToStandby" -> cluster.transitionToStandby(request.integer());
      case "setLeasePeriod" -> setLeasePeriod(request.integer(), request.integer());
      case "setBlockTokenLifetime" -> SecurityTestUtil.setBlockTokenLifetime(
          cluster.getNamesystem(0).getBlockManager().getBlockTokenSecretManager(), request.integer());
      case "triggerHeartbeats" -> cluster.triggerHeartbeats();
      case "triggerBlockReports" -> cluster.triggerBlockReports();
      default -> throw new IllegalArgumentException("Unknown command: " + command);
    }
    return null;
  }

  /** Replies with the NameNodes' ports, then the DataNodes' transfer ports. */
  private List<Integer> start(Harness.Request request) throws Exception {
    File folder = new File(request.text());
    int dataNodes = request.integer();
    boolean skipsFsync = Boolean.parseBoolean(request.text());
    Configuration conf = new HdfsConfiguration();
    request.map().forEach(conf::set);
    MiniDFSCluster.Builder builder =
        new MiniDFSCluster.Builder(conf, folder).numDataNodes(dataNodes).storagesPerDatanode(1);
    if (request.hasMore()) builder.nnTopology(nameservice(request));
    cluster = builder.skipFsyncForTesting(skipsFsync).checkExitOnShutdown(false).build();
    cluster.waitActive();
    if (cluster.getNumNameNodes() > 1) cluster.transitionToActive(0);

    List<Integer> ports = new ArrayList<>();
    for (int index = 0; index < cluster.getNumNameNodes(); index++) ports.add(cluster.getNameNodePort(index));
    for (DataNode node : cluster.getDataNodes()) dataNodePorts.add(node.getXferPort());
    ports.addAll(dataNodePorts);
    return ports;
  }

  /** A standby rolls the active's edit log only if it knows the active's port from the start. */
  private static MiniDFSNNTopology nameservice(Harness.Request request) {
    MiniDFSNNTopology.NSConf nameservice = new MiniDFSNNTopology.NSConf(request.text());
    for (int number = 1; request.hasMore(); number++) {
      nameservice.addNN(new MiniDFSNNTopology.NNConf("nn" + number).setIpcPort(request.integer()));
    }
    return new MiniDFSNNTopology().addNameservice(nameservice);
  }

  private void setLeasePeriod(int softMs, int hardMs) {
    for (int index = 0; index < cluster.getNumNameNodes(); index++) {
      NameNode node = cluster.getNameNode(index);
      if (node != null && node.isActiveState()) cluster.setLeasePeriod(softMs, hardMs, index);
    }
  }

  /** The NameNode keeps a pipeline in order, but shuffles it for readers. */
  private List<Integer> pipelineOf(String path) throws Exception {
    var block = cluster.getNamesystem(0).getFSDirectory().getINode(path).asFile().getLastBlock();
    return Arrays.stream(block.getUnderConstructionFeature().getExpectedStorageLocations())
        .map(storage -> dataNodePorts.indexOf(storage.getDatanodeDescriptor().getXferPort()))
        .toList();
  }

  private void stopDataNode(int index) {
    List<DataNode> running = cluster.getDataNodes();
    for (int at = 0; at < running.size(); at++) {
      if (running.get(at).getXferPort() == dataNodePorts.get(index)) {
        stoppedDataNodes.put(index, cluster.stopDataNode(at));
      }
    }
  }

  /** Only after this kind of stop does a DataNode let writers go on with its unfinished blocks. */
  private void stopForUpgrade(int index) throws Exception {
    for (DataNode node : cluster.getDataNodes()) {
      if (node.getXferPort() == dataNodePorts.get(index)) node.shutdownDatanode(true);
    }
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().equals("Async datanode shutdown thread")) thread.join();
    }
    stopDataNode(index);
  }

  private void restartDataNode(int index) throws Exception {
    stopDataNode(index);
    cluster.restartDataNode(stoppedDataNodes.remove(index), true);
    List<DataNode> running = cluster.getDataNodes();
    GenericTestUtils.waitFor(running.get(running.size() - 1)::isDatanodeFullyStarted, 100, 120_000);
  }
}
