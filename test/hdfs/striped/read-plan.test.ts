import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded, seededBytes } from "../../../harness/seeded.ts";
import { createCoder } from "../../../src/formats/erasure/coder.ts";
import { internalLength } from "../../../src/hdfs/striped/layout.ts";
import { planStripe, wantedSpans } from "../../../src/hdfs/striped/read-plan.ts";

const policy = { name: "RS-3-2-8", id: 64, codec: "rs", dataUnits: 3, parityUnits: 2, cellSize: 8 };

/** Deals the bytes out one by one, and adds the parity. */
function internalBlocksOf(bytes) {
  const dealt = [[], [], []];
  for (const [at, byte] of bytes.entries()) dealt[Math.floor(at / 8) % 3].push(byte);
  const data = dealt.map((block) => Buffer.from(block));
  const parity = [Buffer.alloc(data[0].length), Buffer.alloc(data[0].length)];
  createCoder(policy, [0, 1, 2], [3, 4])(data, parity);
  return [...data, ...parity];
}

test("any range follows from what its plans fetch, with any two blocks lost", () => {
  const offsets = fc.array(fc.nat(80), { minLength: 3, maxLength: 3 });
  const check = (numbers, gone) => {
    const [start, end, length] = numbers.sort((a, b) => a - b);
    const bytes = seededBytes(length);
    const blocks = internalBlocksOf(bytes);
    expect(blocks.map((_, index) => internalLength(policy, length, index))).toEqual(
      blocks.map((b) => b.length),
    );
    let read = Buffer.alloc(0);
    while (start + read.length < end) {
      const wanted = wantedSpans(policy, start + read.length, end);
      const { fetched, sources, lost } = planStripe(policy, length, wanted, (index) => !gone.includes(index));
      const known = blocks.map(() => Buffer.alloc(length + 8, 0xee));
      for (const span of fetched) {
        expect(gone).not.toContain(span.index);
        expect(span.end).toBeLessThanOrEqual(blocks[span.index].length);
        blocks[span.index].copy(known[span.index], span.start, span.start, span.end);
      }
      const bytesOf = (span) => known[span.index].subarray(span.start, span.end);
      const indices = (spans) => spans.map(({ index }) => index);
      if (lost.length > 0)
        createCoder(policy, indices(sources), indices(lost))(sources.map(bytesOf), lost.map(bytesOf));
      read = Buffer.concat([read, ...wanted.map(bytesOf)]);
    }
    expect(read).toEqual(bytes.subarray(start, end));
  };
  fc.assert(fc.property(offsets, fc.subarray([0, 1, 2, 3, 4], { maxLength: 2 }), check), seeded);
});

test("one more loss has no plan, unless a lost block is known to be zeros there", () => {
  const wanted = wantedSpans(policy, 0, 4);
  const canRead = (index) => index >= 3;
  expect(planStripe(policy, 24, wanted, canRead)).toBeUndefined();
  expect(planStripe(policy, 16, wanted, canRead).fetched.map(({ index }) => index)).toEqual([3, 4]);
});

test("a code that is not known is never decoded", () => {
  const legacy = { ...policy, codec: "rs-legacy" };
  const wanted = wantedSpans(legacy, 0, 24);
  expect(planStripe(legacy, 24, wanted, (index) => index < 3).lost).toEqual([]);
  expect(planStripe(legacy, 24, wanted, (index) => index > 0)).toBeUndefined();
});
