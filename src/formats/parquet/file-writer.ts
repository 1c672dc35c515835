/**
 *     | "PAR1" | row groups: each column's pages in turn | footer | its length | "PAR1" |
 *
 * The library writes the footer, the pages' headers and the runs of small numbers. Its own row writer is not used: that
 * needs an object for each value, holds a whole row group uncompressed, and writes pages that older readers refuse.
 * Here values come as bytes, and only one page of each column is ever held uncompressed.
 */
import type { RowGroup, SchemaElement } from "hyparquet";
import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { writeMetadata } from "hyparquet-writer/src/metadata.js";
import { type PageCodec, ParquetColumnWriter } from "./column-writer.ts";
import type { PhysicalType } from "./values.ts";

export type ParquetType = Pick<SchemaElement, "converted_type" | "logical_type"> & {
  readonly type: PhysicalType;
};

const STRING: ParquetType = { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } };

const MAGIC = Buffer.from("PAR1");
/** A row group ends at the first of these. Smaller ones let queries skip more, and larger ones compress better. */
const ROW_GROUP = { rows: 250_000, storedBytes: 16 * 1024 * 1024 };
/** Longer strings are shortened in the statistics, to bounds that still hold. */
const STATISTIC_BYTES = 64;

/** Encodes one Parquet file. Declare its columns, give each a value for some rows, call `endPage`, and so on. */
export class ParquetFileWriter {
  readonly #codec: PageCodec;
  readonly #columns: ParquetColumnWriter[] = [];
  readonly #schema: SchemaElement[] = [];
  readonly #rowGroups: RowGroup[] = [];
  #fieldCount = 0;
  #rows = 0;
  #offset = MAGIC.length;
  #ready: Uint8Array[] = [MAGIC];

  constructor(codec: PageCodec) {
    this.#codec = codec;
  }

  /** A column whose values may be null. */
  column(name: string, type: ParquetType): ParquetColumnWriter {
    this.#fieldCount++;
    this.#schema.push({ name, ...type, repetition_type: "OPTIONAL" });
    return this.#leaf([name], type, 1);
  }

  /** A column of maps from strings to strings. */
  mapColumn(name: string): { keys: ParquetColumnWriter; values: ParquetColumnWriter } {
    this.#fieldCount++;
    this.#schema.push(
      {
        name,
        repetition_type: "OPTIONAL",
        num_children: 1,
        converted_type: "MAP",
        logical_type: { type: "MAP" },
      },
      { name: "key_value", repetition_type: "REPEATED", num_children: 2 },
      { name: "key", ...STRING, repetition_type: "REQUIRED" },
      { name: "value", ...STRING, repetition_type: "OPTIONAL" },
    );
    return {
      keys: this.#leaf([name, "key_value", "key"], STRING, 2),
      values: this.#leaf([name, "key_value", "value"], STRING, 3),
    };
  }

  /** Gives the file's next bytes, if there are any yet. `rows` is how many were added since the last call. */
  async endPage(rows: number): Promise<Buffer> {
    for (const column of this.#columns) await column.endPage();
    this.#rows += rows;
    const storedBytes = this.#columns.reduce((sum, column) => sum + column.storedBytes, 0);
    if (this.#rows >= ROW_GROUP.rows || storedBytes >= ROW_GROUP.storedBytes) await this.#endRowGroup();
    return Buffer.concat(this.#ready.splice(0));
  }

  /** Gives the rest of the file. */
  async end(): Promise<Buffer> {
    if (this.#rows > 0) await this.#endRowGroup();
    const footer = new ByteWriter();
    const metadata = {
      version: 1,
      // Java trusts the statistics of strings only if it can parse this.
      created_by: "howdah version 1",
      schema: [{ name: "event", num_children: this.#fieldCount }, ...this.#schema],
      num_rows: this.#rowGroups.reduce((sum, group) => sum + group.num_rows, 0n),
      row_groups: this.#rowGroups,
      metadata_length: 0,
    };
    writeMetadata(footer, metadata, STATISTIC_BYTES);
    return Buffer.concat([...this.#ready, footer.getBytes(), MAGIC]);
  }

  #leaf(path: string[], { type }: ParquetType, depth: number): ParquetColumnWriter {
    const column = new ParquetColumnWriter({ path, type, depth, isRepeated: path.length > 1 }, this.#codec);
    this.#columns.push(column);
    return column;
  }

  async #endRowGroup(): Promise<void> {
    const start = this.#offset;
    const group: RowGroup = {
      columns: [],
      num_rows: BigInt(this.#rows),
      total_byte_size: 0n,
      file_offset: BigInt(start),
    };
    for (const column of this.#columns) {
      const { parts, metadata } = await column.endChunk(this.#offset);
      group.columns.push({ file_offset: 0n, meta_data: metadata });
      group.total_byte_size += metadata.total_uncompressed_size;
      this.#ready.push(...parts);
      this.#offset += Number(metadata.total_compressed_size);
    }
    this.#rowGroups.push({ ...group, total_compressed_size: BigInt(this.#offset - start) });
    this.#rows = 0;
  }
}
