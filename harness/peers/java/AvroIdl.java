import java.nio.file.Path;
import org.apache.avro.Protocol;
import org.apache.avro.idl.IdlReader;

/** Prints the protocol of an IDL file, and then the given JSON, each as Java writes a protocol. */
public final class AvroIdl {
  public static void main(String[] args) throws Exception {
    System.out.println(new IdlReader().parse(Path.of(args[0])).getProtocol());
    System.out.println(Protocol.parse(args[1]));
  }
}
