import { hadoopCodecs } from "../codecs/decompress.ts";
import { Cursor, type Decompressor, damaged, expand, type Input, overLimit, unsupported } from "../input.ts";
import { formatDouble, formatFloat } from "../java/numbers.ts";
import { readVlong as vlong } from "../java/writable.ts";

type Writable = (cursor: Cursor) => string;
type Unpack = (bytes: Buffer) => Promise<Buffer>;

const SYNC_BYTES = 16;
const MAX_METADATA_ENTRIES = 65_536;
/** The most that a Java class's name can have. */
const MAX_CLASS_NAME_BYTES = 65_535;
const MAX_HEX_BYTES = 64 * 1024 * 1024;
const HEX_DIGITS = Buffer.from("0123456789abcdef");
/** A record's length of -1 announces a sync marker. */
const SYNC_ESCAPE = -1;

/** What `toString` gives for the classes in `org.apache.hadoop.io`. */
const WRITABLES: Record<string, Writable> = {
  Text: (cursor) => cursor.take(Number(vlong(cursor))).toString(),
  BytesWritable: (cursor) => spacedHex(cursor.take(cursor.take(4).readInt32BE())),
  NullWritable: () => "(null)",
  BooleanWritable: (cursor) => String(cursor.byte() !== 0),
  ByteWritable: (cursor) => String(cursor.take(1).readInt8()),
  ShortWritable: (cursor) => String(cursor.take(2).readInt16BE()),
  IntWritable: (cursor) => String(cursor.take(4).readInt32BE()),
  LongWritable: (cursor) => String(cursor.take(8).readBigInt64BE()),
  VIntWritable: (cursor) => String(vlong(cursor)),
  VLongWritable: (cursor) => String(vlong(cursor)),
  FloatWritable: (cursor) => formatFloat(cursor.take(4).readFloatBE()),
  DoubleWritable: (cursor) => formatDouble(cursor.take(8).readDoubleBE()),
};

/** Gives the bytes of a `Text` or a `BytesWritable` as they are, one character for each. */
export const AS_LATIN1: Record<string, Writable> = {
  ...WRITABLES,
  Text: (cursor) => cursor.take(Number(vlong(cursor))).toString("latin1"),
  BytesWritable: (cursor) => cursor.take(cursor.take(4).readInt32BE()).toString("latin1"),
};

/** A line for each record: its key, a tab and its value. */
export async function* sequenceFileText(input: Input, writables = WRITABLES): AsyncGenerator<string> {
  const version = (await input.take(4)).readUInt8(3);
  if (version !== 6) throw unsupported(`Version ${version} of SequenceFile`);
  const key = writableOf(await classNameOf(input), writables);
  const value = writableOf(await classNameOf(input), writables);
  const [isCompressed, isInBlocks] = await input.take(2);
  const decompress = isCompressed ? codecOf(await classNameOf(input)) : undefined;
  const unpack: Unpack = async (bytes) => (decompress ? expand(bytes, decompress) : bytes);
  const entries = await input.int32();
  if (entries > MAX_METADATA_ENTRIES) throw overLimit("metadata", "65,536 entries");
  for (let texts = 2 * entries; texts > 0; texts--) await input.skip(await input.varying(vlong));
  const sync = await input.take(SYNC_BYTES);

  while (await input.has(1)) {
    const length = await input.int32();
    if (length === SYNC_ESCAPE) {
      if (!sync.equals(await input.take(SYNC_BYTES))) throw damaged("a sync marker is wrong");
      if (isInBlocks && (await input.has(1))) yield* blockText(input, unpack, key, value);
      continue;
    }
    if (isInBlocks) throw damaged("a sync marker is missing");
    const keyLength = await input.int32();
    const record = new Cursor(await input.take(length));
    const keyText = key(new Cursor(record.take(keyLength)));
    yield `${keyText}\t${value(new Cursor(await unpack(record.take(record.remaining))))}\n`;
  }
}

/** A count, and four compressed columns: the keys' lengths, the keys, the values' lengths and the values. */
async function* blockText(
  input: Input,
  unpack: Unpack,
  key: Writable,
  value: Writable,
): AsyncGenerator<string> {
  async function column(format: Writable): Promise<() => string> {
    const lengths = new Cursor(await unpack(await sized(input)));
    const bytes = new Cursor(await unpack(await sized(input)));
    return () => format(new Cursor(bytes.take(Number(vlong(lengths)))));
  }
  const count = await input.varying(vlong);
  const nextKey = await column(key);
  const nextValue = await column(value);
  for (let index = 0; index < count; index++) yield `${nextKey()}\t${nextValue()}\n`;
}

function spacedHex(bytes: Buffer): string {
  if (bytes.length > MAX_HEX_BYTES) throw overLimit("a BytesWritable", "64 MiB");
  const text = Buffer.alloc(3 * bytes.length, " ");
  for (const [index, byte] of bytes.entries()) {
    text[3 * index] = HEX_DIGITS[byte >> 4] as number;
    text[3 * index + 1] = HEX_DIGITS[byte & 15] as number;
  }
  return text.toString("latin1", 0, text.length - 1);
}

function writableOf(className: string, writables: Record<string, Writable>): Writable {
  const name = className.replace("org.apache.hadoop.io.", "");
  if (Object.hasOwn(writables, name)) return writables[name] as Writable;
  throw unsupported(`A SequenceFile of ${JSON.stringify(className)}`);
}

function codecOf(className: string): Decompressor {
  const codec = hadoopCodecs.find(({ name }) => className === `org.apache.hadoop.io.compress.${name}`);
  if (!codec) throw unsupported(`The codec ${JSON.stringify(className)}`);
  return codec.decompress;
}

async function classNameOf(input: Input): Promise<string> {
  const length = await input.varying(vlong);
  if (length > MAX_CLASS_NAME_BYTES) throw damaged(`it gives a class name of ${length} bytes`);
  return String(await input.take(length));
}

async function sized(input: Input): Promise<Buffer> {
  return input.take(await input.varying(vlong));
}
