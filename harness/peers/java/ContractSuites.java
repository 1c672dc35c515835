import java.io.IOException;
import java.io.PrintWriter;
import java.net.URI;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.contract.*;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** Runs Hadoop's file-system contract suites on the HDFS that is named first, and prints the outcome. */
public final class ContractSuites {
  /** What HDFS promises. A suite skips the tests of a feature that is not named here. */
  private static final List<String> FEATURES =
      List.of(
          "test.root-tests-enabled", "is-case-sensitive", "supports-append", "supports-atomic-directory-delete",
          "supports-atomic-rename", "supports-block-locality", "supports-concat", "supports-seek",
          "rejects-seek-past-eof", "supports-strict-exceptions", "supports-unix-permissions", "supports-settimes",
          "rename-returns-false-if-dest-exists", "rename-returns-false-if-source-missing", "supports-getfilestatus",
          "supports-file-reference", "supports-content-check", "supports-unbuffer", "supports-hflush", "supports-hsync");

  private static URI uri;

  public static void main(String[] args) {
    uri = URI.create(args[0]);
    var suites = Arrays.stream(ContractSuites.class.getClasses()).map(DiscoverySelectors::selectClass).toList();
    var listener = new SummaryGeneratingListener();
    LauncherFactory.create().execute(LauncherDiscoveryRequestBuilder.request().selectors(suites).build(), listener);
    var summary = listener.getSummary();
    summary.printFailuresTo(new PrintWriter(System.out, true), 12);
    System.out.printf("%d of %d passed%n", summary.getTestsSucceededCount(), summary.getTestsFoundCount());
    Runtime.getRuntime().halt(0);
  }

  private static final class Hdfs extends AbstractFSContract {
    Hdfs(Configuration conf) {
      super(conf);
      for (String feature : FEATURES) conf.setBoolean("fs.contract." + feature, true);
      conf.setInt("dfs.blocksize", 1024);
      conf.setInt("dfs.replication", 2);
    }

    @Override public FileSystem getTestFileSystem() throws IOException { return FileSystem.get(uri, getConf()); }
    @Override public String getScheme() { return "hdfs"; }
    @Override public Path getTestPath() { return new Path("/contract"); }
  }

  public static class Append extends AbstractContractAppendTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class Concat extends AbstractContractConcatTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class ContentSummary extends AbstractContractContentSummaryTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class Create extends AbstractContractCreateTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class Delete extends AbstractContractDeleteTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class GetFileStatus extends AbstractContractGetFileStatusTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class LeaseRecovery extends AbstractContractLeaseRecoveryTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class Mkdir extends AbstractContractMkdirTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class Open extends AbstractContractOpenTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class Rename extends AbstractContractRenameTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class RootDirectory extends AbstractContractRootDirectoryTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class Seek extends AbstractContractSeekTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }

  public static class SetTimes extends AbstractContractSetTimesTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Hdfs(conf); }
  }
}
