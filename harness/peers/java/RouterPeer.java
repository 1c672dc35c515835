import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.federation.router.Router;
import org.apache.hadoop.hdfs.server.federation.store.MountTableStore;
import org.apache.hadoop.hdfs.server.federation.store.protocol.AddMountTableEntryRequest;
import org.apache.hadoop.hdfs.server.federation.store.records.MountTable;

/** A router of Hadoop's. Its one request has its settings, then for each mount its path, nameservice and folder. */
public final class RouterPeer {
  public static void main(String[] args) throws Exception {
    Harness.serve((command, request) -> start(request));
  }

  private static List<?> start(Harness.Request request) throws Exception {
    Configuration conf = new HdfsConfiguration();
    request.map().forEach(conf::set);
    Router router = new Router();
    router.init(conf);
    router.start();
    var state = router.getStateStore();
    while (!state.isDriverReady()) Thread.sleep(50);
    while (request.hasMore()) {
      var mount = MountTable.newInstance(request.text(), Map.of(request.text(), request.text()));
      state.getRegisteredRecordStore(MountTableStore.class).addMountTableEntry(AddMountTableEntryRequest.newInstance(mount));
    }
    for (String nameservice : conf.getTrimmedStrings("dfs.federation.router.monitor.namenode")) {
      do {
        Thread.sleep(100);
        state.refreshCaches(true);
      } while (router.getNamenodeResolver().getNamespaces().stream().noneMatch(n -> n.getNameserviceId().equals(nameservice)));
    }
    return null;
  }
}
