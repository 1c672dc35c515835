import example.Counter;
import example.CounterProtos.AddRequest;
import example.CounterProtos.CounterService;
import example.CounterProtos.GetRequest;
import example.CounterProtos.Total;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import javax.net.SocketFactory;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.retry.RetryPolicies;
import org.apache.hadoop.io.retry.RetryProxy;
import org.apache.hadoop.ipc.ProtobufRpcEngine2;
import org.apache.hadoop.ipc.ProtocolTranslator;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.ipc.RpcClientUtil;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.ipc.internal.ShadedProtobufHelper;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.thirdparty.protobuf.RpcController;
import org.apache.hadoop.thirdparty.protobuf.ServiceException;

/** Java's end of examples/counter, as its server and as its client. */
public final class CounterPeer {
  private static final Configuration conf = new Configuration();

  public static void main(String[] args) throws Exception {
    RPC.setProtocolEngine(conf, Counter.class, ProtobufRpcEngine2.class);
    Harness.serve(CounterPeer::handle);
  }

  private static List<?> handle(String command, Harness.Request request) throws Exception {
    if (command.equals("serve")) return List.of(serve());
    InetSocketAddress address = new InetSocketAddress("127.0.0.1", request.integer());
    UserGroupInformation user = UserGroupInformation.createRemoteUser("bob");
    Counter counter = RPC.getProxy(Counter.class, 1, address, user, conf, SocketFactory.getDefault());
    try {
      return List.of(call(counter, command, request));
    } catch (ServiceException failure) {
      if (!(failure.getCause() instanceof RemoteException remote)) throw failure;
      return List.of(remote.getClassName(), remote.getErrorCode(), remote.getMessage());
    } finally {
      RPC.stopProxy(counter);
    }
  }

  private static Object call(Counter counter, String command, Harness.Request request) throws Exception {
    return switch (command) {
      case "get" -> counter.get(null, GetRequest.getDefaultInstance()).getTotal();
      case "add" -> add(counter, request.integer());
      case "addWithRetries" -> withRetries(counter).add(request.integer());
      case "supports" ->
          RpcClientUtil.isMethodSupported(counter, Counter.class, RPC.RpcKind.RPC_PROTOCOL_BUFFER, 1, request.text());
      default -> throw new IllegalArgumentException("Unknown command: " + command);
    };
  }

  private static int add(Counter counter, int amount) throws ServiceException {
    return counter.add(null, AddRequest.newBuilder().setAmount(amount).build()).getTotal();
  }

  public interface Adder {
    int add(int amount) throws Exception;
  }

  /** Hadoop's retry proxy keeps the call id, but only around something that it knows to make RPCs. */
  private static Adder withRetries(Counter counter) {
    class Translator implements Adder, ProtocolTranslator {
      public int add(int amount) throws Exception {
        return ShadedProtobufHelper.ipc(() -> CounterPeer.add(counter, amount));
      }

      public Object getUnderlyingProxyObject() {
        return counter;
      }
    }
    var policy = RetryPolicies.retryUpToMaximumCountWithFixedSleep(3, 10, TimeUnit.MILLISECONDS);
    return (Adder) RetryProxy.create(Adder.class, new Translator(), policy);
  }

  private static int serve() throws Exception {
    AtomicInteger total = new AtomicInteger();
    Counter counter =
        new Counter() {
          public Total get(RpcController controller, GetRequest request) {
            return Total.newBuilder().setTotal(total.get()).build();
          }

          public Total add(RpcController controller, AddRequest request) throws ServiceException {
            String user = Server.getRemoteUser().getUserName();
            if (request.getAmount() < 0)
              throw new ServiceException(new IllegalArgumentException(user + " may only add"));
            return Total.newBuilder().setTotal(total.addAndGet(request.getAmount())).build();
          }
        };
    RPC.Server server =
        new RPC.Builder(conf)
            .setProtocol(Counter.class)
            .setInstance(CounterService.newReflectiveBlockingService(counter))
            .setBindAddress("127.0.0.1")
            .build();
    server.start();
    return server.getPort();
  }
}
