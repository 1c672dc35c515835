import { expect, test } from "vitest";
import { CallSize } from "../../../src/agent/hop/call-size.ts";
import { EventBatch } from "../../../src/flume/index.ts";

/** Events that take `bytes` each when encoded, for sizes from 8 KiB to 1 MB. */
const eventsOf = (count, bytes) => EventBatch.from(Array(count).fill({ body: Buffer.alloc(bytes - 4) }));
const batch = eventsOf(400, 10_000);
const huge = eventsOf(1, 1_000_000);

test("calls start at what 25 KB a second carries in time, and grow only on a fast link", () => {
  function lengthsAt(bytesPerMs) {
    const size = new CallSize(20_000);
    return Array.from({ length: 4 }, () => {
      const call = size.firstCallOf(batch);
      size.accepted(call, call.bytes.length / bytesPerMs);
      return call.length;
    });
  }
  expect(lengthsAt(50)).toEqual([50, 50, 50, 50]);
  expect(lengthsAt(10_000)).toEqual([50, 100, 200, 400]);
});

test("calls that time out together halve the next one once", () => {
  const size = new CallSize(20_000);
  const call = size.firstCallOf(batch);
  for (let count = 0; count < 6; count++) size.timedOut(call);
  expect(size.firstCallOf(batch).length).toBe(25);
});

test("a huge event gets more time, except on a link that has looked fast and not let one down", () => {
  const size = new CallSize(20_000);
  expect(size.extraTimeFor(huge)).toBe(20_000);
  size.accepted(eventsOf(2, 10_000), 5);
  expect(size.extraTimeFor(huge)).toBe(0);
  size.timedOut(huge);
  size.accepted(eventsOf(2, 10_000), 5);
  expect(size.extraTimeFor(huge)).toBe(60_000);
});

test("a refused call is halved, but not below one that has worked", () => {
  const size = new CallSize(1e6);
  size.accepted(batch.slice(0, 300), 1);
  size.refused(batch.slice(0, 300));
  expect(size.firstCallOf(batch).length).toBe(400);
  size.refused(batch);
  expect(size.firstCallOf(batch).length).toBe(300);
});
