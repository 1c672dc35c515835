import { isAscii } from "node:buffer";
import type { Reason } from "../contracts/rejection.ts";
import type { Charset } from "../keys/charset.ts";
import type { ContainerRecords } from "./container.ts";
import { type CharsetRules, convertLine, notDecodable, passes } from "./decoding.ts";
import { type Lines, UTF8 } from "./lines.ts";
import type { JoinRule, MultilineRules } from "./multiline.ts";
import { NO_STREAM, Piece, STREAMS } from "./piece.ts";
import type { Continues, TraceLine } from "./traces.ts";

const NOT_A_RECORD: Reason = {
  code: "ERR_NOT_CONTAINER_LOG",
  message:
    "The line is not a record of CRI or of Docker's json-file driver. Read such files with a source that has no format = container.",
};

export interface PieceRules extends CharsetRules {
  readonly multiline?: MultilineRules | undefined;
  readonly format?: "lines" | "container" | undefined;
}

/** What the multi-line rule has of one stream. */
interface StreamState {
  readonly isInTrace: Continues | undefined;
  /** The text of a line whose end has not come. */
  partial: string;
}

/** Makes an input's lines ready for a `Joiner`: decodes them, unwraps a container's, and applies the multi-line rule. */
export class PieceReader {
  readonly #rules: PieceRules;
  readonly #charset: Charset;
  readonly #records: ContainerRecords | undefined;
  readonly #streams: StreamState[];
  /** The last that were read. They are used again, since a new object for each line doubles the collector's work. */
  readonly #pieces: Piece[] = [];

  /** `records` is given for a container's log, and only then. */
  constructor(rules: PieceRules, charset: Charset, records: ContainerRecords | undefined) {
    const { multiline } = rules;
    this.#rules = rules;
    this.#charset = charset;
    this.#records = records;
    const rule = multiline?.rule;
    this.#streams = rule
      ? STREAMS.map(() => ({ isInTrace: "trace" in rule ? rule.trace() : undefined, partial: "" }))
      : [];
  }

  /** `base` is the offset of the lines' bytes in the input. */
  async read(lines: Lines, base: number): Promise<Piece[]> {
    const pieces = this.#piecesOf(lines, base);
    const rule = this.#rules.multiline?.rule;
    if (!rule) return pieces;
    if ("trace" in rule) this.#followTraces(pieces);
    else await this.#search(pieces, new LineTexts(lines.bytes, lines.next), rule);
    return pieces;
  }

  #piecesOf(lines: Lines, base: number): Piece[] {
    const { bytes, ranges, cuts, next } = lines;
    const isVerbatim = passes(lines, this.#charset, UTF8, this.#rules);
    const pieces = this.#pieces;
    pieces.length = ranges.length / 2;
    for (let at = 0; at < ranges.length; at += 2) {
      const start = ranges[at] as number;
      const end = at + 2 < ranges.length ? (ranges[at + 2] as number) : next;
      if (pieces[at / 2]?.state !== "spent") pieces[at / 2] = new Piece();
      const piece = pieces[at / 2] as Piece;
      piece.reset(base + start, base + end, bytes, start, ranges[at + 1] as number);
      if (!isVerbatim) this.#decode(piece);
      if (!this.#records) continue;
      const isWhole = !piece.fault && (cuts.length === 0 || !cuts.includes(at / 2));
      if (isWhole && this.#records.unwrap(piece)) continue;
      piece.stream = NO_STREAM;
      piece.fault ??= NOT_A_RECORD;
    }
    return pieces;
  }

  #followTraces(pieces: Piece[]): void {
    let current: Piece;
    let before = "";
    const line = { first: "", text: () => before + textOf(current) } satisfies TraceLine;
    for (current of pieces) {
      const stream = this.#streams[current.stream];
      if (!stream?.isInTrace || current.fault) continue;
      before = stream.partial;
      stream.partial = current.isPartial ? line.text() : "";
      if (current.isPartial) continue;
      const { bytes, from, to } = current;
      line.first =
        before !== "" ? (before[0] as string) : from < to ? String.fromCharCode(bytes[from] as number) : "";
      current.continues = stream.isInTrace(line);
    }
  }

  async #search(
    pieces: Piece[],
    lineTexts: LineTexts,
    { pattern, joinsIfFound }: Extract<JoinRule, { pattern: unknown }>,
  ): Promise<void> {
    const ended: Piece[] = [];
    const texts: string[] = [];
    for (const piece of pieces) {
      const stream = this.#streams[piece.stream];
      if (!stream || piece.fault) continue;
      stream.partial += lineTexts.of(piece);
      if (piece.isPartial) continue;
      ended.push(piece);
      texts.push(stream.partial);
      stream.partial = "";
    }
    const verdicts = await pattern.each(texts, (text) => pattern.test(text));
    ended.forEach((piece, index) => {
      const isFound = verdicts[index];
      if (typeof isFound === "boolean") piece.continues = isFound === joinsIfFound;
      else piece.fault = isFound;
    });
  }

  #decode(piece: Piece): void {
    const line = convertLine(piece.bytes.subarray(piece.from, piece.to), this.#charset, UTF8, this.#rules);
    if (line) Object.assign(piece, { bytes: line, from: 0, to: line.length });
    else piece.fault = notDecodable(this.#charset);
  }
}

const textOf = ({ bytes, from, to }: Piece): string => bytes.toString("utf8", from, to);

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

  of(piece: Piece): string {
    const { bytes, from, to } = piece;
    if (bytes !== this.#input) return textOf(piece);
    if (to > this.#end) {
      const part = bytes.subarray(from, Math.max(to, Math.min(from + TEXT_BYTES, this.#limit)));
      [this.#start, this.#end] = [from, from + part.length];
      this.#text = isAscii(part) ? part.toString("latin1") : undefined;
    }
    return this.#text?.slice(from - this.#start, to - this.#start) ?? textOf(piece);
  }
}
