/**
 * Walks JSON in UTF-8 bytes, and builds nothing until it is asked to. `JSON.parse` cannot be stopped at a limit,
 * and takes some 70 times the size of `[{},{},…]` in memory before anything can be counted.
 */
import { HowdahError } from "../../../base/errors.ts";

export const MAX_JSON_DEPTH = 1000;
export const MAX_JSON_VALUES = 4_000_000;

const byteOf = (character: string): number => character.charCodeAt(0);
const QUOTE = byteOf('"');
const APOSTROPHE = byteOf("'");
const BACKSLASH = byteOf("\\");
const NEWLINE = byteOf("\n");
const SPACE = byteOf(" ");

/** Gives each of the characters a value, and every other byte 0. */
function tableOf(characters: string, values: string = characters): Uint8Array {
  const table = new Uint8Array(256);
  for (let at = 0; at < characters.length; at++) table[characters.charCodeAt(at)] = values.charCodeAt(at);
  return table;
}

const BLANKS = tableOf(" \t\r\n");
const WORD_ENDS = tableOf(" \t\r\n\"'{}[]:,");
const ESCAPED = tableOf("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t");
const HEX_DIGITS = tableOf("0123456789abcdefABCDEF");
/** Some `\u` escapes, which never end between the halves of a surrogate pair if 120 bytes are given. */
const CHARACTERS = /^(?:\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....){1,10}/;
const DIGITS = tableOf("0123456789");
const NULL = Buffer.from("null");
const KEYWORDS = [Buffer.from("true"), Buffer.from("false"), NULL];

/** Where a string or a bare word lies, without its quotes. */
export interface Scalar {
  readonly start: number;
  readonly end: number;
  readonly hasEscapes: boolean;
}

export class JsonScanner {
  readonly #bytes: Buffer;
  readonly #isLenient: boolean;
  #position = 0;
  #end: number;
  #depth = 0;
  #values = 0;

  /** A lenient one takes single quotes, bare words and control characters in strings, as Flume's parser does. */
  constructor(bytes: Buffer, { isLenient }: { isLenient: boolean }) {
    this.#bytes = bytes;
    this.#end = bytes.length;
    this.#isLenient = isLenient;
  }

  get position(): number {
    return this.#position;
  }

  /** Goes on with another part of the bytes. The count of values carries over. */
  select(start: number, end: number): void {
    this.#position = start;
    this.#end = end;
  }

