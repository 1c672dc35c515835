import { type ByteSpan, SHORT_SPAN, viewOf } from "./span.ts";

/** V8 looks up a Buffer's methods anew at each call. */
const { copyWithin } = Uint8Array.prototype;

const FIRST_BYTES = 1024;
/** Space that one large value needed is not kept for the small ones after it. */
const KEPT_BYTES = 8 * 1024 * 1024;

/** Working space that grows as bytes are added. Numbers are little-endian. */
export class ByteBuilder {
  bytes: Buffer = Buffer.allocUnsafeSlow(FIRST_BYTES);
  view: DataView = viewOf(this.bytes);
  length = 0;

  /** Makes room for `count` more bytes, which may replace `bytes` and `view`. */
  reserve(count: number): void {
    if (this.length + count > this.bytes.length)
      this.#resize(Math.max(this.length + count, 2 * this.bytes.length));
  }

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  int32(value: number): void {
    this.reserve(4);
    this.view.setInt32(this.length, value, true);
    this.length += 4;
  }

  /** A number must be a safe integer. */
  int64(value: number | bigint): void {
    this.reserve(8);
    if (typeof value === "bigint") {
      this.view.setBigInt64(this.length, value, true);
    } else {
      this.view.setUint32(this.length, value >>> 0, true);
      this.view.setInt32(this.length + 4, Math.floor(value / 2 ** 32), true);
    }
    this.length += 8;
  }

  float32(value: number): void {
    this.reserve(4);
    this.view.setFloat32(this.length, value, true);
    this.length += 4;
  }

  float64(value: number): void {
    this.reserve(8);
    this.view.setFloat64(this.length, value, true);
    this.length += 8;
  }

  copy(source: Uint8Array, start = 0, end: number = source.length): void {
    this.reserve(end - start);
    const { bytes, length } = this;
    if (end - start > SHORT_SPAN)
      bytes.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), length);
    else for (let at = start; at < end; at++) bytes[length + at - start] = source[at] as number;
    this.length += end - start;
  }

  /** Adds a part of its own content again. */
  repeat(start: number, end: number): void {
    this.reserve(end - start);
    copyWithin.call(this.bytes, this.length, start, end);
    this.length += end - start;
  }

  span({ bytes, start, end }: ByteSpan): void {
    this.copy(bytes, start, end);
  }

  /** What has been added. It is good until more is added after a `clear`. */
  content(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** Gives a copy of what has been added from `start` on, and starts again. */
  take(start = 0): Buffer {
    const content = Buffer.from(this.bytes.subarray(start, this.length));
    this.clear();
    return content;
  }

  clear(): void {
    this.length = 0;
    if (this.bytes.length > KEPT_BYTES) this.#resize(FIRST_BYTES);
  }

  #resize(size: number): void {
    const bytes = Buffer.allocUnsafeSlow(size);
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
    this.view = viewOf(bytes);
  }
}
