import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.avro.file.DataFileStream;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BinaryComparable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.util.ReflectionUtils;

/** Reads a sink's file with Hadoop's and Avro's own readers. It gives a description, and then each record. */
final class SinkFileReader {
  private static final Configuration CONF = new Configuration();

  static List<String> read(String kind, String uri) throws Exception {
    Path path = new Path(uri);
    if (kind.equals("sequence")) return readSequence(path);
    CompressionCodec codec = new CompressionCodecFactory(CONF).getCodec(path);
    try (InputStream raw = path.getFileSystem(CONF).open(path)) {
      InputStream in = codec == null ? raw : codec.createInputStream(raw);
      return kind.equals("avro") ? readAvro(in) : readText(in);
    }
  }

  private static List<String> readText(InputStream in) throws Exception {
    List<String> records = new ArrayList<>(List.of("text"));
    records.addAll(List.of(new String(in.readAllBytes(), ISO_8859_1).split("(?<=\n)")));
    return records;
  }

  private static List<String> readSequence(Path path) throws Exception {
    try (SequenceFile.Reader reader = new SequenceFile.Reader(CONF, SequenceFile.Reader.file(path))) {
      String codec = reader.isCompressed() ? reader.getCompressionCodec().getClass().getName() : "none";
      List<String> records = new ArrayList<>();
      records.add(String.join(" ", reader.getValueClassName(), reader.getCompressionType().name(), codec));
      LongWritable key = new LongWritable();
      Writable value = (Writable) ReflectionUtils.newInstance(reader.getValueClass(), CONF);
      while (reader.next(key, value)) {
        BinaryComparable bytes = (BinaryComparable) value;
        records.add(key + " " + new String(bytes.getBytes(), 0, bytes.getLength(), ISO_8859_1));
      }
      return records;
    }
  }

  private static List<String> readAvro(InputStream in) throws Exception {
    try (DataFileStream<GenericRecord> stream = new DataFileStream<>(in, new GenericDatumReader<>())) {
      String codec = stream.getMetaString("avro.codec");
      List<String> records = new ArrayList<>(List.of(stream.getSchema() + " " + codec));
      for (GenericRecord record : stream) {
        records.add(String.join(" ", record.getSchema().getFields().stream().map(f -> show(record.get(f.pos()))).toList()));
      }
      return records;
    }
  }

  private static String show(Object value) {
    if (value instanceof ByteBuffer bytes) return ISO_8859_1.decode(bytes).toString();
    return String.valueOf(value instanceof Map<?, ?> map ? new TreeMap<>(map) : value);
  }
}
