import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded, seededBytes } from "../../../harness/seeded.ts";
import { createCoder } from "../../../src/formats/erasure/coder.ts";

const range = (start, end) => Array.from({ length: end - start }, (_, at) => start + at);

function encode(code, parityUnits, data) {
  const { dataUnits } = code;
  const parity = range(0, parityUnits).map(() => Buffer.alloc(data[0].length, 0xee));
  createCoder(code, range(0, dataUnits), range(dataUnits, dataUnits + parityUnits))(data, parity);
  return parity;
}

/** Long multiplication, with no table. */
function product(a, b) {
  let sum = 0;
  for (; b > 0; b >>= 1, a = (a << 1) ^ (a & 0x80 ? 0x11d : 0)) if (b & 1) sum ^= a;
  return sum;
}

test("parity has the factors of Hadoop's RS-3-2, and a short cell ends in zeros", () => {
  const data = [seededBytes(20_001, 1), seededBytes(7300, 2), Buffer.alloc(0)];
  const expected = [
    [244, 142, 1],
    [71, 167, 122],
  ].map((row) => data[0].map((_, at) => row.reduce((sum, by, j) => sum ^ product(by, data[j][at] ?? 0), 0)));
  expect(Buffer.concat(encode({ codec: "rs", dataUnits: 3 }, 2, data)).equals(Buffer.concat(expected))).toBe(
    true,
  );
});

test("XOR's parity is the plain sum", () => {
  const data = [Buffer.of(1, 2, 0xf0), Buffer.of(3, 2, 0x0f)];
  expect(encode({ codec: "xor", dataUnits: 2 }, 1, data)).toEqual([Buffer.of(2, 0, 0xff)]);
});

test.each([
  ["xor", 2, 1],
  ["rs", 3, 2],
  ["rs", 6, 3],
  ["rs", 10, 4],
  ["rs", 8, 8],
  ["rs", 15, 1],
])("%s %i + %i: the lost units follow from any of the others", (codec, dataUnits, parityUnits) => {
  const code = { codec, dataUnits };
  const all = range(0, dataUnits + parityUnits);
  const order = fc.shuffledSubarray(all, { minLength: all.length });
  const check = (indices, length) => {
    const data = range(0, dataUnits).map((seed) => seededBytes(length, seed));
    const units = [...data, ...encode(code, parityUnits, data)];
    const [kept, lost] = [indices.slice(0, dataUnits), indices.slice(dataUnits)];
    const decoded = lost.map(() => Buffer.alloc(length));
    createCoder(
      code,
      kept,
      lost,
    )(
      kept.map((index) => units[index]),
      decoded,
    );
    return lost.every((index, at) => decoded[at].equals(units[index]));
  };
  fc.assert(fc.property(order, fc.integer({ min: 1, max: 16_000 }), check), { ...seeded, numRuns: 40 });
});
