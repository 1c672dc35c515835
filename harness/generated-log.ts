import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { seededBytes } from "./seeded.ts";

/** Without the newline. */
export const LINE_BYTES = 200;

const LINES_PER_CHUNK = 5000;

/** Lines that each start with their number, counted from `first`, so that no two are the same. */
export function* generatedLog(lines: number, first = 0): Generator<Buffer> {
  const stride = LINE_BYTES + 1;
  const text = Buffer.from(seededBytes(LINES_PER_CHUNK * stride).toString("base64"));
  for (let done = 0; done < lines; done += LINES_PER_CHUNK) {
    const count = Math.min(LINES_PER_CHUNK, lines - done);
    const chunk = Buffer.from(text.subarray(0, count * stride));
    for (let line = 0; line < count; line++) {
      chunk.write(`${first + done + line} `, line * stride, "latin1");
      chunk[line * stride + LINE_BYTES] = 0x0a;
    }
    yield chunk;
  }
}

export const writeGeneratedLog = (path: string, lines: number, first = 0): Promise<void> =>
  pipeline(generatedLog(lines, first), createWriteStream(path, { flush: true }));

/** Whether the file holds exactly the first `lines` generated lines, in order. */
export async function isGeneratedLog(path: string, lines: number): Promise<boolean> {
  return (
    (await digest(createReadStream(path, { highWaterMark: 2 ** 20 }))) === (await digest(generatedLog(lines)))
  );
}

async function digest(chunks: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}
