import { AvroReader } from "../../avro/wire/binary.ts";

/**
 * Whether the encoded headers at two places of a buffer have the same names in the same order, and the same values
 * under `names`. It decodes nothing, and so costs a fraction of two Maps.
 */
export function headersMatch(
  buffer: Buffer,
  first: number,
  second: number,
  names: readonly Uint8Array[],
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
      const value = a.skipBytes();
      const other = b.skipBytes();
      if (matters && !equal(buffer, value, a.position, buffer, other, b.position)) return false;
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
