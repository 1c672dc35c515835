import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.AvroRemoteException;
import org.apache.avro.Protocol;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.ipc.generic.GenericRequestor;
import org.apache.avro.ipc.generic.GenericResponder;
import org.apache.avro.ipc.netty.NettyServer;
import org.apache.avro.ipc.netty.NettyTransceiver;

/** Avro's Netty client and server, for the mail example's protocol. Parameters come as Avro's JSON. */
public final class MailPeer {
  private GenericRequestor requestor;

  public static void main(String[] args) throws Exception {
    Harness.serve(new MailPeer()::handle);
  }

  private List<?> handle(String command, Harness.Request request) throws Exception {
    switch (command) {
      case "serve":
        NettyServer server = new NettyServer(new PostOffice(Protocol.parse(request.text())), loopback(0));
        server.start();
        return List.of(server.getPort());
      case "connect":
        Protocol protocol = Protocol.parse(request.text());
        requestor = new GenericRequestor(protocol, new NettyTransceiver(loopback(request.integer())));
        return null;
      default:
        return call(command, request.text());
    }
  }

  private List<?> call(String message, String json) throws Exception {
    Schema schema = requestor.getLocal().getMessages().get(message).getRequest();
    Object parameters = new GenericDatumReader<>(schema).read(null, DecoderFactory.get().jsonDecoder(schema, json));
    try {
      return List.of(String.valueOf(requestor.request(message, parameters)));
    } catch (AvroRemoteException declared) {
      GenericRecord error = (GenericRecord) declared.getValue();
      return List.of(error.getSchema().getFullName() + " " + error);
    }
  }

  private static InetSocketAddress loopback(int port) {
    return new InetSocketAddress("127.0.0.1", port);
  }

  private static final class PostOffice extends GenericResponder {
    private final Map<String, List<Object>> mailboxes = new HashMap<>();
    private long receipt = 1L << 62;

    PostOffice(Protocol protocol) {
      super(protocol);
    }

    @Override
    public synchronized Object respond(Protocol.Message message, Object request) throws Exception {
      GenericRecord parameters = (GenericRecord) request;
      switch (message.getName()) {
        case "open":
          mailboxes.putIfAbsent(parameters.get("mailbox").toString(), new ArrayList<>());
          return null;
        case "send":
          GenericRecord letter = (GenericRecord) parameters.get("letter");
          if (letter.get("body").toString().isEmpty()) throw new IllegalStateException("an empty letter");
          lettersIn(letter.get("to")).add(letter);
          return ++receipt;
        default:
          List<Object> letters = lettersIn(parameters.get("mailbox"));
          List<Object> fetched = List.copyOf(letters);
          letters.clear();
          return fetched;
      }
    }

    private List<Object> lettersIn(Object mailbox) throws AvroRemoteException {
      List<Object> letters = mailboxes.get(mailbox.toString());
      if (letters != null) return letters;
      GenericRecord error = new GenericData.Record(getLocal().getType("example.mail.NoSuchMailbox"));
      error.put("mailbox", mailbox);
      throw new AvroRemoteException(error);
    }
  }
}
