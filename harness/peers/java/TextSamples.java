import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.IntFunction;
import org.apache.avro.Schema;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;

/** Fills a folder with a file of each kind that `hdfs dfs -text` reads. */
public final class TextSamples {
  private static final Configuration conf = new Configuration();
  private static final Random random = new Random(8020);
  private static final double[] NUMBERS = {0, -0.0, 1, 0.1, 1e-3, 9.5e-4, 1e7, 1234567.25, -3.5e20, Double.NaN};
  private static File folder;

  public static void main(String[] args) throws Exception {
    folder = new File(args[0]);
    conf.setInt("io.seqfile.compress.blocksize", 2000);
    for (String name : List.of("gzip", "default", "snappy", "bzip2")) {
      CompressionCodec codec = new CompressionCodecFactory(conf).getCodecByName(name);
      for (int lines : new int[] {40_000, 1, 300}) stream(codec, lines);
      for (CompressionType type : List.of(CompressionType.RECORD, CompressionType.BLOCK)) {
        sequence(name + "-" + type, type, codec, n -> new LongWritable(random.nextLong()), n -> new Text(text(n)));
      }
    }
    plain("bytes", n -> NullWritable.get(), n -> new BytesWritable(text(n).getBytes(UTF_8)));
    plain("ints", n -> new IntWritable(random.nextInt()), n -> new ShortWritable((short) random.nextInt()));
    plain("varying", n -> new VIntWritable(n - 150), n -> new VLongWritable(random.nextLong() >> n));
    plain("small", n -> new BooleanWritable(n % 2 == 0), n -> new ByteWritable((byte) n));
    plain("reals", n -> new FloatWritable((float) number(n)), n -> new DoubleWritable(number(n)));
    for (String codec : List.of("null", "deflate", "snappy", "bzip2")) avro(codec, 200);
    avro("null", 0);
  }

  private static String text(int n) {
    return ("é\"\\u001f\t\u001f\u007f😀" + n).repeat(n % 12);
  }

  private static double number(int n) {
    return n < NUMBERS.length ? NUMBERS[n] : random.nextGaussian() * 1000;
  }

  private static Map<String, String> headers(int count, String value) {
    Map<String, String> headers = new TreeMap<>();
    for (int n = 0; n < count; n++) headers.put("clé" + random.nextInt(), value);
    return headers;
  }

  /** Adds a whole stream to the end of the file. */
  private static void stream(CompressionCodec codec, int lines) throws Exception {
    File file = new File(folder, "lines" + codec.getDefaultExtension());
    try (OutputStream out = codec.createOutputStream(new FileOutputStream(file, true))) {
      for (int n = 0; n < lines; n++) out.write(("line " + random.nextLong() + "\n").getBytes(UTF_8));
    }
  }

  private static void plain(String name, IntFunction<Writable> key, IntFunction<Writable> value) throws Exception {
    sequence(name, CompressionType.NONE, null, key, value);
  }

  private static void sequence(
      String name, CompressionType type, CompressionCodec codec, IntFunction<Writable> key, IntFunction<Writable> value)
      throws Exception {
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("origin"), new Text("a test"));
    try (SequenceFile.Writer writer =
        SequenceFile.createWriter(
            conf,
            SequenceFile.Writer.file(new Path(new File(folder, name + ".seq").toURI())),
            SequenceFile.Writer.keyClass(key.apply(0).getClass()),
            SequenceFile.Writer.valueClass(value.apply(0).getClass()),
            SequenceFile.Writer.metadata(metadata),
            SequenceFile.Writer.compression(type, codec))) {
      for (int n = 0; n < 200; n++) {
        writer.append(key.apply(n), value.apply(n));
        if (n % 50 == 49) writer.sync();
      }
    }
  }

  private static void avro(String codec, int count) throws Exception {
    Schema schema = new Schema.Parser().parse("""
        {"type": "record", "name": "Row", "namespace": "samples", "fields": [
          {"name": "id", "type": {"type": "long", "logicalType": "timestamp-millis"}},
          {"name": "float", "type": "float"},
          {"name": "double", "type": "double"},
          {"name": "body", "type": "bytes"},
          {"name": "headers", "type": {"type": "map", "values": "string"}},
          {"name": "flags", "type": {"type": "array", "items": "boolean"}},
          {"name": "pair", "type": {"type": "fixed", "name": "Pair", "size": 2}},
          {"name": "any", "type": ["null", "int", {"type": "array", "items": "int"},
            {"type": "enum", "name": "Side", "symbols": ["LEFT", "RIGHT"]}], "default": null}]}""");
    try (DataFileWriter<Object> writer = new DataFileWriter<>(new GenericDatumWriter<>(schema))) {
      writer.setCodec(CodecFactory.fromString(codec)).setSyncInterval(4000);
      writer.create(schema, new File(folder, codec + "-" + count + ".avro"));
      Object side = new GenericData.EnumSymbol(schema.getField("any").schema().getTypes().get(3), "RIGHT");
      for (int n = 0; n < count; n++) {
        Object[] values = {
          random.nextLong() >> n,
          (float) number(n),
          number(n),
          ByteBuffer.wrap(text(n).getBytes(UTF_8)),
          headers(n % 9, text(n)),
          List.of(true, false),
          new GenericData.Fixed(schema.getField("pair").schema(), new byte[] {(byte) n, 0}),
          new Object[] {null, -n, List.of(n), side}[n % 4]
        };
        GenericData.Record row = new GenericData.Record(schema);
        for (int field = 0; field < values.length; field++) row.put(field, values[field]);
        writer.append(row);
      }
    }
  }
}
