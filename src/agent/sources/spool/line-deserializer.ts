import { codeOf, HowdahError } from "../../../base/errors.ts";
import { isGzip } from "../../../formats/codecs/decompress.ts";
import { type FramedBatch, Framer, type FramingRules, HEAD_BYTES } from "../../framing/framer.ts";
import { GzipContent } from "../files/gzip-content.ts";
import { CHUNK_BYTES, ChunkReader, confirm, type Position, type ReadableFile } from "../files/position.ts";
import type { Deserializer, Reading, SpooledEvents } from "./deserializer.ts";

/** So many lines in a row that do not decode mean a wrong `inputCharset`, and not bad lines. */
const MAX_UNDECODABLE_LINES = 100;

/** An event for each line, or each multi-line event, of a file that is plain or gzip. */
export class LineDeserializer implements Deserializer {
  readonly #framer: Framer;
  readonly #batchSize: number;
  readonly #onCut: (path: string) => void;
  readonly #chunks = new ChunkReader();

  /** `onCut` is called once for a file in which a line or an event reaches a limit. */
  constructor(rules: Omit<FramingRules, "lineEnd">, onCut: (path: string) => void) {
    // Flume keeps a carriage return, which within a multi-line event would hide an empty line from the rule.
    this.#framer = new Framer({ ...rules, lineEnd: rules.multiline ? "crlf" : "lf" });
    this.#batchSize = rules.batchSize;
    this.#onCut = onCut;
  }

  async confirm(file: ReadableFile, position: Position): Promise<Position | undefined> {
    const unpacked = await unpack(file);
    return confirm(unpacked ?? file, position).finally(() => unpacked?.close());
  }

  async *read(reading: Reading): AsyncGenerator<[SpooledEvents, Position]> {
    const unpacked = await unpack(reading.file);
    let hasCut = false;
    let undecodable = 0;
    try {
      for await (const [frame, position] of this.#frames(reading, unpacked)) {
        if (frame.hasCut && !hasCut) this.#onCut(position.path);
        hasCut ||= frame.hasCut;
        const bad = frame.rejected.filter(({ reason }) => reason.code === "ERR_DECODE");
        undecodable = frame.batch.length > 0 ? 0 : undecodable + bad.length;
        if (undecodable >= MAX_UNDECODABLE_LINES) {
          const message = `${undecodable} lines in a row do not decode. ${bad[0]?.reason.message}`;
          throw new HowdahError("ERR_DECODE", message);
        }
        yield [frame, position];
      }
    } finally {
      await unpacked?.close();
    }
    if (unpacked?.fault) throw unpacked.fault;
  }

  async *#frames(
    reading: Reading,
    unpacked: GzipContent | undefined,
  ): AsyncGenerator<[FramedBatch, Position]> {
    const { headers, boundary } = reading;
    const { path } = reading.from;
    const file = unpacked ?? reading.file;
    const head = await headOf(file);
    for (let position = reading.from, length = CHUNK_BYTES; ; ) {
      const { offset } = position;
      const limit = boundary() - offset;
      const chunk = await this.#chunks.read(file, position, Math.min(length, limit));
      if (!chunk) throw new HowdahError("ERR_FILE_CHANGED", `${path} was changed while it was read.`);
      const { bytes, isAtEnd } = chunk;
      // What comes just before damage may be half a line, and the rest may yet be written.
      const isFinal = (isAtEnd && codeOf(unpacked?.fault) !== "ERR_DAMAGED") || bytes.length === limit;
      const ending = isFinal ? "final" : "open";
      for await (const frame of this.#framer.frames({
        bytes,
        from: { offset },
        head,
        ending,
        headers,
        path,
      })) {
        // A short batch would be copied to fill it up. Its lines start the next chunk, and a whole batch, for less.
        const isShort = frame.batch.length + frame.rejected.length < this.#batchSize;
        if (isShort && !isFinal && !isAtEnd && position.offset - offset > bytes.length * 0.75) break;
        position = chunk.positionAt(frame.end.offset - offset);
        yield [frame, position];
      }
      if (isAtEnd) return;
      length = position.offset > offset ? CHUNK_BYTES : length * 2;
    }
  }
}

async function headOf(file: ReadableFile): Promise<Buffer> {
  const head = Buffer.alloc(HEAD_BYTES);
  return head.subarray(0, (await file.read(head, 0, HEAD_BYTES, 0)).bytesRead);
}

async function unpack(file: ReadableFile): Promise<GzipContent | undefined> {
  return isGzip(await headOf(file)) ? new GzipContent(file) : undefined;
}
