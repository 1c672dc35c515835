/** Framing for input that cannot be read again, such as a pipe or a socket: these keep the bytes that are unused. */
import { HowdahError } from "../../base/errors.ts";
import type { Charset } from "../keys/charset.ts";
import { charsetOf, HEAD_BYTES, mayBecomeMark } from "./decoding.ts";
import { type Checkpoint, type FramedBatch, Framer, type FramingInput, type FramingRules } from "./framer.ts";
import { type LineRules, LineScanner, type Lines, MAX_LINE_BYTES, UTF8 } from "./lines.ts";

const LF = 0x0a;
const CR = 0x0d;
const NO_BYTES: Buffer = Buffer.alloc(0);

/** The bytes of a stream that are not used yet. A long line that comes in small pieces costs linear time. */
export class UnusedBytes {
  readonly #rules: LineRules;
  #space = NO_BYTES;
  #start = 0;
  #end = 0;
  /** Whether the last byte that was used ended a line with a carriage return, which a line feed may follow. */
  #isAfterReturn = false;

  constructor(rules: LineRules) {
    this.#rules = rules;
  }

  get bytes(): Buffer {
    return this.#space.subarray(this.#start, this.#end);
  }

  /** Gives whether that may have completed a line. Bytes that were given out earlier stay as they are. */
  add(bytes: Buffer): boolean {
    const { lineEnd, maxBytes = MAX_LINE_BYTES, maxChars = Infinity } = this.#rules;
    const kept = this.#end - this.#start;
    // The other bytes of a line end in UTF-16 or UTF-32 may come after its first.
    const recent = this.#space.subarray(Math.max(this.#start, this.#end - 3), this.#end);
    if (kept === 0) [this.#space, this.#start, this.#end] = [bytes, 0, bytes.length];
    else {
      if (this.#end + bytes.length > this.#space.length) {
        const space = Buffer.allocUnsafe(2 * kept + bytes.length);
        [this.#end, this.#space, this.#start] = [this.bytes.copy(space), space, 0];
      }
      this.#end += bytes.copy(this.#space, this.#end);
    }
    const hasLineEnd = (part: Buffer): boolean =>
      part.includes(LF) || (lineEnd === "any" && part.includes(CR));
    return hasLineEnd(bytes) || hasLineEnd(recent) || kept + bytes.length >= Math.min(maxBytes, maxChars);
  }

  use(count: number, charset: Charset): void {
    if (count === 0) return;
    this.#start += count;
    const last = this.#start - charset.newlineBytes;
    this.#isAfterReturn = this.#rules.lineEnd === "any" && charset.hasControlAt(CR, this.#space, last);
    if (this.#start === this.#end) [this.#space, this.#start, this.#end] = [NO_BYTES, 0, 0];
  }

  /** Uses the second half of a CRLF whose first half ended a line, and gives its length. */
  useLateFeed(charset: Charset): number {
    const count = this.#isAfterReturn && charset.hasControlAt(LF, this.bytes, 0) ? charset.newlineBytes : 0;
    this.use(count, charset);
    return count;
  }
}

/** Cuts a stream into lines, and decodes nothing. Only a charset of UTF-16 or UTF-32 makes it look for a mark. */
export class LineStream {
  readonly #rules: LineRules;
  readonly #unused: UnusedBytes;
  #charset: Charset | undefined;

  constructor(rules: LineRules) {
    this.#rules = rules;
    this.#unused = new UnusedBytes(rules);
  }

  /** The charset of the lines, in the byte order that the stream's mark gave. */
  get charset(): Charset {
    return this.#charset ?? this.#rules.charset ?? UTF8;
  }

  /** The size of the line whose end has not come. */
  get heldBytes(): number {
    return this.#unused.bytes.length;
  }

  /** The lines that these bytes complete. The caller must not write to the bytes afterwards. */
  push(bytes: Buffer, isLast = false): Lines {
    const unused = this.#unused;
    const mayHaveLines = unused.add(bytes) || isLast;
    if (!mayHaveLines || (!this.#charset && unused.bytes.length < this.charset.markBytes && !isLast)) {
      return { bytes: NO_BYTES, ranges: [], cuts: [], next: 0 };
    }
    if (!this.#charset) {
      const { charset, skip } = this.charset.orderedBy(unused.bytes);
      this.#charset = charset;
      unused.use(skip, charset);
    }
    const charset = this.#charset;
    unused.useLateFeed(charset);
    const lines = new LineScanner(unused.bytes, { ...this.#rules, charset }, { isLast }).take();
    unused.use(lines.next, charset);
    return lines;
  }
}

/** A `Framer` for one stream. */
export class StreamFramer {
  readonly #rules: FramingRules;
  readonly #framer: Framer;
  readonly #name: string;
  readonly #unused: UnusedBytes;
  #from: Checkpoint = { offset: 0 };
  #start: { head: Buffer; charset: Charset } | undefined;

  /** `name` stands for the file in the origins of events. */
  constructor(rules: FramingRules, name: string) {
    this.#rules = rules;
    this.#framer = new Framer(rules);
    this.#name = name;
    this.#unused = new UnusedBytes(rules);
  }

  /** The frames that these bytes complete. Take them all before the next call. */
  async *push(bytes: Buffer, ending: FramingInput["ending"] = "open"): AsyncGenerator<FramedBatch> {
    const unused = this.#unused;
    if (!unused.add(bytes) && ending === "open") return;
    if (!this.#start) {
      const head = Buffer.from(unused.bytes.subarray(0, HEAD_BYTES));
      if (mayBecomeMark(head) && ending !== "final") return;
      this.#start = { head, charset: charsetOf(head, this.#rules).charset };
    }
    const { head, charset } = this.#start;
    const from = { ...this.#from, offset: this.#from.offset + unused.useLateFeed(charset) };
    this.#from = from;
    for await (const frame of this.#framer.frames({
      bytes: unused.bytes,
      from,
      head,
      ending,
      headers: new Map(),
      path: this.#name,
    })) {
      unused.use(frame.end.offset - this.#from.offset, charset);
      this.#from = frame.end;
      yield frame;
    }
  }
}

/** The frames of a stream, as they are completed by its bytes, by `multiline.timeout` or by its end. */
export async function* framesOf(
  stream: AsyncIterable<Buffer>,
  rules: FramingRules,
  name: string,
): AsyncGenerator<FramedBatch> {
  const framer = new StreamFramer(rules, name);
  const chunks = stream[Symbol.asyncIterator]();
  for (;;) {
    const arrival = chunks.next();
    if (rules.multiline && (await isLate(arrival, rules.multiline.timeoutMs)))
      yield* framer.push(NO_BYTES, "quiet");
    const { done, value } = await arrival;
    if (done) return yield* framer.push(NO_BYTES, "final");
    yield* framer.push(value);
  }
}

/** If this process was busy or paused, the timer fires before bytes that came in time are read. So they get a turn. */
function isLate(arrival: Promise<unknown>, timeoutMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => setImmediate(resolve, true), timeoutMs);
    const arrive = (): void => {
      clearTimeout(timer);
      resolve(false);
    };
    arrival.then(arrive, arrive);
  });
}

/** The lines that each piece of a stream completes, in no charset. A line of over `maxBytes` is an error. */
export async function* linesOf(
  stream: AsyncIterable<Buffer>,
  rules: Required<Pick<LineRules, "lineEnd" | "maxBytes">>,
): AsyncGenerator<Buffer[]> {
  const lines = new LineStream(rules);
  function* split({ bytes, ranges, cuts }: Lines): Generator<Buffer[]> {
    yield Array.from({ length: cuts[0] ?? ranges.length / 2 }, (_, line) =>
      bytes.subarray(ranges[2 * line], ranges[2 * line + 1]),
    );
    if (cuts.length > 0)
      throw new HowdahError(
        "ERR_TOO_LARGE",
        `A line is over the limit of ${rules.maxBytes} bytes. Split it.`,
      );
  }
  for await (const bytes of stream) yield* split(lines.push(bytes));
  yield* split(lines.push(NO_BYTES, true));
}
