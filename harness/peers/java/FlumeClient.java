import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.flume.Event;
import org.apache.flume.api.RpcClient;
import org.apache.flume.api.RpcClientFactory;
import org.apache.flume.event.EventBuilder;

/** Flume's SDK. A client is known by the number that "connect" replies with. */
public final class FlumeClient {
  private final List<RpcClient> clients = new ArrayList<>();

  public static void main(String[] args) throws Exception {
    Harness.serve(new FlumeClient()::handle);
  }

  private List<?> handle(String command, Harness.Request request) throws Exception {
    if (command.equals("connect")) {
      Properties properties = new Properties();
      properties.putAll(request.map());
      clients.add(RpcClientFactory.getInstance(properties));
      return List.of(clients.size() - 1);
    }
    RpcClient client = clients.get(request.integer());
    switch (command) {
      case "append" -> client.append(events(request).get(0));
      case "appendBatch" -> client.appendBatch(events(request));
      case "close" -> client.close();
      default -> throw new IllegalArgumentException("Unknown command: " + command);
    }
    return null;
  }

  private static List<Event> events(Harness.Request request) {
    List<Event> events = new ArrayList<>();
    while (request.hasMore()) events.add(EventBuilder.withBody(request.bytes(), request.map()));
    return events;
  }
}
