import { AvroReader } from "../../avro/wire/binary.ts";
import { isDigit } from "../../formats/spans/numbers.ts";
import { sameBytes, viewOf } from "../../formats/spans/span.ts";

/** Milliseconds from 2001 to 2286 have this many digits. */
const TIME_DIGITS = 13;
const MILLISECOND_DIGITS = 3;
const ZERO = 0x30;

/** Bytes that must be those of the model, and what may differ after them. */
interface Stretch {
  readonly start: number;
  readonly length: number;
  readonly before: "value" | "milliseconds" | "end";
}

/**
 * One event's encoded headers, as a model for those of others in its buffer. They match if they have the same names in
 * the same order, the same values under `names`, and the same second under `time`. Nothing is decoded, so a match costs
 * a fraction of a Map.
 */
export class HeaderModel {
  readonly #reader: AvroReader;
  readonly #view: DataView;
  readonly #stretches: Stretch[] = [];

  constructor(buffer: Buffer, position: number, names: readonly Uint8Array[], time: Uint8Array | undefined) {
    const reader = new AvroReader(buffer);
    let start = position;
    const leaveOpen = (from: number, before: Stretch["before"]): void => {
      this.#stretches.push({ start, length: from - start, before });
      start = reader.position;
    };
    reader.position = position;
    for (let count = reader.blockCount(2); count > 0; count = reader.blockCount(2)) {
      for (; count > 0; count--) {
        const name = reader.skipBytes();
        const nameEnd = reader.position;
        const value = reader.skipBytes();
        const is = (other: Uint8Array): boolean =>
          other.length === nameEnd - name && sameBytes(buffer, name, other, 0, other.length);
        if (names.some(is)) continue;
        if (!time || !is(time)) leaveOpen(nameEnd, "value");
        else if (isMilliseconds(buffer, value, reader.position))
          leaveOpen(reader.position - MILLISECOND_DIGITS, "milliseconds");
      }
    }
    leaveOpen(reader.position, "end");
    this.#reader = reader;
    this.#view = viewOf(buffer);
  }

  matches(position: number): boolean {
    const reader = this.#reader;
    const { buffer } = reader;
    reader.position = position;
    for (const { start, length, before } of this.#stretches) {
      if (length > reader.remaining || !sameWords(this.#view, start, reader.position, length)) return false;
      reader.position += length;
      if (before === "value") reader.skipBytes();
      else if (
        before === "milliseconds" &&
        !areDigits(buffer, reader.skip(MILLISECOND_DIGITS), reader.position)
      )
        return false;
    }
    return true;
  }
}

/** As `sameBytes`, four at a time. */
function sameWords(view: DataView, first: number, second: number, length: number): boolean {
  let at = 0;
  for (; at + 4 <= length; at += 4)
    if (view.getInt32(first + at, true) !== view.getInt32(second + at, true)) return false;
  for (; at < length; at++) if (view.getUint8(first + at) !== view.getUint8(second + at)) return false;
  return true;
}

function isMilliseconds(bytes: Uint8Array, start: number, end: number): boolean {
  return end - start === TIME_DIGITS && bytes[start] !== ZERO && areDigits(bytes, start, end);
}

function areDigits(bytes: Uint8Array, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (!isDigit(bytes[at] as number)) return false;
  return true;
}
