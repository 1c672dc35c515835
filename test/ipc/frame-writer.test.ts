import { Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { FrameWriter } from "../../src/ipc/frame-writer.ts";
import { encodeFrame, responseFrame } from "../../src/ipc/wire.ts";

/** Like a socket, it looks at a chunk only when it sends it, which may be long after the write. */
function peer() {
  const sent = [];
  const state = { isFull: false, drain() {} };
  const socket = new Writable({
    write(chunk, _, done) {
      state.drain = () => {
        state.drain = () => {};
        sent.push(Buffer.from(chunk));
        done();
      };
      if (!state.isFull) state.drain();
    },
  });
  return { sent, state, writer: new FrameWriter(socket), expected: [] };
}

const frame = (callId, length) => responseFrame({ callId, status: "SUCCESS" }, Buffer.alloc(length, callId));

test("the frames of a turn go out sixteen to a write", async () => {
  const { sent, writer } = peer();
  for (let id = 0; id < 20; id++) writer.write(frame(id, 10));
  await setImmediate();
  expect(sent.map(({ length }) => length / encodeFrame(frame(0, 10)).length)).toEqual([16, 4]);
});

test("a frame that cannot be encoded does not spoil the others", () => {
  const { sent, writer } = peer();
  writer.write(frame(1, 10));
  expect(() => writer.write(responseFrame({ callId: 2, status: "SUCCESS" }, undefined))).toThrow(TypeError);
  writer.writeNow(frame(3, 10));
  expect(sent).toEqual([Buffer.concat([frame(1, 10), frame(3, 10)].map(encodeFrame))]);
});

test("connections share buffers, and none is written over while it waits to be sent", async () => {
  const step = fc.record({
    to: fc.nat(2),
    length: fc.constantFrom(0, 30, 5000, 70_000),
    isNow: fc.boolean(),
    isFull: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 40, size: "max" }), async (steps) => {
      const peers = [peer(), peer(), peer()];
      for (const [id, { to, length, isNow, isFull }] of steps.entries()) {
        const { state, writer, expected } = peers[to];
        state.isFull = isFull;
        if (!isFull) state.drain();
        writer[isNow ? "writeNow" : "write"](frame(id, length));
        expected.push(encodeFrame(frame(id, length)));
      }
      await setImmediate();
      for (const { state, sent, expected } of peers) {
        state.isFull = false;
        state.drain();
        expect(Buffer.concat(sent).equals(Buffer.concat(expected))).toBe(true);
      }
    }),
    { numRuns: 30 },
  );
});