  /** What comes next. It passes over blanks only. */
  peek(): "array" | "object" | "null" | "scalar" | "end" {
    const byte = this.#nextByte();
    if (byte === undefined) return "end";
    if (byte === byteOf("[")) return "array";
    if (byte === byteOf("{")) return "object";
    const isNull = byte === NULL[0] && isWord(NULL, this.#bytes, this.#position, this.#wordEnd());
    return isNull ? "null" : "scalar";
  }

  /** `readItem` must pass over one value. */
  array(readItem: (index: number) => void): void {
    this.#list("[", "]", readItem);
  }

  /** `readValue` must pass over one value. */
  object(readValue: (name: Scalar, index: number) => void): void {
    this.#list("{", "}", (index) => {
      if (!this.#isLenient && this.#nextByte() !== QUOTE) throw this.#expected("a name in double quotes");
      const name = this.#token();
      if (!this.#take(":")) throw this.#expected("a colon");
      readValue(name, index);
    });
  }

  scalar(): Scalar {
    this.#countValue();
    return this.#token();
  }

  skip(): void {
    const kind = this.peek();
    if (kind === "array") this.array(() => this.skip());
    else if (kind === "object") this.object(() => this.skip());
    else this.scalar();
  }

  /** Passes over the value that `peek` has found, and gives it as it was written. */
  verbatim(): Scalar {
    const start = this.#position;
    this.skip();
    return { start, end: this.#position, hasEscapes: false };
  }

  /** Refuses anything but blanks. */
  finish(): void {
    if (this.peek() !== "end") throw this.#expected("the end");
  }

  /** In UTF-8. A number stays the text that was written. */
  bytesOf({ start, end, hasEscapes }: Scalar): Buffer {
    const written = this.#bytes.subarray(start, end);
    return hasEscapes ? unescaped(written) : written;
  }

  textOf(scalar: Scalar): string {
    const { start, end, hasEscapes } = scalar;
    return hasEscapes ? this.bytesOf(scalar).toString() : this.#bytes.toString("utf8", start, end);
  }

  #list(open: string, close: string, readItem: (index: number) => void): void {
    if (!this.#take(open)) throw this.#expected(open);
    this.#countValue();
    if (++this.#depth > MAX_JSON_DEPTH) throw tooLarge(`be nested ${MAX_JSON_DEPTH} deep`);
    if (!this.#take(close)) {
      let index = 0;
      do readItem(index++);
      while (this.#take(","));
      if (!this.#take(close)) throw this.#expected(`a comma or ${close}`);
    }
    this.#depth--;
  }

  #token(): Scalar {
    const first = this.#nextByte();
    if (first === QUOTE || (first === APOSTROPHE && this.#isLenient)) return this.#string(first);
    const start = this.#position;
    const end = this.#wordEnd();
    const isValue = this.#isLenient ? end > start : isLiteral(this.#bytes, start, end);
    if (!isValue) throw this.#expected("a value");
    this.#position = end;
    return { start, end, hasEscapes: false };
  }

  #string(quote: number): Scalar {
    const bytes = this.#bytes;
    const start = this.#position + 1;
    let hasEscapes = false;
    for (let at = start, end = this.#end; at < end; at++) {
      const byte = bytes[at] as number;
      if (byte === quote) {
        this.#position = at + 1;
        return { start, end: at, hasEscapes };
      }
      if (byte === BACKSLASH) {
        hasEscapes = true;
        if (!this.#isEscape(++at)) throw this.#expected("an escape such as \\n or \\\\", at);
      } else if (byte < SPACE && !this.#isLenient) {
        throw this.#expected("an escape for a control character", at);
      }
    }
    throw this.#expected("a closing quote", this.#end);
  }

  #isEscape(at: number): boolean {
    const byte = this.#bytes[at] ?? 0;
    if (byte !== byteOf("u")) return byte === APOSTROPHE ? this.#isLenient : ESCAPED[byte] !== 0;
    for (let digit = 1; digit <= 4; digit++) if (!HEX_DIGITS[this.#bytes[at + digit] ?? 0]) return false;
    return true;
  }

  #wordEnd(): number {
    let at = this.#position;
    while (at < this.#end && !WORD_ENDS[this.#bytes[at] as number]) at++;
    return at;
  }

  #nextByte(): number | undefined {
    for (; this.#position < this.#end; this.#position++) {
      const byte = this.#bytes[this.#position] as number;
      if (!BLANKS[byte]) return byte;
    }
    return undefined;
  }

  #take(character: string): boolean {
    const isNext = this.#nextByte() === byteOf(character);
    if (isNext) this.#position++;
    return isNext;
  }

  #countValue(): void {
    if (++this.#values > MAX_JSON_VALUES) throw tooLarge(`hold ${MAX_JSON_VALUES} values`);
  }

  #expected(what: string, at: number = this.#position): HowdahError {
    let line = 1;
    for (let before = 0; before < at; before++) if (this.#bytes[before] === NEWLINE) line++;
    return new HowdahError("ERR_BAD_REQUEST", `Line ${line} is not JSON: ${what} is expected at byte ${at}.`);
  }
}

/** Whether a word is a number or a keyword. A string made of each, for a RegExp, would take ten times as long. */
function isLiteral(bytes: Buffer, start: number, end: number): boolean {
  const keyword = KEYWORDS.find((word) => word[0] === bytes[start]);
  if (keyword) return isWord(keyword, bytes, start, end);
  let at = bytes[start] === byteOf("-") ? start + 1 : start;
  at = bytes[at] === byteOf("0") ? at + 1 : afterDigits(bytes, at);
  if (bytes[at] === byteOf(".")) at = afterDigits(bytes, at + 1);
  if (bytes[at] === byteOf("e") || bytes[at] === byteOf("E")) {
    const isSigned = bytes[at + 1] === byteOf("+") || bytes[at + 1] === byteOf("-");
    at = afterDigits(bytes, at + (isSigned ? 2 : 1));
  }
  return at === end;
}

function isWord(word: Buffer, bytes: Buffer, start: number, end: number): boolean {
  for (let at = 0; at < word.length; at++) if (bytes[start + at] !== word[at]) return false;
  return end - start === word.length;
}

/** Gives -1 if there is no digit. */
function afterDigits(bytes: Buffer, start: number): number {
  let at = start;
  while (DIGITS[bytes[at] ?? 0]) at++;
  return at > start ? at : -1;
}

/** No escape is shorter than what it stands for. */
function unescaped(written: Buffer): Buffer {
  const bytes = Buffer.allocUnsafe(written.length);
  let size = 0;
  for (let at = 0; at < written.length; ) {
    if (written[at] !== BACKSLASH) {
      bytes[size++] = written[at++] as number;
    } else if (written[at + 1] !== byteOf("u")) {
      bytes[size++] = ESCAPED[written[at + 1] as number] as number;
      at += 2;
    } else {
      const [escapes] = CHARACTERS.exec(written.toString("latin1", at, at + 120)) as RegExpExecArray;
      size += bytes.write(JSON.parse(`"${escapes}"`), size);
      at += escapes.length;
    }
  }
  return bytes.subarray(0, size);
}

function tooLarge(limit: string): HowdahError {
  return new HowdahError("ERR_TOO_LARGE", `The JSON of a request may ${limit} at most.`);
}
