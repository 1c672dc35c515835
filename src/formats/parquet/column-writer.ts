import type { ColumnMetaData, Encoding, PageHeader } from "hyparquet";
import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { writePageHeader } from "hyparquet-writer/src/datapage.js";
import { writeRleBitPackedHybrid } from "hyparquet-writer/src/encoding.js";
import { ByteBuilder } from "../spans/builder.ts";
import type { ByteSpan } from "../spans/span.ts";
import { ValueDictionary } from "./dictionary.ts";
import { type PhysicalType, type PlainEncoding, plainEncodings, ValueBounds } from "./values.ts";

export interface PageCodec {
  readonly name: ColumnMetaData["codec"];
  compress(bytes: Buffer): Promise<Buffer>;
}

/** A leaf of the schema. */
export interface ParquetLeaf {
  readonly path: string[];
  readonly type: PhysicalType;
  /** How many of the fields on its path may be missing or repeated. */
  readonly depth: number;
  readonly isRepeated: boolean;
}

/** A column's part of one row group, as far as it has been written. */
interface ChunkDraft {
  readonly pages: Uint8Array[];
  readonly bounds: ValueBounds;
  readonly encodings: Set<Encoding>;
  readonly dictionary: ValueDictionary;
  usesDictionary: boolean;
  levelCount: number;
  nullCount: number;
  plainBytes: number;
}

/** Collects one column's values, and turns them into compressed pages of version 1, which every reader takes. */
export class ParquetColumnWriter {
  /** The page's values. Call `addValue` for each that is put here. */
  readonly values = new ByteBuilder();
  /** The size of the chunk's pages so far. */
  storedBytes = 0;
  readonly #leaf: ParquetLeaf;
  readonly #encoding: PlainEncoding;
  readonly #codec: PageCodec;
  readonly #definitions = new ByteBuilder();
  readonly #repetitions = new ByteBuilder();
  #valueCount = 0;
  #chunk: ChunkDraft;

  constructor(leaf: ParquetLeaf, codec: PageCodec) {
    this.#leaf = leaf;
    this.#encoding = plainEncodings[leaf.type];
    this.#codec = codec;
    this.#chunk = this.#newChunk();
  }

  /** `isRepeat` is for a map's entries after a row's first. */
  addValue(isRepeat = false): void {
    this.#valueCount++;
    this.#addLevels(this.#leaf.depth, isRepeat);
  }

  addBytes(span: ByteSpan, isRepeat = false): void {
    this.values.int32(span.length);
    this.values.span(span);
    this.addValue(isRepeat);
  }

  /** A null, or with a `depth` of 1, an empty map. */
  addNothing(depth = 0): void {
    this.#addLevels(depth, false);
  }

