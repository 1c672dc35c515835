import java.util.Arrays;

/** Formats a broker's folder unless it is formatted, and runs the broker. Takes its properties and a cluster id. */
public final class KafkaBroker {
  public static void main(String[] args) throws Exception {
    String[] format = {"format", "--ignore-formatted", "--config", args[0], "--cluster-id", args[1]};
    if (kafka.tools.StorageTool.execute(format, System.err) != 0) throw new IllegalStateException("Cannot format");
    kafka.Kafka.main(Arrays.copyOf(args, 1));
  }
}
