import type { FileHandle } from "node:fs/promises";
import { BatchBuilder, type EventBatch, encodeHeaders } from "../../../flume/event-batch.ts";
import { HowdahError } from "../../../rpc/errors.ts";
import { type Charset, decodeIgnoring } from "../../config/charset.ts";
import { CHUNK_BYTES, ChunkReader, confirm, type Position } from "../files/position.ts";
import type { Deserializer, Reading } from "./deserializer.ts";
import { type LineRules, splitLines } from "./line-splitter.ts";

export interface LineOptions extends LineRules {
  readonly batchSize: number;
  readonly output: Charset;
  /** What becomes of input that is not valid in its charset. */
  readonly onError: "FAIL" | "REPLACE" | "IGNORE";
  /** Called for a file that has a line which reaches `maxLineLength`. */
  onLongLine(path: string): void;
}

/** An event for each line. */
export class LineDeserializer implements Deserializer {
  readonly confirm: Deserializer["confirm"] = confirm;
  readonly #options: LineOptions;
  readonly #builder = new BatchBuilder();
  readonly #chunks = new ChunkReader();

  constructor(options: LineOptions) {
    this.#options = options;
  }

  async *read({ file, from, headers, boundary }: Reading): AsyncGenerator<[EventBatch, Position]> {
    const { batchSize, maxLineLength, onLongLine } = this.#options;
    const { charset: input, skip } = await this.#charsetOf(file);
    const encodedHeaders = encodeHeaders(headers);
    let position = from;
    let hasLongLines = false;
    for (let length = CHUNK_BYTES; ; ) {
      const { offset } = position;
      const limit = boundary() - offset;
      const chunk = await this.#chunks.read(file, position, Math.min(length, limit));
      if (!chunk) throw new HowdahError("ERR_FILE_CHANGED", `${from.path} was changed while it was read.`);
      const limits = { maxLines: batchSize, isLast: chunk.isAtEnd || chunk.bytes.length === limit };
      for (let used = Math.max(skip - offset, 0); ; ) {
        const { ranges, next, hasCut } = splitLines(chunk.bytes, used, limits, { input, maxLineLength });
        // A short batch would be copied to fill it up. Its lines start the next chunk, and a whole batch, for less.
        const isShort = ranges.length < 2 * batchSize && !limits.isLast && used > chunk.bytes.length * 0.75;
        if (ranges.length === 0 || isShort) break;
        if (hasCut && !hasLongLines) onLongLine(from.path);
        hasLongLines ||= hasCut;
        const badLine = this.#append(encodedHeaders, chunk.bytes, ranges, input);
        position = chunk.positionAt(badLine ?? next);
        if (this.#builder.length > 0) yield [this.#builder.build(), position];
        if (badLine !== undefined) throw this.#notDecodable(position.offset);
        used = next;
      }
      if (chunk.isAtEnd) return;
      length = position.offset > offset ? CHUNK_BYTES : length * 2;
    }
  }

  async #charsetOf(file: FileHandle): Promise<{ charset: Charset; skip: number }> {
    const { input } = this.#options;
    const start = Buffer.alloc(input.markBytes);
    if (start.length > 0) await file.read(start, 0, start.length, 0);
    return input.orderedBy(start);
  }

  /** Appends lines up to the first that does not decode, and gives that one's start. */
  #append(headers: Uint8Array, bytes: Buffer, ranges: number[], input: Charset): number | undefined {
    const { output } = this.#options;
    if (input.passesTo(output, bytes.subarray(ranges[0], ranges.at(-1)))) {
      this.#builder.appendRanges(headers, bytes, ranges);
      return undefined;
    }
    for (let at = 0; at < ranges.length; at += 2) {
      const text = this.#decode(bytes.subarray(ranges[at], ranges[at + 1]), input);
      if (text === undefined) return ranges[at];
      this.#builder.append(headers, output.encode(text));
    }
    return undefined;
  }

  #decode(line: Buffer, input: Charset): string | undefined {
    const { onError } = this.#options;
    if (onError === "FAIL") return input.decodeStrictly(line);
    return onError === "REPLACE" ? input.decode(line) : decodeIgnoring(line, input);
  }

  #notDecodable(offset: number): HowdahError {
    return new HowdahError(
      "ERR_DECODE",
      `The line at byte ${offset} is not ${this.#options.input.name}. Set inputCharset, or set decodeErrorPolicy to REPLACE.`,
    );
  }
}