  async endPage(): Promise<void> {
    const chunk = this.#chunk;
    const count = this.#definitions.length;
    const numbers =
      chunk.usesDictionary && this.#valueCount > 0
        ? chunk.dictionary.encode(this.values, this.#valueCount)
        : undefined;
    if (!numbers && this.#valueCount > 0) chunk.usesDictionary = false;
    if (!numbers) chunk.bounds.add(this.values);
    const content = Buffer.concat([
      ...(this.#leaf.isRepeated ? [encodeLevels(this.#repetitions, 1)] : []),
      encodeLevels(this.#definitions, this.#leaf.depth),
      numbers ? encodeNumbers(numbers, chunk.dictionary.size) : this.#plainValues(),
    ]);
    const encoding = numbers ? "RLE_DICTIONARY" : "PLAIN";
    chunk.encodings.add(encoding);
    chunk.levelCount += count;
    chunk.nullCount += count - this.#valueCount;
    this.#valueCount = 0;
    for (const part of [this.values, this.#definitions, this.#repetitions]) part.clear();
    const levels = { definition_level_encoding: "RLE", repetition_level_encoding: "RLE" } as const;
    const header = {
      type: "DATA_PAGE",
      data_page_header: { num_values: count, encoding, ...levels },
    } as const;
    chunk.pages.push(await this.#page(header, content));
  }

  /** Gives the pages since the last call, for a chunk that starts at `offset` in the file. */
  async endChunk(offset: number): Promise<{ parts: Uint8Array[]; metadata: ColumnMetaData }> {
    const chunk = this.#chunk;
    const { entries, size } = chunk.dictionary;
    const dataBytes = this.storedBytes;
    if (size > 0) {
      chunk.bounds.add(entries);
      chunk.encodings.add("PLAIN");
      const header = {
        type: "DICTIONARY_PAGE",
        dictionary_page_header: { num_values: size, encoding: "PLAIN" },
      } as const;
      chunk.pages.unshift(await this.#page(header, entries.content()));
    }
    const metadata: ColumnMetaData = {
      type: this.#leaf.type,
      path_in_schema: this.#leaf.path,
      codec: this.#codec.name,
      encodings: [...chunk.encodings],
      num_values: BigInt(chunk.levelCount),
      total_uncompressed_size: BigInt(chunk.plainBytes),
      total_compressed_size: BigInt(this.storedBytes),
      dictionary_page_offset: size > 0 ? BigInt(offset) : undefined,
      data_page_offset: BigInt(offset + this.storedBytes - dataBytes),
      statistics: { ...chunk.bounds.statistics, null_count: BigInt(chunk.nullCount) },
    };
    this.#chunk = this.#newChunk();
    this.storedBytes = 0;
    return { parts: chunk.pages, metadata };
  }

  #newChunk(): ChunkDraft {
    return {
      pages: [],
      bounds: new ValueBounds(this.#encoding),
      encodings: new Set(["RLE"]),
      dictionary: new ValueDictionary(this.#encoding.width),
      usesDictionary: this.#leaf.type !== "BOOLEAN",
      levelCount: 0,
      nullCount: 0,
      plainBytes: 0,
    };
  }

  #addLevels(depth: number, isRepeat: boolean): void {
    this.#definitions.byte(depth);
    if (this.#leaf.isRepeated) this.#repetitions.byte(isRepeat ? 1 : 0);
  }

  #plainValues(): Uint8Array {
    const values = this.values.content();
    if (this.#leaf.type !== "BOOLEAN") return values;
    const bits = new Uint8Array(Math.ceil(values.length / 8));
    for (let at = 0; at < values.length; at++)
      bits[at >> 3] = (bits[at >> 3] as number) | ((values[at] as number) << (at & 7));
    return bits;
  }

  async #page(header: Omit<PageHeader, `${string}_page_size`>, content: Buffer): Promise<Buffer> {
    const compressed = await this.#codec.compress(content);
    const writer = new ByteWriter(64);
    writePageHeader(writer, {
      ...header,
      uncompressed_page_size: content.length,
      compressed_page_size: compressed.length,
    });
    this.#chunk.plainBytes += writer.offset + content.length;
    this.storedBytes += writer.offset + compressed.length;
    // A compressor's result may hold on to all the room that it set aside.
    return Buffer.concat([writer.getBytes(), compressed]);
  }
}

const bitsFor = (greatest: number): number => 32 - Math.clz32(greatest);

function encodeLevels(levels: ByteBuilder, greatest: number): Uint8Array {
  const writer = new ByteWriter();
  writer.appendUint32(0);
  const length = writeRleBitPackedHybrid(writer, levels.content(), bitsFor(greatest));
  writer.view.setUint32(0, length, true);
  return writer.getBytes();
}

function encodeNumbers(numbers: Uint32Array, dictionarySize: number): Uint8Array {
  const writer = new ByteWriter();
  const bits = Math.max(1, bitsFor(dictionarySize - 1));
  writer.appendUint8(bits);
  writeRleBitPackedHybrid(writer, numbers, bits);
  return writer.getBytes();
}
