import { codeOf } from "../../../base/errors.ts";
import { gzip } from "../../../formats/codecs/decompress.ts";
import { type Chunks, Input } from "../../../formats/input.ts";
import type { ReadableFile } from "./position.ts";

const READ_BYTES = 64 * 1024;
/** As much as a fingerprint of the start covers. */
const KEPT_START_BYTES = 1024;

export async function* chunksOf(file: ReadableFile): Chunks {
  for (let position = 0; ; ) {
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    const { bytesRead } = await file.read(buffer, 0, READ_BYTES, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

/**
 * What a gzip file holds, read as if it were a file, so that positions in it work as in any other. A read that
 * starts before an earlier one did decompresses the file again, unless it is of the first bytes.
 */
export class GzipContent implements ReadableFile {
  /** Why the content ended, if that is not the proper end of the file. */
  fault: unknown;
  readonly #file: ReadableFile;
  #plain: Input;
  #first: Buffer | undefined;
  /** The offset of the first byte that `#plain` still holds. */
  #start = 0;

  constructor(file: ReadableFile) {
    this.#file = file;
    this.#plain = new Input(this.#untilFault());
  }

  async read(into: Buffer, at: number, length: number, position: number): Promise<{ bytesRead: number }> {
    this.#first ??= Buffer.from(await this.#plain.peek(KEPT_START_BYTES));
    if (position + length <= this.#first.length) {
      return { bytesRead: this.#first.copy(into, at, position, position + length) };
    }
    if (position < this.#start) {
      await this.close();
      [this.#plain, this.#start, this.fault] = [new Input(this.#untilFault()), 0, undefined];
    }
    const { queue } = this.#plain;
    while (this.#start < position && (await this.#plain.has(1))) {
      const count = Math.min(position - this.#start, queue.length);
      queue.skip(count);
      this.#start += count;
    }
    return { bytesRead: (await this.#plain.peek(length)).copy(into, at) };
  }

  close(): Promise<void> {
    return this.#plain.close();
  }

  async *#untilFault(): Chunks {
    try {
      yield* gzip(new Input(chunksOf(this.#file)));
    } catch (error) {
      if (codeOf(error) !== "ERR_DAMAGED" && codeOf(error) !== "ERR_STRAY_BYTES") throw error;
      this.fault = error;
    }
  }
}
