/**
 * Finds some fields of a JSON object in its bytes. `JSON.parse` would build every value of every line, and round
 * large integers. This checks the whole text in one pass, notes where the wanted values lie, and builds nothing.
 *
 * It takes what `JSON.parse` takes, and also a byte order mark and control characters inside strings.
 */
import { ByteBuilder } from "../spans/builder.ts";
import { ByteNames } from "../spans/names.ts";
import { isDigit } from "../spans/numbers.ts";
import { ByteSpan, sameBytes, viewOf } from "../spans/span.ts";
import { appendUnescaped, BACKSLASH, escapeLength, plainBytesOf, QUOTE } from "./escapes.ts";

const [PLUS, COMMA, MINUS, DOT, ZERO, COLON] = [0x2b, 0x2c, 0x2d, 0x2e, 0x30, 0x3a];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const [LOWER_CASE, E, F, N] = [0x20, 0x65, 0x66, 0x6e];
const [TRUE, FALSE, NULL] = [Buffer.from("true"), Buffer.from("false"), Buffer.from("null")];
const BYTE_ORDER_MARK = Buffer.from("\ufeff");
const BLANKS = [0x20, 0x0a, 0x0d, 0x09];
const MAX_DEPTH = 500;
/** What a step gives in place of the position after its part. */
const INVALID = -1;

/** A wanted field, or an object on the way to one. */
export class JsonField {
  members: ByteNames<JsonField> | undefined;
  /** The number of the latest scan that found it. */
  foundIn = 0;
  start = 0;
  end = 0;
  hasEscapes = false;
}

export class JsonFields {
  readonly #root = new JsonField();
  readonly #byPath = new Map<string, JsonField>();
  readonly #unescaped = new ByteBuilder();
  readonly #text = new ByteSpan();
  #scans = 0;
  #bytes: Buffer = Buffer.alloc(0);
  #view = viewOf(this.#bytes);
  #end = 0;

  /** Asks for a field. A dot leads into an object or is part of a name: `a.b` is in `{"a":{"b":1}}` and in `{"a.b":1}`. */
  want(path: string): JsonField {
    const names = path.split(".");
    const fields = [this.#root];
    for (let length = 1; length <= names.length; length++) {
      const prefix = names.slice(0, length).join(".");
      const field = this.#byPath.get(prefix) ?? new JsonField();
      this.#byPath.set(prefix, field);
      for (const [depth, parent] of fields.entries()) {
        parent.members ??= new ByteNames();
        parent.members.add(names.slice(depth, length).join("."), field);
      }
      fields.push(field);
    }
    return fields.at(-1) as JsonField;
  }

  /** Gives whether the text is one JSON object. If not, it has no fields. */
  scan(text: ByteSpan): boolean {
    const start = this.#open(text);
    this.#scans++;
    const { bytes, end } = text;
    const objectEnd =
      byteAt(bytes, start, end) === OPEN_OBJECT ? this.#object(start, this.#root, 1) : INVALID;
    const isObject = objectEnd !== INVALID && skipBlanks(bytes, objectEnd, end) === end;
    if (!isObject) this.#scans++;
    return isObject;
  }

  /** Whether the text starts as an object does, whatever follows. */
  startsObject(text: ByteSpan): boolean {
    return byteAt(text.bytes, this.#open(text), text.end) === OPEN_OBJECT;
  }

  /**
   * A string's content, or any other value as it is written. Nothing for a field that is missing or null. It is good
   * until the next call.
   */
  textOf({ foundIn, start, end, hasEscapes }: JsonField): ByteSpan | undefined {
    const bytes = this.#bytes;
    if (foundIn !== this.#scans || bytes[start] === N) return undefined;
    if (bytes[start] !== QUOTE) return this.#text.set(bytes, start, end);
    return hasEscapes ? this.#unescape(start, end) : this.#text.set(bytes, start + 1, end - 1);
  }

  #open({ bytes, start, end }: ByteSpan): number {
    if (bytes !== this.#bytes) this.#view = viewOf(bytes);
    this.#bytes = bytes;
    this.#end = end;
    const afterMark = wordEnd(bytes, start, end, BYTE_ORDER_MARK);
    return skipBlanks(bytes, afterMark === INVALID ? start : afterMark, end);
  }

  #unescape(quote: number, end: number): ByteSpan {
    const out = this.#unescaped;
    out.clear();
    appendUnescaped(out, this.#bytes, quote + 1, end - 1);
    return this.#text.set(out.bytes, 0, out.length);
  }

  #object(start: number, parent: JsonField | undefined, depth: number): number {
    const bytes = this.#bytes;
    const view = this.#view;
    const end = this.#end;
    const members = parent?.members;
    let at = skipBlanks(bytes, start + 1, end);
    if (byteAt(bytes, at, end) === CLOSE_OBJECT) return at + 1;
    while (byteAt(bytes, at, end) === QUOTE) {
      const nameStop = firstStop(bytes, view, at + 1, end);
      const nameEnd = stringEnd(bytes, view, nameStop, end);
      if (nameEnd === INVALID) break;
      const field =
        nameEnd === nameStop + 1
          ? members?.get(bytes, at + 1, nameStop)
          : this.#escapedMember(members, at, nameEnd);
      at = skipBlanks(bytes, nameEnd, end);
      if (byteAt(bytes, at, end) !== COLON) break;
      at = skipBlanks(bytes, at + 1, end);
      // Most values are strings, which are worth a shorter way.
      const stop = byteAt(bytes, at, end) === QUOTE ? firstStop(bytes, view, at + 1, end) : INVALID;
      const valueEnd = stop === INVALID ? this.#value(at, field, depth) : stringEnd(bytes, view, stop, end);
      if (valueEnd === INVALID) break;
      if (field) {
        field.foundIn = this.#scans;
        field.start = at;
        field.end = valueEnd;
        field.hasEscapes = valueEnd !== stop + 1;
      }
      at = skipBlanks(bytes, valueEnd, end);
      const next = byteAt(bytes, at, end);
      if (next !== COMMA) return next === CLOSE_OBJECT ? at + 1 : INVALID;
      at = skipBlanks(bytes, at + 1, end);
    }
    return INVALID;
  }

  #escapedMember(
    members: ByteNames<JsonField> | undefined,
    quote: number,
    end: number,
  ): JsonField | undefined {
    const name = this.#unescape(quote, end);
    return members?.get(name.bytes, name.start, name.end);
  }

  #value(start: number, field: JsonField | undefined, depth: number): number {
    const bytes = this.#bytes;
    const end = this.#end;
    const first = byteAt(bytes, start, end);
    if (first === MINUS || isDigit(first)) return numberEnd(bytes, start, end);
    if (first === QUOTE)
      return stringEnd(bytes, this.#view, firstStop(bytes, this.#view, start + 1, end), end);
    if (first === OPEN_OBJECT) return depth < MAX_DEPTH ? this.#object(start, field, depth + 1) : INVALID;
    if (first === OPEN_ARRAY) return depth < MAX_DEPTH ? this.#array(start, depth + 1) : INVALID;
    return wordEnd(bytes, start, end, first === N ? NULL : first === F ? FALSE : TRUE);
  }

  #array(start: number, depth: number): number {
    const bytes = this.#bytes;
    const end = this.#end;
    let at = skipBlanks(bytes, start + 1, end);
    if (byteAt(bytes, at, end) === CLOSE_ARRAY) return at + 1;
    for (;;) {
      const valueEnd = this.#value(at, undefined, depth);
      if (valueEnd === INVALID) return INVALID;
      at = skipBlanks(bytes, valueEnd, end);
      const next = byteAt(bytes, at, end);
      if (next !== COMMA) return next === CLOSE_ARRAY ? at + 1 : INVALID;
      at = skipBlanks(bytes, at + 1, end);
    }
  }
}

