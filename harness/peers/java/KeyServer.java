import java.net.URI;
import java.security.SecureRandom;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.crypto.key.KeyProviderFactory;
import org.apache.hadoop.crypto.key.kms.server.KMSWebServer;

/** Hadoop's KMS. The arguments are its key store, and for each key that it lacks a name, a cipher and a length. */
public final class KeyServer {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    KeyProvider keys = KeyProviderFactory.get(URI.create(args[0]), conf);
    for (int at = 1; at < args.length; at += 3) {
      if (keys.getMetadata(args[at]) != null) continue;
      byte[] material = new byte[Integer.parseInt(args[at + 2]) / 8];
      new SecureRandom().nextBytes(material);
      var options = KeyProvider.options(conf).setCipher(args[at + 1]).setBitLength(8 * material.length);
      keys.createKey(args[at], material, options);
    }
    keys.flush();
    KMSWebServer.main(new String[0]);
  }
}
