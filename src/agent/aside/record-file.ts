import { createReadStream } from "node:fs";
import { type AsideRecord, decodeRecord } from "./record.ts";
import { repeatDetector } from "./repeats.ts";

const NEWLINE = 0x0a;

/** Each line with no newline. The last may have had none. */
export async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let parts: Buffer[] = [];
  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      yield Buffer.concat([...parts, chunk.subarray(start, end)]);
      parts = [];
      start = end + 1;
    }
    if (start < chunk.length) parts.push(chunk.subarray(start));
  }
  if (parts.length > 0) yield Buffer.concat(parts);
}

/** `name` is how errors call the file. The default is to read the local file of that name. */
export async function* readRecords(
  name: string,
  chunks?: AsyncIterable<Buffer>,
): AsyncGenerator<AsideRecord> {
  let number = 0;
  for await (const line of linesOf(chunks ?? createReadStream(name))) {
    const text = line.toString().trim();
    number++;
    if (text !== "") yield decodeRecord(text, `Line ${number} of ${name}`);
  }
}

/** How many events these local files have. Each counts as far as it can be read. */
export async function countRecords(paths: readonly string[]): Promise<number> {
  const isRepeat = repeatDetector();
  let count = 0;
  async function add(path: string): Promise<void> {
    for await (const record of readRecords(path)) if (!isRepeat(record)) count++;
  }
  for (const path of paths) await add(path).catch(() => {});
  return count;
}
