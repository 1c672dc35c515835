/**
 * A run of zeros in a log is no text. At the file's end it is room that a writer has made and will fill in place,
 * so reading must stop before it. With text after it, it is a hole that will never be filled: a writer that keeps
 * its offset when its file is cut leaves one, and so does a power cut.
 */
import { CHUNK_BYTES } from "../files/position.ts";
import { type OpenLogFile, readAt, ZERO_RUN } from "./open-file.ts";

const BLOCK = Buffer.alloc(4096);

const isZero = (bytes: Buffer): boolean => bytes.equals(BLOCK.subarray(0, bytes.length));

export function startsWithZeros(bytes: Buffer): boolean {
  return bytes[0] === 0 && ZERO_RUN.equals(bytes.subarray(0, ZERO_RUN.length));
}

/** Where the run of zeros starts that `bytes` end in, or their length if there is none. */
export function lengthWithoutZeros(bytes: Buffer): number {
  if (bytes.at(-1) !== 0 || !ZERO_RUN.equals(bytes.subarray(-ZERO_RUN.length))) return bytes.length;
  let end = bytes.length;
  while (end >= BLOCK.length && isZero(bytes.subarray(end - BLOCK.length, end))) end -= BLOCK.length;
  while (bytes[end - 1] === 0) end--;
  return end;
}

/**
 * The offset of the first byte from `from` on that is not zero. Unless `isThorough`, a file that ends in zeros is
 * searched only a little way, as it may have gigabytes of them and is asked again at each write.
 */
export async function nextText(
  file: OpenLogFile,
  from: number,
  isThorough: boolean,
): Promise<number | undefined> {
  const endsInZeros = async (): Promise<boolean> =>
    file.encoding === "text" &&
    isZero(await readAt(file, Math.max((await file.length()) - ZERO_RUN.length, 0), ZERO_RUN.length));
  for (let start = from; ; start += CHUNK_BYTES) {
    const bytes = await readAt(file, start, CHUNK_BYTES);
    let at = 0;
    while (at < bytes.length && isZero(bytes.subarray(at, at + BLOCK.length))) at += BLOCK.length;
    while (bytes[at] === 0) at++;
    if (at < bytes.length) return start + at;
    if (bytes.length < CHUNK_BYTES || (start === from && !isThorough && (await endsInZeros())))
      return undefined;
  }
}
