import { isAscii, isUtf8 } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import iconv from "iconv-lite";
import { Key, refuse } from "./keys.ts";

/** V8 looks up a Buffer's methods anew at each call, and this one is called for each line. */
const { indexOf } = Buffer.prototype as Uint8Array;
const REPLACEMENT = "\ufffd";
const NEWLINE = 0x0a;

/** Java's names for which iconv has another, in lower case and with no punctuation. */
const ALIASES: Record<string, string> = {
  latin1: "iso88591",
  l1: "iso88591",
  "88591": "iso88591",
  unicode: "utf16",
  unicodebig: "utf16",
  unicodebigunmarked: "utf16be",
  unicodelittleunmarked: "utf16le",
};

/** One of Java's charsets. In all but UTF-16 and UTF-32, the byte 0x0A is always a line feed. */
export class Charset {
  readonly name: string;
  readonly isUtf8: boolean;
  readonly newlineBytes: number;
  readonly #id: string;
  /** With no byte order mark, Java reads big-endian. */
  readonly #codec: string;
  readonly #newline: Buffer;

  constructor(name: string) {
    const plain = name.toLowerCase().replace(/^x-|[^a-z0-9]/g, "");
    this.name = name;
    this.#id = Object.hasOwn(ALIASES, plain) ? (ALIASES[plain] as string) : plain;
    this.#codec = /^utf(16|32)$/.test(this.#id) ? `${this.#id}be` : this.#id;
    this.isUtf8 = this.#id === "utf8";
    if (!this.isUtf8 && (/^(base64|hex|binary|utf7|ucs)/.test(plain) || !iconv.encodingExists(this.#codec))) {
      refuse("which is not a charset that howdah has. Use a name such as UTF-8, ISO-8859-1 or GBK");
    }
    this.#newline = this.isUtf8 ? Buffer.of(NEWLINE) : iconv.encode("\n", this.#codec);
    this.newlineBytes = this.#newline.length;
  }

  /** How many bytes of a text's start `orderedBy` needs. */
  get markBytes(): number {
    return this.#id === this.#codec ? 0 : this.#newline.length;
  }

  get isUnicode(): boolean {
    return this.#id.startsWith("utf");
  }

  equals(other: Charset): boolean {
    return this.#id === other.#id;
  }

  /** The charset of a text that starts with these bytes, and the length of its byte order mark. */
  orderedBy(start: Buffer): { charset: Charset; skip: number } {
    for (const order of this.markBytes > 0 ? ["be", "le"] : []) {
      const mark = iconv.encode("\ufeff", this.#id + order);
      if (mark.equals(start.subarray(0, mark.length))) {
        return { charset: new Charset(`${this.#id}-${order}`), skip: mark.length };
      }
    }
    return { charset: this, skip: 0 };
  }

  /** Finds a control character, such as a line feed. `from` is the start of a character. */
  indexOfControl(code: number, bytes: Buffer, from: number): number {
    const length = this.newlineBytes;
    let at = indexOf.call(bytes, code, from);
    if (length === 1) return at;
    for (; at >= 0; at = bytes.indexOf(code, at + 1)) {
      const start = at - ((at - from) % length);
      if (this.hasControlAt(code, bytes, start)) return start;
    }
    return -1;
  }

  hasControlAt(code: number, bytes: Buffer, at: number): boolean {
    if (this.newlineBytes === 1) return bytes[at] === code;
    return this.#newline.every((byte, index) => bytes[at + index] === (byte === 0 ? 0 : code));
  }

  /** The length of the longest start of a text that has at most `limit` bytes and cuts no character. */
  wholeCharacters(text: Buffer, limit: number): number {
    const unit = this.#newline.length;
    const most = limit - (limit % unit);
    for (let end = most; end > 0 && end > most - 4; end -= unit) {
      const isWhole = this.isUtf8
        ? (text[end] ?? 0) >> 6 !== 0b10
        : !this.decode(text.subarray(unit > 1 ? Math.max(end - 4, 0) : 0, end)).endsWith(REPLACEMENT);
      if (isWhole) return end;
    }
    return Math.max(most, unit);
  }

  /** For text that comes in pieces. */
  decoder(): { write(bytes: Buffer): string; end(): string | undefined } {
    return this.isUtf8 ? new StringDecoder() : iconv.getDecoder(this.#codec, { stripBOM: false });
  }

  /** What is not valid becomes U+FFFD. */
  decode(bytes: Buffer): string {
    if (this.isUtf8) return bytes.toString();
    const text = iconv.decode(bytes, this.#codec, { stripBOM: false }).replace(/\p{Cs}/gu, REPLACEMENT);
    return bytes.length % this.#newline.length === 0 || text.endsWith(REPLACEMENT)
      ? text
      : text + REPLACEMENT;
  }

  /** As Java's `new String`: in UTF-16 and UTF-32, a mark at the start gives the byte order. */
  decodeWhole(bytes: Buffer): string {
    const { charset, skip } = this.orderedBy(bytes);
    return charset.decode(bytes.subarray(skip));
  }

  /** Gives nothing if the bytes are not valid. */
  decodeStrictly(bytes: Buffer): string | undefined {
    const text = this.decode(bytes);
    const isValid =
      !text.includes(REPLACEMENT) || (/^(utf|gb18030)/.test(this.#id) && this.#write(text).equals(bytes));
    return isValid ? text : undefined;
  }

  /** As Java's `getBytes`: a character that the charset lacks becomes `?`, and UTF-16 starts with a mark. */
  encode(text: string): Buffer {
    if (this.isUtf8) return Buffer.from(text);
    if (this.#id === "utf16" && text !== "") return this.#write(`\ufeff${text}`);
    const ifKnown = (wide: string): string => (this.decodeStrictly(this.#write(wide)) === wide ? wide : "?");
    return this.#write(text.replace(/[\ufffd\u{10000}-\u{10ffff}]/gu, ifKnown));
  }

  /** Whether decoding these bytes and encoding them as `other` is sure to give them back. */
  passesTo(other: Charset, bytes: Buffer): boolean {
    if (this.isUtf8 && other.isUtf8) return isUtf8(bytes);
    if (this.#id === "iso88591" && other.#id === this.#id) return true;
    return this.newlineBytes === 1 && other.newlineBytes === 1 && isAscii(bytes);
  }

  #write(text: string): Buffer {
    return iconv.encode(text, this.#codec);
  }
}

export function charset(help: string): Key<Charset> {
  return new Key({ help, expects: "a charset", parse: (name) => new Charset(name) });
}

/** Decodes, and leaves out what is not valid. */
export function decodeIgnoring(bytes: Buffer, from: Charset): string {
  const strip = (piece: Buffer): string => from.decode(piece).replaceAll(REPLACEMENT, "");
  if (!from.isUtf8) return from.decodeStrictly(bytes) ?? strip(bytes);
  // Splitting first keeps each U+FFFD that the input really has.
  const pieces = bytes.toString("latin1").split("\xef\xbf\xbd");
  return pieces.map((piece) => strip(Buffer.from(piece, "latin1"))).join(REPLACEMENT);
}
