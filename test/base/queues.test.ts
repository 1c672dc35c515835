import { Writable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { inPieces, seeded, seededBytes } from "../../harness/seeded.ts";
import { ByteQueue } from "../../src/base/byte-queue.ts";
import { Fifo } from "../../src/base/fifo.ts";
import { CoalescingWriter } from "../../src/net/coalescing-writer.ts";

const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

test("a byte queue gives back its bytes however they are cut on the way in and out", () => {
  const bytes = seededBytes(1000);
  fc.assert(
    fc.property(sizes, sizes, (writes, reads) => {
      const queue = new ByteQueue();
      for (const piece of inPieces(bytes, writes)) queue.push(piece);
      for (const piece of inPieces(bytes, reads)) {
        if (piece.length >= 4) expect(queue.peekInt32()).toBe(piece.readInt32BE());
        expect(queue.take(piece.length).equals(piece)).toBe(true);
      }
      expect(queue.length).toBe(0);
    }),
    seeded,
  );
});

test("a fifo behaves as an array does", () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: -100, max: 100 })), (steps) => {
      const [fifo, array, taken, expected] = [new Fifo(), [], [], []];
      let next = 0;
      for (const step of steps) {
        for (let i = 0; i < step; i++) fifo.push(array[array.push(next++) - 1]);
        for (let i = 0; i > step; i--) {
          taken.push(fifo.shift());
          expected.push(array.shift());
        }
      }
      expect([taken, fifo.length]).toEqual([expected, array.length]);
    }),
    seeded,
  );
});

test("a turn's writes are joined in their order", async () => {
  const sent = [];
  const stream = new Writable({
    writev(chunks, done) {
      sent.push(chunks.map(({ chunk }) => chunk).join(""));
      done();
    },
  });
  const writer = new CoalescingWriter(stream);
  for (const turn of ["abcde", "fgh"]) {
    for (const letter of turn) writer.write(Buffer.from(letter));
    await new Promise(setImmediate);
  }
  expect(sent.splice(0)).toEqual(["abcde", "fgh"]);

  writer.writeAlone(Buffer.from("i"));
  expect(sent).toEqual(["i"]);
  writer.write(Buffer.from("j"));
  writer.writeAlone(Buffer.from("k"));
  await new Promise(setImmediate);
  expect(sent).toEqual(["i", "jk"]);
});
