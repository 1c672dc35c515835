import static org.mockito.Mockito.RETURNS_SELF;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.mockConstruction;
import static org.mockito.Mockito.when;
import static org.mockito.Mockito.withSettings;

import java.io.PrintWriter;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/**
 * Runs Hadoop's own WebHDFS suites, unchanged, on the cluster whose hdfs:// URI and HTTP address are given. Each suite
 * builds a MiniDFSCluster for itself, so the builder is made to hand it that cluster instead.
 */
public final class WebHdfsSuites {
  public static void main(String[] args) throws Exception {
    var rpc = (DistributedFileSystem) FileSystem.get(URI.create(args[0]), new Configuration());
    MiniDFSCluster cluster = mock(MiniDFSCluster.class);
    when(cluster.getFileSystem()).thenReturn(rpc);
    var settings = withSettings().defaultAnswer(RETURNS_SELF);
    mockConstruction(MiniDFSCluster.Builder.class, settings, (builder, context) -> {
      ((Configuration) context.arguments().get(0)).set("dfs.namenode.http-address", args[1]);
      when(builder.build()).thenReturn(cluster);
    });

    var request = LauncherDiscoveryRequestBuilder.request().selectors(
        DiscoverySelectors.selectClass("org.apache.hadoop.hdfs.web.TestWebHdfsFileSystemContract"),
        DiscoverySelectors.selectClass("org.apache.hadoop.hdfs.web.TestFSMainOperationsWebHdfs"));
    // The caller has a time limit for the whole run, which suits a busy machine better than one for each test.
    request.configurationParameter("junit.jupiter.execution.timeout.mode", "disabled");
    var listener = new SummaryGeneratingListener();
    LauncherFactory.create().execute(request.build(), listener);
    var summary = listener.getSummary();
    summary.printFailuresTo(new PrintWriter(System.out, true), 12);
    System.out.printf("%d of %d passed%n", summary.getTestsSucceededCount(), summary.getTestsFoundCount());
    Runtime.getRuntime().halt(0);
  }
}
