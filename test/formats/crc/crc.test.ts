import { crc32 } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { combineChunkCrcs } from "../../../src/formats/crc/combine.ts";
import { computeChunkCrcs, crc, crc32c, findCorruptChunk } from "../../../src/formats/crc/crc.ts";
import { findCorruption } from "../../../src/hdfs/transfer/checksum.ts";

function bitwiseCrc32c(bytes) {
  let value = -1;
  for (const byte of bytes) {
    value ^= byte;
    for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0x82f63b78 : 0);
  }
  return ~value >>> 0;
}

const large = Buffer.alloc(700_001).map((_, index) => Math.imul(index, 2_654_435_761) >>> 24);

test("gives the standard check values", () => {
  expect(crc32c(Buffer.from("123456789"))).toBe(0xe3069283);
  expect(crc("crc32", Buffer.from("123456789"))).toBe(0xcbf43926);
  expect(crc32c(Buffer.alloc(0))).toBe(0);
});

test("agrees with the plain algorithms, whole and continued", () => {
  const property = fc.property(fc.uint8Array({ maxLength: 300, size: "max" }), fc.nat(300), (bytes, cut) => {
    expect(crc("crc32", bytes)).toBe(crc32(bytes));
    expect(crc32c(bytes.subarray(cut), crc32c(bytes.subarray(0, cut)))).toBe(bitwiseCrc32c(bytes));
  });
  fc.assert(property, { seed: 1 });
  expect(crc32c(large)).toBe(bitwiseCrc32c(large));
});

test.each([7, 512, 300_000])("sums chunks of %i bytes, and finds the one that is damaged", (size) => {
  const expected = Buffer.alloc(Math.ceil(large.length / size) * 4);
  for (let at = 0; at < large.length; at += size) {
    expected.writeUInt32BE(crc32(large.subarray(at, at + size)), (at / size) * 4);
  }
  const sums = Buffer.alloc(expected.length);
  computeChunkCrcs("crc32", large, size, sums);
  expect(sums.equals(expected)).toBe(true);
  expect(findCorruptChunk("crc32", large, size, sums)).toBe(-1);
  for (const at of [0, 400_000, large.length - 1]) {
    const damaged = Buffer.from(large);
    damaged[at] ^= 1;
    expect(findCorruptChunk("crc32", damaged, size, sums)).toBe(Math.floor(at / size));
  }
});

test("CRC-32C of chunks agrees with the plain algorithm, whether or not their size lets them be folded", () => {
  const sizes = fc.constantFrom(8, 32, 40, 44, 48, 64, 72, 512);
  const property = fc.property(fc.uint8Array({ maxLength: 2600, size: "max" }), sizes, (bytes, size) => {
    const expected = Buffer.alloc(Math.ceil(bytes.length / size) * 4);
    for (let at = 0; at < bytes.length; at += size) {
      expected.writeUInt32BE(bitwiseCrc32c(bytes.subarray(at, at + size)), (at / size) * 4);
    }
    const sums = Buffer.alloc(expected.length);
    computeChunkCrcs("crc32c", bytes, size, sums);
    expect(sums).toEqual(expected);
  });
  fc.assert(property, { seed: 1 });
});

test("a long CRC, which is folded, agrees with the plain algorithms at any length and from any earlier value", () => {
  const property = fc.property(fc.integer({ min: 6600, max: 9000 }), fc.nat(50), (length, cut) => {
    const whole = large.subarray(0, cut + length);
    const [head, rest] = [whole.subarray(0, cut), whole.subarray(cut)];
    expect(crc("crc32", rest, crc32(head))).toBe(crc32(whole));
    expect(crc32c(rest, crc32c(head))).toBe(bitwiseCrc32c(whole));
  });
  fc.assert(property, { seed: 1 });
});

test("checking a packet by one CRC finds what checking each chunk finds", () => {
  const packets = fc.record({
    kind: fc.constantFrom("crc32", "crc32c"),
    size: fc.constantFrom(3, 100, 512, 65_536),
    length: fc.integer({ min: 30_000, max: 70_000 }),
  });
  const property = fc.property(packets, fc.nat(), ({ kind, size, length }, bit) => {
    const checksum = { type: `CHECKSUM_${kind.toUpperCase()}`, bytesPerChecksum: size };
    const [data, sums] = [Buffer.from(large.subarray(0, length)), Buffer.alloc(Math.ceil(length / size) * 4)];
    computeChunkCrcs(kind, data, size, sums);
    expect(combineChunkCrcs(kind, sums, size, length)).toBe(crc(kind, data));
    expect(findCorruption(checksum, data, sums)).toBe(-1);
    expect(findCorruption(checksum, data, sums.subarray(0, -4))).toBe((sums.length / 4 - 1) * size);
    for (const damaged of [data, sums]) {
      const at = (bit >> 3) % damaged.length;
      damaged[at] ^= 1 << (bit & 7);
      expect(findCorruption(checksum, data, sums)).toBe(
        Math.floor(at / (damaged === data ? size : 4)) * size,
      );
      damaged[at] ^= 1 << (bit & 7);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
