import { randomBytes } from "node:crypto";
import { rawDeflate, rawSnappy } from "../codecs/compress.ts";
import { CRC_BYTES, crc } from "../crc/crc.ts";

const compressors = {
  null: async (bytes: Buffer): Promise<Buffer> => bytes,
  deflate: rawDeflate,
  async snappy(bytes: Buffer): Promise<Buffer> {
    const checksum = Buffer.allocUnsafe(CRC_BYTES);
    checksum.writeUInt32BE(crc("crc32", bytes) >>> 0);
    return Buffer.concat([await rawSnappy(bytes), checksum]);
  },
};

export type AvroCodec = keyof typeof compressors;

/** Encodes an Avro container file around records that are encoded already. */
export class AvroContainerWriter {
  readonly header: Buffer;
  readonly #codec: AvroCodec;
  readonly #sync = randomBytes(16);

  /** `schema` is JSON text. */
  constructor(schema: string, codec: AvroCodec) {
    const metadata = ["avro.schema", schema, "avro.codec", codec].map((text) => Buffer.from(text));
    this.#codec = codec;
    this.header = Buffer.concat([
      Buffer.from("Obj\x01"),
      count(metadata.length / 2),
      ...metadata.flatMap((bytes) => [count(bytes.length), bytes]),
      count(0),
      this.#sync,
    ]);
  }

  /** `records` holds `length` of them, back to back. The file may end after any block. */
  async block(records: Buffer, length: number): Promise<Buffer> {
    const data = await compressors[this.#codec](records);
    return Buffer.concat([count(length), count(data.length), data, this.#sync]);
  }
}

/** Avro's long, for a number that is not negative. */
function count(value: number): Buffer {
  const bytes: number[] = [];
  let rest = value * 2;
  for (; rest > 0x7f; rest = Math.floor(rest / 0x80)) bytes.push((rest % 0x80) | 0x80);
  return Buffer.of(...bytes, rest);
}