function byteAt(bytes: Buffer, at: number, end: number): number {
  return at < end ? (bytes[at] as number) : 0;
}

function skipBlanks(bytes: Buffer, start: number, end: number): number {
  if (start >= end || (bytes[start] as number) > 0x20) return start;
  let at = start;
  while (at < end && BLANKS.includes(bytes[at] as number)) at++;
  return at;
}

/** Where the next quote or backslash is, or else `end`. */
function firstStop(bytes: Buffer, view: DataView, start: number, end: number): number {
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const plain = plainBytesOf(view.getInt32(at, true));
    if (plain < 4) return at + plain;
  }
  while (at < end && bytes[at] !== QUOTE && bytes[at] !== BACKSLASH) at++;
  return at;
}

/** `stop` is the string's `firstStop`. */
function stringEnd(bytes: Buffer, view: DataView, stop: number, end: number): number {
  for (let at = stop; at < end; ) {
    if (bytes[at] === QUOTE) return at + 1;
    const length = escapeLength(bytes, at);
    if (length === 0) break;
    at = firstStop(bytes, view, at + length, end);
  }
  return INVALID;
}

function numberEnd(bytes: Buffer, start: number, end: number): number {
  let at = bytes[start] === MINUS ? start + 1 : start;
  at = byteAt(bytes, at, end) === ZERO ? at + 1 : digitsEnd(bytes, at, end);
  if (at !== INVALID && byteAt(bytes, at, end) === DOT) at = digitsEnd(bytes, at + 1, end);
  if (at === INVALID || (byteAt(bytes, at, end) | LOWER_CASE) !== E) return at;
  const sign = byteAt(bytes, at + 1, end);
  return digitsEnd(bytes, sign === PLUS || sign === MINUS ? at + 2 : at + 1, end);
}

function digitsEnd(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && isDigit(bytes[at] as number)) at++;
  return at > start ? at : INVALID;
}

function wordEnd(bytes: Buffer, start: number, end: number, word: Buffer): number {
  return start + word.length <= end && sameBytes(word, 0, bytes, start, word.length)
    ? start + word.length
    : INVALID;
}
