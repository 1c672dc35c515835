import { AvroReader, MAX_INT_BYTES, NO_BYTES, writeInt } from "../../avro/wire/binary.ts";
import { SHORT_TEXT, writeAscii } from "../../formats/ascii.ts";
import type { ByteBuilder } from "../../formats/spans/builder.ts";
import { ByteSpan, sameBytes } from "../../formats/spans/span.ts";

/** With more headers than this, a Map finds a repeated name sooner than comparing each pair does. */
const FEW_HEADERS = 24;
/** Digits are worked out in two parts, each of which fits 32 bits. */
const [BILLION, BILLION_DIGITS] = [1e9, 9];
const ZERO = 0x30;

/**
 * Goes through the encoded events of a batch and shows where each one's parts lie, with no object for an event or a
 * header. What it shows is good until the next event. Of headers with the same name the last counts, as in a Map.
 */
export class EventScanner {
  /** The first `headerCount` of these are the event's. */
  readonly #headers: HeaderSpans[] = [];
  readonly body = new ByteSpan();
  headerCount = 0;
  /** Whether it has more entries than `headerCount`. */
  hasRepeatedName = false;
  start = 0;
  /** Where the mark lies that ends the headers. */
  entriesEnd = 0;
  headersEnd = 0;
  #reader = new AvroReader(NO_BYTES);

  /** `bytes` are those of an `EventBatch`. */
  open(bytes: Buffer): void {
    this.#reader = new AvroReader(bytes);
  }

  /** Moves to the next event, if there is one. */
  next(): boolean {
    const reader = this.#reader;
    if (reader.remaining === 0) return false;
    this.start = this.entriesEnd = reader.position;
    let places: Map<string, HeaderSpans> | undefined;
    this.headerCount = 0;
    this.hasRepeatedName = false;
    for (let count = reader.blockCount(2); count > 0; count = reader.blockCount(2)) {
      for (; count > 0; count--) {
        if (this.headerCount === this.#headers.length)
          this.#headers.push({ name: new ByteSpan(), value: new ByteSpan() });
        const header = this.header(this.headerCount);
        this.#read(header.name);
        if (this.headerCount === FEW_HEADERS) places ??= this.#byName();
        const earlier = places ? remember(places, header) : this.#named(header.name);
        this.#read((earlier ?? header).value);
        if (earlier) this.hasRepeatedName = true;
        else this.headerCount++;
      }
      this.entriesEnd = reader.position;
    }
    this.headersEnd = reader.position;
    this.#read(this.body);
    return true;
  }

  /** The event's encoded size. */
  get byteLength(): number {
    return this.body.end - this.start;
  }

  header(index: number): HeaderSpans {
    return this.#headers[index] as HeaderSpans;
  }

  #read(span: ByteSpan): void {
    const reader = this.#reader;
    span.set(reader.buffer, reader.skipBytes(), reader.position);
  }

  #named({ bytes, start, length }: ByteSpan): HeaderSpans | undefined {
    for (let index = 0; index < this.headerCount; index++) {
      const { name } = this.header(index);
      if (name.length === length && sameBytes(bytes, start, bytes, name.start, length))
        return this.header(index);
    }
    return undefined;
  }

  #byName(): Map<string, HeaderSpans> {
    return new Map(this.#headers.slice(0, this.headerCount).map((header) => [keyOf(header), header]));
  }
}

export interface HeaderSpans {
  readonly name: ByteSpan;
  readonly value: ByteSpan;
}

function keyOf({ name }: HeaderSpans): string {
  return name.bytes.toString("latin1", name.start, name.end);
}

/** Gives the header of the same name that came earlier, or else notes this one. */
function remember(places: Map<string, HeaderSpans>, header: HeaderSpans): HeaderSpans | undefined {
  const key = keyOf(header);
  const earlier = places.get(key);
  if (!earlier) places.set(key, header);
  return earlier;
}

/** Adds a count, as an event's encoding has it. */
export function appendInt(out: ByteBuilder, value: number): void {
  out.reserve(MAX_INT_BYTES);
  out.length = writeInt(out.bytes, out.length, value);
}

/** Adds a header's name or value, or a body, as an event's encoding has it. */
export function appendSized(out: ByteBuilder, span: ByteSpan): void {
  appendInt(out, span.length);
  out.span(span);
}

/** The same for a text. Gives its length in bytes. */
export function appendText(out: ByteBuilder, text: string): number {
  out.reserve(MAX_INT_BYTES + 3 * text.length);
  const start = writeInt(out.bytes, out.length, text.length);
  if (text.length <= SHORT_TEXT && writeAscii(out.bytes, start, text)) {
    out.length = start + text.length;
    return text.length;
  }
  const length = Buffer.byteLength(text);
  appendInt(out, length);
  out.length += out.bytes.write(text, out.length);
  return length;
}

/** The same for a whole number, in decimal. V8 would put each number's string straight into its old generation. */
export function appendDecimal(out: ByteBuilder, value: number): number {
  if (!(value >= BILLION && value < BILLION * 1e6)) return appendText(out, String(value));
  const high = Math.floor(value / BILLION) | 0;
  let length = BILLION_DIGITS;
  for (let rest = high; rest > 0; rest = (rest / 10) | 0) length++;
  appendInt(out, length);
  out.reserve(length);
  out.length += length;
  writeDigits(out.bytes, out.length, BILLION_DIGITS, (value - high * BILLION) | 0);
  writeDigits(out.bytes, out.length - BILLION_DIGITS, length - BILLION_DIGITS, high);
  return length;
}

function writeDigits(target: Uint8Array, end: number, count: number, value: number): void {
  for (let at = end - 1, rest = value; at >= end - count; at--) {
    const tens = (rest / 10) | 0;
    target[at] = ZERO + rest - 10 * tens;
    rest = tens;
  }
}
