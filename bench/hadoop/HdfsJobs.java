import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Collections;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** The benchmarks' jobs on Java's client. clients.ts describes them. */
public final class HdfsJobs {
  private static final int STRIDE = 4099;
  private static FileSystem fs;
  private static byte[] pattern;

  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setInt("dfs.replication", 1);
    conf.setInt("dfs.client-write-packet-size", 256 * 1024);
    conf.setInt("hadoop.security.crypto.buffer.size", 128 * 1024);
    // By default, close() sleeps for 400 ms whenever it is ahead of the DataNode's report.
    conf.setInt("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", 1);
    conf.setInt("dfs.client.block.write.locateFollowingBlock.retries", 15);
    fs = FileSystem.get(URI.create("hdfs://" + args[0]), conf);
    pattern = Files.readAllBytes(java.nio.file.Path.of(args[1]));

    var threads = Executors.newCachedThreadPool();
    for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
      String job = input.next();
      Path path = new Path(input.next());
      int times = input.nextInt(), callers = input.nextInt(), megabytes = input.nextInt();
      AtomicInteger next = new AtomicInteger();
      Callable<Long> caller = () -> {
        long tally = 0;
        for (int number; (number = next.getAndIncrement()) < times; ) tally += run(job, path, number, megabytes);
        return tally;
      };
      long started = System.nanoTime(), tally = 0;
      for (var result : threads.invokeAll(Collections.nCopies(callers, caller))) tally += result.get();
      System.out.println((System.nanoTime() - started) / 1e9 + " " + tally);
    }
  }

  private static long run(String job, Path path, int number, int megabytes) throws IOException {
    return switch (job) {
      case "stat" -> fs.getFileStatus(path).getLen();
      case "list" -> Arrays.stream(fs.listStatus(path)).mapToLong(entry -> entry.getPath().getName().length()).sum();
      case "create" -> write(new Path(path, String.valueOf(number)), 1000, 1);
      case "write" -> write(path, pattern.length, megabytes);
      case "read" -> read(path);
      default -> throw new IllegalArgumentException("Unknown job: " + job);
    };
  }

  private static long write(Path path, int length, int times) throws IOException {
    try (var file = fs.create(path)) {
      for (int left = times; left > 0; left--) file.write(pattern, 0, length);
    }
    return (long) length * times;
  }

  private static long read(Path path) throws IOException {
    byte[] buffer = new byte[1 << 17];
    long tally = 0;
    try (var file = fs.open(path)) {
      for (int at = 0, count; (count = file.read(buffer)) >= 0; at -= count) {
        for (; at < count; at += STRIDE) tally += buffer[at] & 0xff;
      }
    }
    return tally;
  }
}
