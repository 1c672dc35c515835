import { AvroReader } from "../../avro/wire/binary.ts";

/** Milliseconds from 2001 to 2286 have this many digits. */
const TIME_DIGITS = 13;
const MILLISECOND_DIGITS = 3;
const [ZERO, NINE] = [0x30, 0x39];

/**
 * Whether the encoded headers at two places of a buffer have the same names in the same order, and the same values
 * under `names`, and the same second under `time`. It decodes nothing, and so costs a fraction of two Maps.
 */
export function headersMatch(
  buffer: Buffer,
  first: number,
  second: number,
  names: readonly Uint8Array[],
  time: Uint8Array | undefined,
): boolean {
  const a = new AvroReader(buffer);
  const b = new AvroReader(buffer);
  a.position = first;
  b.position = second;
  for (let count = a.blockCount(2); count === b.blockCount(2); count = a.blockCount(2)) {
    if (count === 0) return true;
    for (; count > 0; count--) {
      const name = a.skipBytes();
      if (!equal(buffer, name, a.position, buffer, b.skipBytes(), b.position)) return false;
      let matters = false;
      for (const each of names) matters ||= equal(buffer, name, a.position, each, 0, each.length);
      const isTime = !matters && time !== undefined && equal(buffer, name, a.position, time, 0, time.length);
      const value = a.skipBytes();
      const other = b.skipBytes();
      const isRounded =
        isTime && isMilliseconds(buffer, value, a.position) && isMilliseconds(buffer, other, b.position);
      const ignored = isRounded ? MILLISECOND_DIGITS : 0;
      if (
        (matters || isTime) &&
        !equal(buffer, value, a.position - ignored, buffer, other, b.position - ignored)
      )
        return false;
    }
  }
  return false;
}

/** For a few bytes, this is quicker than the call into Node that `Buffer.compare` makes. */
function equal(a: Uint8Array, start: number, end: number, b: Uint8Array, from: number, to: number): boolean {
  if (end - start !== to - from) return false;
  for (let at = 0; at < end - start; at++) if (a[start + at] !== b[from + at]) return false;
  return true;
}

function isMilliseconds(bytes: Uint8Array, start: number, end: number): boolean {
  if (end - start !== TIME_DIGITS || bytes[start] === ZERO) return false;
  for (let at = start; at < end; at++)
    if ((bytes[at] as number) < ZERO || (bytes[at] as number) > NINE) return false;
  return true;
}
