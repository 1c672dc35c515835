import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { asText } from "../../src/formats/containers/as-text.ts";

/** What `dfs -text` prints of a Parquet file. */
export function parquetAsText(bytes: Buffer, name = "f.parquet"): Promise<string> {
  const fill = async (target: Uint8Array, start: number) => bytes.copy(target, 0, start);
  return text(asText(name, Readable.from([bytes]), { size: bytes.length, fill }));
}

/** A format's file, of batches that passed its check. */
export function fileOf(format, batches): Promise<Buffer> {
  return buffer(format.write(Readable.from(batches)));
}
