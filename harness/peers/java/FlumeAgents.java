import com.google.gson.Gson;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.apache.flume.instrumentation.util.JMXPollUtil;
import org.apache.flume.lifecycle.LifecycleAware;
import org.apache.flume.node.MaterializedConfiguration;
import org.apache.flume.node.PropertiesFileConfigurationProvider;

/** Any number of Flume agents in one JVM, each known by its config file. */
public final class FlumeAgents {
  private final Map<String, FutureTask<?>> stops = new HashMap<>();

  public static void main(String[] args) throws Exception {
    Harness.serve(new FlumeAgents()::handle);
  }

  List<?> handle(String command, Harness.Request request) throws Exception {
    String file = request.text();
    switch (command) {
      case "start" -> start(file, request.text());
      // A stop can take seconds, and must not hold up the requests for other agents.
      case "stop" -> new Thread(stops.get(file)).start();
      case "hasStopped" -> {
        if (!stops.get(file).isDone()) return List.of(false);
        stops.get(file).get();
        return List.of(true);
      }
      case "read" -> {
        return SinkFileReader.read(request.text(), file);
      }
      case "metrics" -> {
        return List.of(new Gson().toJson(JMXPollUtil.getAllMBeans()));
      }
      default -> throw new IllegalArgumentException("Unknown command: " + command);
    }
    return null;
  }

  /** Starts the parts in the order that Flume does, but on this thread, so that all listen by the reply. */
  private void start(String file, String name) throws Exception {
    MaterializedConfiguration agent = new PropertiesFileConfigurationProvider(name, new File(file)).getConfiguration();
    boolean listsSources = Files.readString(Path.of(file)).contains(name + ".sources");
    if (listsSources ? agent.getSourceRunners().isEmpty() : agent.getSinkRunners().isEmpty())
      throw new IllegalStateException("Flume dropped the sources or sinks. See its log.");
    agent.getChannels().values().forEach(LifecycleAware::start);
    agent.getSinkRunners().values().forEach(LifecycleAware::start);
    agent.getSourceRunners().values().forEach(LifecycleAware::start);
    List<LifecycleAware> parts = new ArrayList<>(agent.getSourceRunners().values());
    parts.addAll(agent.getSinkRunners().values());
    parts.addAll(agent.getChannels().values());
    stops.put(file, new FutureTask<>(() -> parts.forEach(LifecycleAware::stop), null));
  }
}
