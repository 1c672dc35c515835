/**
 * Unescapes JSON strings that lie in a buffer, which must not change. The first escape makes a copy of the
 * buffer, and each string is unescaped at its own offset in that. So all texts are in one buffer and in order,
 * and can go into a batch together.
 */
import { BACKSLASH, codeAt, plainBytesOf, QUOTE, U, UNESCAPED } from "../../formats/json/escapes.ts";
import { viewOf } from "../../formats/spans/span.ts";

const NO_BYTES: Buffer = Buffer.alloc(0);
/** A larger copy is not kept for the next input. */
const KEPT_BYTES = 1024 * 1024;

export class JsonStrings {
  input = NO_BYTES;
  /** The input, or its copy once there is one. */
  texts = NO_BYTES;
  /** Where the text that was last unescaped ends. */
  textEnd = 0;
  #copy = NO_BYTES;
  #inputView = viewOf(NO_BYTES);
  #copyView = viewOf(NO_BYTES);
  /** It is kept so that strings with no backslash do not search the same bytes again. */
  #backslash = -1;

  open(input: Buffer): void {
    this.input = input;
    this.texts = input;
    this.#inputView = viewOf(input);
    this.#backslash = -1;
    if (this.#copy.length > KEPT_BYTES) this.#useCopy(NO_BYTES);
  }

  /** The first backslash from `start` on, or the end of the input. Each call's `start` is greater than the last's. */
  nextEscape(start: number): number {
    if (this.#backslash < start) {
      const at = this.input.indexOf(BACKSLASH, start);
      this.#backslash = at < 0 ? this.input.length : at;
    }
    return this.#backslash;
  }

  /** Gives the offset of the quote that ends the string. -1 if that is not before `to`, or an escape is not of ASCII. */
  unescape(from: number, to: number): number {
    const { input } = this;
    if (this.texts === input) this.#makeCopy();
    const { texts } = this;
    const source = this.#inputView;
    const target = this.#copyView;
    let end = from;
    for (let at = from; at + 4 <= to; ) {
      const word = source.getInt32(at, true);
      target.setInt32(end, word, true);
      const plain = plainBytesOf(word);
      at += plain;
      end += plain;
      if (plain === 4) continue;
      if (input[at] === QUOTE) {
        this.textEnd = end;
        return at;
      }
      const letter = input[at + 1] ?? 0;
      const byte = letter === U ? codeAt(input, at + 2) : (UNESCAPED[letter] as number);
      if (byte <= 0 || byte > 0x7f) return -1;
      texts[end++] = byte;
      at += letter === U ? 6 : 2;
    }
    return -1;
  }

  #makeCopy(): void {
    if (this.#copy.length < this.input.length) this.#useCopy(Buffer.allocUnsafe(this.input.length));
    this.input.copy(this.#copy);
    this.texts = this.#copy;
  }

  #useCopy(copy: Buffer): void {
    this.#copy = copy;
    this.#copyView = viewOf(copy);
  }
}
