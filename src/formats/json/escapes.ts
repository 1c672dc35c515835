/** JSON's string escapes, both ways, on UTF-8 bytes. */
import type { ByteBuilder } from "../spans/builder.ts";
import type { ByteSpan } from "../spans/span.ts";

export const QUOTE = 0x22;
export const BACKSLASH = 0x5c;
export const U = 0x75;

/** The byte that each letter after a backslash stands for, or 0. */
export const UNESCAPED: Uint8Array = new Uint8Array(256);
for (const letter of '"\\/bfnrt') UNESCAPED[letter.charCodeAt(0)] = JSON.parse(`"\\${letter}"`).charCodeAt(0);

/** The letter after the backslash for each byte that needs an escape, or 0. */
const ESCAPE_LETTERS = Uint8Array.from({ length: 256 }, (_, byte) => {
  const quoted = JSON.stringify(String.fromCharCode(byte));
  return quoted.length > 3 ? quoted.charCodeAt(2) : 0;
});
const LONGEST_ESCAPE = 6;
/** Room is made for this many bytes at a time, as if all needed the longest escape. */
const PIECE_BYTES = 4096;

const HEX_DIGITS = Int8Array.from({ length: 256 }, (_, byte) => {
  const value = Number.parseInt(String.fromCharCode(byte), 16);
  return Number.isNaN(value) ? -1 : value;
});

/** What four hex digits stand for. It is negative if they are not that. */
export function codeAt(bytes: Uint8Array, start: number): number {
  let code = 0;
  for (let at = start; at < start + 4; at++) code = (code << 4) | (HEX_DIGITS[bytes[at] ?? 0] as number);
  return code;
}

/** The length of the escape whose backslash is at `at`, or 0 if it is not valid. */
export function escapeLength(bytes: Uint8Array, at: number): number {
  const letter = bytes[at + 1] ?? 0;
  if (letter === U) return codeAt(bytes, at + 2) < 0 ? 0 : LONGEST_ESCAPE;
  return UNESCAPED[letter] === 0 ? 0 : 2;
}

/** Adds what is between a string's quotes, whose escapes must be valid. Half a surrogate pair gives bytes that are not UTF-8. */
export function appendUnescaped(out: ByteBuilder, bytes: Uint8Array, start: number, end: number): void {
  out.reserve(end - start);
  const target = out.bytes;
  let length = out.length;
  for (let at = start; at < end; ) {
    if (bytes[at] !== BACKSLASH) {
      target[length++] = bytes[at++] as number;
    } else if (bytes[at + 1] !== U) {
      target[length++] = UNESCAPED[bytes[at + 1] as number] as number;
      at += 2;
    } else {
      let code = codeAt(bytes, at + 2);
      at += 6;
      const low = at < end && bytes[at] === BACKSLASH && bytes[at + 1] === U ? codeAt(bytes, at + 2) : 0;
      if (code >> 10 === 0xd800 >> 10 && low >> 10 === 0xdc00 >> 10) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
        at += 6;
      }
      length = writeUtf8(target, length, code);
    }
  }
  out.length = length;
}

function writeUtf8(target: Uint8Array, start: number, code: number): number {
  const more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  target[start] = more === 0 ? code : (0xff80 >> more) | (code >> (6 * more));
  for (let index = 1; index <= more; index++)
    target[start + index] = 0x80 | ((code >> (6 * (more - index))) & 0x3f);
  return start + more + 1;
}

/** Adds UTF-8 text as a JSON string, with its quotes. */
export function appendQuoted(out: ByteBuilder, { bytes, start, end }: ByteSpan): void {
  out.byte(QUOTE);
  for (let from = start; from < end; from += PIECE_BYTES) {
    const to = Math.min(from + PIECE_BYTES, end);
    out.reserve(LONGEST_ESCAPE * (to - from));
    const target = out.bytes;
    let length = out.length;
    for (let at = from; at < to; at++) {
      const byte = bytes[at] as number;
      const letter = ESCAPE_LETTERS[byte] as number;
      if (letter === 0) {
        target[length++] = byte;
        continue;
      }
      target[length++] = BACKSLASH;
      target[length++] = letter;
      if (letter === U) length += target.write(byte.toString(16).padStart(4, "0"), length);
    }
    out.length = length;
  }
  out.byte(QUOTE);
}

/** How many of a little-endian word's four bytes come before its first quote or backslash. */
export function plainBytesOf(word: number): number {
  const stops = zeroBytes(word ^ 0x22222222) | zeroBytes(word ^ 0x5c5c5c5c);
  return stops === 0 ? 4 : (31 - Math.clz32(stops & -stops)) >> 3;
}

/** Has the top bit set in the lowest byte of `word` that is zero, and in none below it. */
function zeroBytes(word: number): number {
  return (word - 0x01010101) & ~word & 0x80808080;
}
