import { randomBytes } from "node:crypto";
import type { CompressionCodec } from "../codecs/compress.ts";

export type ValueClass = "BytesWritable" | "Text";

export interface SequenceRecord {
  readonly key: bigint;
  readonly value: Uint8Array;
}

const VERSION = 6;
const KEY_BYTES = 8;
const MAX_VINT_BYTES = 5;
/** A record's length of -1 announces a sync marker. */
const SYNC_ESCAPE = Buffer.alloc(4, 0xff);
const NO_METADATA = Buffer.alloc(4);

/** Encodes one of Hadoop's SequenceFiles, with `LongWritable` keys. With a codec it is block-compressed. */
export class SequenceFileWriter {
  readonly header: Buffer;
  readonly #isText: boolean;
  readonly #codec: CompressionCodec | undefined;
  readonly #sync: Buffer;

  constructor(valueClass: ValueClass, codec?: CompressionCodec) {
    const marker = randomBytes(16);
    this.#isText = valueClass === "Text";
    this.#codec = codec;
    this.#sync = Buffer.concat([SYNC_ESCAPE, marker]);
    this.header = Buffer.concat([
      Buffer.from("SEQ"),
      Buffer.of(VERSION),
      sized(Buffer.from("org.apache.hadoop.io.LongWritable")),
      sized(Buffer.from(`org.apache.hadoop.io.${valueClass}`)),
      // Whether it is compressed, and whether in blocks.
      ...(codec ? [Buffer.of(1, 1), sized(Buffer.from(codec.className))] : [Buffer.of(0, 0)]),
      NO_METADATA,
      marker,
    ]);
  }

  /** Some records with one sync marker. The file may end after any block. */
  async block(records: readonly SequenceRecord[]): Promise<Buffer> {
    const codec = this.#codec;
    if (!codec) return this.#plain(records);
    const columns = await Promise.all(this.#columns(records).map((column) => codec.compress(column)));
    return Buffer.concat([this.#sync, vint(records.length), ...columns.map(sized)]);
  }

  /** Each record is its length, its key's length (32 bits each), the key and the value. */
  #plain(records: readonly SequenceRecord[]): Buffer {
    const bytes = Buffer.allocUnsafe(
      valuesRoom(records) + records.length * (8 + KEY_BYTES) + this.#sync.length,
    );
    let at = 0;
    for (const { key, value } of records) {
      const end = this.#writeValue(bytes, at + 8 + KEY_BYTES, value);
      bytes.writeInt32BE(end - at - 8, at);
      bytes.writeInt32BE(KEY_BYTES, at + 4);
      bytes.writeBigInt64BE(key, at + 8);
      at = end;
    }
    return bytes.subarray(0, at + this.#sync.copy(bytes, at));
  }

  /** The keys' lengths, the keys, the values' lengths and the values. */
  #columns(records: readonly SequenceRecord[]): Buffer[] {
    const keys = Buffer.allocUnsafe(records.length * KEY_BYTES);
    const lengths = Buffer.allocUnsafe(records.length * MAX_VINT_BYTES);
    const values = Buffer.allocUnsafe(valuesRoom(records));
    let [keysEnd, lengthsEnd, valuesEnd] = [0, 0, 0];
    for (const { key, value } of records) {
      const start = valuesEnd;
      keysEnd = keys.writeBigInt64BE(key, keysEnd);
      valuesEnd = this.#writeValue(values, start, value);
      lengthsEnd = writeVint(lengths, lengthsEnd, valuesEnd - start);
    }
    const keyLengths = Buffer.alloc(records.length, KEY_BYTES);
    return [keyLengths, keys, lengths.subarray(0, lengthsEnd), values.subarray(0, valuesEnd)];
  }

  #writeValue(target: Buffer, at: number, value: Uint8Array): number {
    const start = this.#isText ? writeVint(target, at, value.length) : target.writeInt32BE(value.length, at);
    target.set(value, start);
    return start + value.length;
  }
}

function valuesRoom(records: readonly SequenceRecord[]): number {
  return records.reduce((sum, { value }) => sum + MAX_VINT_BYTES + value.length, 0);
}

/** Up to 127 stands for itself. A larger number is -112 minus its count of bytes, and then those bytes. */
function writeVint(target: Buffer, at: number, value: number): number {
  if (value <= 127) return target.writeInt8(value, at);
  const count = 4 - (Math.clz32(value) >> 3);
  return target.writeUIntBE(value, target.writeInt8(-112 - count, at), count);
}

function vint(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(MAX_VINT_BYTES);
  return bytes.subarray(0, writeVint(bytes, 0, value));
}

function sized(bytes: Buffer): Buffer {
  return Buffer.concat([vint(bytes.length), bytes]);
}
