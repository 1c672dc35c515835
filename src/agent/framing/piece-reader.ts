import { isAscii } from "node:buffer";
import type { Reason } from "../aside/record.ts";
import type { Charset } from "../config/charset.ts";
import { ContainerRecords } from "./container.ts";
import { type CharsetRules, convertLine, notDecodable, passes } from "./decoding.ts";
import { type Lines, UTF8 } from "./lines.ts";
import type { Matcher, MultilineRules } from "./multiline.ts";
import { NO_STREAM, Piece, STREAMS } from "./piece.ts";

const NOT_A_RECORD: Reason = {
  code: "ERR_NOT_CONTAINER_LOG",
  message:
    "The line is not a record of CRI or of Docker's json-file driver. Read such files with a source that has no format = container.",
};

export interface PieceRules extends CharsetRules {
  readonly multiline?: MultilineRules | undefined;
  readonly format?: "lines" | "container" | undefined;
}

/** The whole lines of one stream that wait for the multi-line rule. */
interface Undecided {
  readonly matcher: Matcher;
  readonly pieces: Piece[];
  readonly texts: string[];
  /** The text of a line whose end has not come. */
  partial: string;
}

/** Makes an input's lines ready for a `Joiner`: decodes them, unwraps a container's, and applies the multi-line rule. */
export class PieceReader {
  readonly #rules: PieceRules;
  readonly #charset: Charset;
  readonly #records: ContainerRecords | undefined;
  readonly #streams: Undecided[];

  constructor(rules: PieceRules, charset: Charset) {
    const { format, multiline } = rules;
    this.#rules = rules;
    this.#charset = charset;
    this.#records = format === "container" ? new ContainerRecords() : undefined;
    this.#streams = multiline
      ? STREAMS.map(() => ({ matcher: multiline.matcher(), pieces: [], texts: [], partial: "" }))
      : [];
  }

  /** `base` is the offset of the lines' bytes in the input. */
  async read(lines: Lines, base: number): Promise<Piece[]> {
    const pieces = this.#piecesOf(lines, base);
    for (const { matcher, pieces: undecided, texts } of this.#streams) {
      if (texts.length === 0) continue;
      const verdicts = await matcher(texts.splice(0));
      undecided.splice(0).forEach((piece, index) => {
        const verdict = verdicts[index];
        if (typeof verdict === "boolean") piece.continues = verdict;
        else piece.fault = verdict;
      });
    }
    return pieces;
  }

  #piecesOf(lines: Lines, base: number): Piece[] {
    const { bytes, ranges, cuts, next } = lines;
    const isVerbatim = passes(lines, this.#charset, UTF8, this.#rules);
    const texts = new LineTexts(bytes, next);
    const pieces: Piece[] = new Array(ranges.length / 2);
    for (let at = 0; at < ranges.length; at += 2) {
      const start = ranges[at] as number;
      const piece = new Piece(
        base + start,
        base + (ranges[at + 2] ?? next),
        bytes,
        start,
        ranges[at + 1] as number,
      );
      pieces[at / 2] = piece;
      if (!isVerbatim) this.#decode(piece);
      if (this.#records) {
        const isRecord =
          !piece.fault && (cuts.length === 0 || !cuts.includes(at / 2)) && this.#records.unwrap(piece);
        if (!isRecord) Object.assign(piece, { stream: NO_STREAM, fault: piece.fault ?? NOT_A_RECORD });
      }
      const stream = this.#streams[piece.stream];
      if (!stream || piece.fault) continue;
      stream.partial += texts.of(piece);
      if (piece.isPartial) continue;
      stream.pieces.push(piece);
      stream.texts.push(stream.partial);
      stream.partial = "";
    }
    return pieces;
  }

  #decode(piece: Piece): void {
    const line = convertLine(piece.bytes.subarray(piece.from, piece.to), this.#charset, UTF8, this.#rules);
    if (line) Object.assign(piece, { bytes: line, from: 0, to: line.length });
    else piece.fault = notDecodable(this.#charset);
  }
}

/** A longer string would get pages of its own from the system. */
const TEXT_BYTES = 32 * 1024;

/** Gives lines as text. In ASCII they are slices of one string, which cost far less than a string for each. */
class LineTexts {
  readonly #input: Buffer;
  readonly #limit: number;
  #start = 0;
  #end = 0;
  #text: string | undefined;

  constructor(input: Buffer, limit: number) {
    this.#input = input;
    this.#limit = limit;
  }

  of({ bytes, from, to }: Piece): string {
    if (bytes !== this.#input) return bytes.toString("utf8", from, to);
    if (to > this.#end) {
      const part = bytes.subarray(from, Math.max(to, Math.min(from + TEXT_BYTES, this.#limit)));
      [this.#start, this.#end] = [from, from + part.length];
      this.#text = isAscii(part) ? part.toString("latin1") : undefined;
    }
    return this.#text?.slice(from - this.#start, to - this.#start) ?? bytes.toString("utf8", from, to);
  }
}
