import { isUtf8 } from "node:buffer";

/** Up to this length, a loop is quicker than making a view and calling into Node. */
export const SHORT_SPAN = 48;
/** The same for `isUtf8`, whose call costs more than a copy's. */
const SHORT_UTF8_CHECK = 128;

/** Part of a buffer. One is set again and again, where a string or a view for each value would cost too much. */
export class ByteSpan {
  bytes: Buffer = Buffer.alloc(0);
  start = 0;
  end = 0;

  static of(text: string): ByteSpan {
    const bytes = Buffer.from(text);
    return new ByteSpan().set(bytes, 0, bytes.length);
  }

  get length(): number {
    return this.end - this.start;
  }

  set(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
    return this;
  }

  isUtf8(): boolean {
    const { bytes, start, end } = this;
    if (end - start <= SHORT_UTF8_CHECK) {
      let bits = 0;
      for (let at = start; at < end; at++) bits |= bytes[at] as number;
      if (bits < 0x80) return true;
    }
    return isUtf8(new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start));
  }

  /** Itself if it is UTF-8, and else a copy with U+FFFD in place of the bytes that are not. */
  asUtf8(): ByteSpan {
    return this.isUtf8() ? this : ByteSpan.of(this.toString());
  }

  toString(): string {
    return this.bytes.toString("utf8", this.start, this.end);
  }
}

/** Whether `length` bytes are the same at two places. */
export function sameBytes(
  a: Uint8Array,
  start: number,
  b: Uint8Array,
  from: number,
  length: number,
): boolean {
  for (let at = 0; at < length; at++) if (a[start + at] !== b[from + at]) return false;
  return true;
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
