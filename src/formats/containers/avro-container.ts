import { bzip2Blocks } from "../codecs/bzip2.ts";
import { rawDeflate, rawSnappy } from "../codecs/decompress.ts";
import { expandXz } from "../codecs/xz.ts";
import { zstd } from "../codecs/zstd.ts";
import { CRC_BYTES, crc } from "../crc/crc.ts";
import { Cursor, damaged, expand, type Input, overLimit, unsupported } from "../input.ts";
import { AvroBlock, zigzag } from "./avro-block.ts";
import { avroJson } from "./avro-json.ts";
import { type AvroSchema, MAX_SCHEMA_BYTES, parseAvroSchema } from "./avro-schema.ts";

const SYNC_BYTES = 16;
const MAX_METADATA_ENTRIES = 65_536;
/** Records may take no bytes, so nothing else bounds their count. */
const MAX_EMPTY_RECORDS = 1_000_000;

const CODECS = new Map<string, (block: Buffer) => Promise<Buffer>>([
  ["null", async (block) => block],
  ["deflate", (block) => expand(block, rawDeflate)],
  ["bzip2", (block) => expand(block, bzip2Blocks)],
  ["zstandard", (block) => expand(block, zstd)],
  ["xz", expandXz],
  ["snappy", checkedSnappy],
]);

export interface AvroContainer {
  readonly schema: AvroSchema;
  /** As the file has it. */
  readonly schemaText: string;
  /** Only the entries that were asked for, beside the schema and the codec. */
  readonly metadata: ReadonlyMap<string, string>;
  /** Random for each file. */
  readonly sync: Buffer;
  readonly blocks: AsyncIterable<{ count: number; records(): Promise<Buffer> }>;
}

export async function openAvroContainer(
  input: Input,
  metadataKeys: readonly string[] = [],
): Promise<AvroContainer> {
  const metadata = await readMetadata(input, ["avro.codec", "avro.schema", ...metadataKeys]);
  const codec = metadata.get("avro.codec") ?? "null";
  const decompress = CODECS.get(codec);
  if (!decompress) throw unsupported(`The Avro codec ${JSON.stringify(codec.slice(0, 100))}`);
  const sync = await input.take(SYNC_BYTES);
  const recordsOf = async (block: Buffer, count: number): Promise<Buffer> => {
    const records = await decompress(block);
    if (count > records.length + MAX_EMPTY_RECORDS) throw damaged(`a block claims ${count} records`);
    return records;
  };
  async function* blocks(): AvroContainer["blocks"] {
    while (await input.has(1)) {
      const count = await input.varying(zigzag);
      if (count < 0) throw damaged(`a block claims ${count} records`);
      const block = await input.take(await input.varying(zigzag));
      if (!sync.equals(await input.take(SYNC_BYTES))) throw damaged("a sync marker is wrong");
      yield { count, records: () => recordsOf(block, count) };
    }
  }
  const schemaText = metadata.get("avro.schema") ?? "";
  return { schema: parseAvroSchema(schemaText), schemaText, metadata, sync, blocks: blocks() };
}

/** A line of Avro's JSON for each record. */
export async function* avroContainerText(input: Input): AsyncGenerator<string> {
  const { schema, blocks } = await openAvroContainer(input);
  for await (const block of blocks) {
    const records = new AvroBlock(await block.records());
    for (let index = 0; index < block.count; index++) yield `${avroJson(records, schema)}\n`;
    if (records.remaining > 0) throw damaged("a block is longer than its records");
  }
}

async function readMetadata(input: Input, keys: readonly string[]): Promise<Map<string, string>> {
  if ((await input.take(4))[3] !== 1) throw unsupported("This version of Avro's container");
  const metadata = new Map<string, string>();
  let entries = 0;
  for (let count = await input.varying(zigzag); count !== 0; count = await input.varying(zigzag)) {
    if (count < 0) await input.varying(zigzag);
    for (let left = Math.abs(count); left > 0; left--) {
      if (++entries > MAX_METADATA_ENTRIES) throw overLimit("metadata", "65,536 entries");
      const key = await textOf(input);
      if (keys.includes(key)) metadata.set(key, await textOf(input));
      else await input.skip(await input.varying(zigzag));
    }
  }
  return metadata;
}

async function textOf(input: Input): Promise<string> {
  const length = await input.varying(zigzag);
  if (length > MAX_SCHEMA_BYTES) throw overLimit("a schema or a metadata key", "4 MiB");
  return String(await input.take(length));
}

async function checkedSnappy(block: Buffer): Promise<Buffer> {
  const cursor = new Cursor(block);
  const plain = await rawSnappy(cursor.take(block.length - CRC_BYTES));
  if (crc("crc32", plain) >>> 0 !== cursor.take(CRC_BYTES).readUInt32BE())
    throw damaged("a checksum is wrong");
  return plain;
}
