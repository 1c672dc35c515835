import java.io.File;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorProto;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** Prints the protobuf schemas that are compiled into Hadoop's jars, as a FileDescriptorSet. */
public final class HadoopSchemas {
  private static final Map<String, FileDescriptorProto> files = new LinkedHashMap<>();

  public static void main(String[] args) throws Exception {
    for (String path : System.getProperty("java.class.path").split(File.pathSeparator)) {
      if (path.endsWith(".jar") && !path.endsWith("-tests.jar")) addJar(path);
    }
    FileDescriptorSet.newBuilder().addAllFile(files.values()).build().writeTo(System.out);
    System.out.flush();
  }

  private static void addJar(String path) throws Exception {
    try (JarFile jar = new JarFile(path)) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        String name = entry.getName().replace('/', '.').replace(".class", "");
        // The first engine's class is for protobuf 2.5, which is not on the class path.
        if (name.endsWith(".ProtobufRpcEngineProtos")) continue;
        if (name.matches("org\\.apache\\.hadoop\\..*\\.proto(buf)?\\.\\w+Protos")) {
          add((FileDescriptor) Class.forName(name).getMethod("getDescriptor").invoke(null));
        }
      }
    }
  }

  private static void add(FileDescriptor file) {
    file.getDependencies().forEach(HadoopSchemas::add);
    files.putIfAbsent(file.getName(), file.toProto());
  }
}
