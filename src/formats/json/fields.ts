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
  /** Of the latest string. */
  #hasEscapes = false;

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
    const isObject =
      this.#byteAt(start) === OPEN_OBJECT &&
      this.#skipBlanks(this.#object(start, this.#root, 1)) === text.end;
    if (!isObject) this.#scans++;
    return isObject;
  }

  /** Whether the text starts as an object does, whatever follows. */
  startsObject(text: ByteSpan): boolean {
    return this.#byteAt(this.#open(text)) === OPEN_OBJECT;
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
    const afterMark = this.#word(start, BYTE_ORDER_MARK);
    return this.#skipBlanks(afterMark === INVALID ? start : afterMark);
  }

  #unescape(quote: number, end: number): ByteSpan {
    const out = this.#unescaped;
    out.clear();
    appendUnescaped(out, this.#bytes, quote + 1, end - 1);
    return this.#text.set(out.bytes, 0, out.length);
  }

  #value(start: number, field: JsonField | undefined, depth: number): number {
    const first = this.#byteAt(start);
    if (first === QUOTE) return this.#string(start);
    if (first === MINUS || isDigit(first)) return this.#number(start);
    if (first === OPEN_OBJECT) return depth < MAX_DEPTH ? this.#object(start, field, depth + 1) : INVALID;
    if (first === OPEN_ARRAY) return depth < MAX_DEPTH ? this.#array(start, depth + 1) : INVALID;
    return this.#word(start, first === N ? NULL : first === F ? FALSE : TRUE);
  }

  #object(start: number, parent: JsonField | undefined, depth: number): number {
    const members = parent?.members;
    let at = this.#skipBlanks(start + 1);
    if (this.#byteAt(at) === CLOSE_OBJECT) return at + 1;
    while (this.#byteAt(at) === QUOTE) {
      const nameEnd = this.#string(at);
      if (nameEnd === INVALID) break;
      const field = members && this.#member(members, at, nameEnd);
      at = this.#skipBlanks(nameEnd);
      if (this.#byteAt(at) !== COLON) break;
      const valueStart = this.#skipBlanks(at + 1);
      const valueEnd = this.#value(valueStart, field, depth);
      if (field) {
        field.foundIn = this.#scans;
        field.start = valueStart;
        field.end = valueEnd;
        field.hasEscapes = this.#hasEscapes;
      }
      at = this.#skipBlanks(valueEnd);
      const next = this.#byteAt(at);
      if (next !== COMMA) return next === CLOSE_OBJECT ? at + 1 : INVALID;
      at = this.#skipBlanks(at + 1);
    }
    return INVALID;
  }

  #member(members: ByteNames<JsonField>, quote: number, end: number): JsonField | undefined {
    if (!this.#hasEscapes) return members.get(this.#bytes, quote + 1, end - 1);
    const name = this.#unescape(quote, end);
    return members.get(name.bytes, name.start, name.end);
  }

  #array(start: number, depth: number): number {
    let at = this.#skipBlanks(start + 1);
    if (this.#byteAt(at) === CLOSE_ARRAY) return at + 1;
    for (;;) {
      at = this.#skipBlanks(this.#value(at, undefined, depth));
      const next = this.#byteAt(at);
      if (next !== COMMA) return next === CLOSE_ARRAY ? at + 1 : INVALID;
      at = this.#skipBlanks(at + 1);
    }
  }

  #string(quote: number): number {
    const bytes = this.#bytes;
    const view = this.#view;
    const end = this.#end;
    this.#hasEscapes = false;
    for (let at = quote + 1; at < end; ) {
      if (at + 4 <= end) {
        const plain = plainBytesOf(view.getInt32(at, true));
        at += plain;
        if (plain === 4) continue;
      }
      if (bytes[at] === QUOTE) return at + 1;
      const length = bytes[at] === BACKSLASH ? escapeLength(bytes, at) : 1;
      if (length === 0) break;
      if (length > 1) this.#hasEscapes = true;
      at += length;
    }
    return INVALID;
  }

  #number(start: number): number {
    let at = this.#byteAt(start) === MINUS ? start + 1 : start;
    at = this.#byteAt(at) === ZERO ? at + 1 : this.#digits(at);
    if (this.#byteAt(at) === DOT) at = this.#digits(at + 1);
    if ((this.#byteAt(at) | LOWER_CASE) !== E) return at;
    const sign = this.#byteAt(at + 1);
    return this.#digits(sign === PLUS || sign === MINUS ? at + 2 : at + 1);
  }

  #digits(start: number): number {
    let at = start;
    while (isDigit(this.#byteAt(at))) at++;
    return at > start ? at : INVALID;
  }

  #word(start: number, word: Buffer): number {
    const end = start + word.length;
    return end <= this.#end && sameBytes(word, 0, this.#bytes, start, word.length) ? end : INVALID;
  }

  #skipBlanks(start: number): number {
    let at = start;
    while (isBlank(this.#byteAt(at))) at++;
    return at;
  }

  /** 0 past the end, and at `INVALID`, so that a failure passes through the steps that follow it. */
  #byteAt(at: number): number {
    return at >= 0 && at < this.#end ? (this.#bytes[at] as number) : 0;
  }
}

function isBlank(byte: number): boolean {
  return byte <= 0x20 && (byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09);
}
