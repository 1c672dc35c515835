import fc from "fast-check";
import { expect, test } from "vitest";
import { inPieces, seeded } from "../../harness/seeded.ts";
import { ByteQueue } from "../../src/base/byte-queue.ts";
import { EventBatch } from "../../src/flume/index.ts";
import { mostThriftBytes } from "../../src/flume/thrift/call-size.ts";
import { takeFrame, takeSaslStep } from "../../src/thrift/wire/frames.ts";
import { BATCH_CALL, bytes, calls, decodeCall, encodeCall, framed } from "./samples.ts";

const event = { headers: new Map([["k", "v"]]), body: Buffer.from("hi") };
const protocols = ["compact", "binary"];

function queueOf(input) {
  const queue = new ByteQueue();
  queue.push(input);
  return queue;
}

test.each(protocols)("a %s call has the bytes that Java writes", (protocol) => {
  expect(encodeCall(protocol, EventBatch.from([event]))).toEqual(framed(calls[protocol]));
});

test.each(Object.entries(calls))("a call in %s is read, and no part of it is", (_, call) => {
  expect([...decodeCall(call)]).toEqual([event]);
  for (let length = 0; length < call.length; length++)
    expect(() => decodeCall(call.subarray(0, length))).toThrow(/Malformed Thrift/);
});

test.each(protocols)("any events come back from %s as they were, within the size foreseen", (protocol) => {
  const text = fc.string({ unit: "grapheme", maxLength: 70, size: "max" });
  const events = fc.array(
    fc.record({
      headers: fc.dictionary(text, text, { maxKeys: 3 }),
      body: fc.uint8Array({ maxLength: 200, size: "max" }),
    }),
    { maxLength: 20, size: "max" },
  );
  fc.assert(
    fc.property(events, (given) => {
      const batch = EventBatch.from(given);
      const frame = encodeCall(protocol, batch);
      expect(frame.length).toBeLessThanOrEqual(mostThriftBytes(batch));
      expect(decodeCall(frame.subarray(4)).bytes.equals(batch.bytes)).toBe(true);
    }),
    { ...seeded, numRuns: 40 },
  );
});

test("strings of the length at which Avro takes more room than Thrift are copied whole", () => {
  const headers = Array.from({ length: 1000 }, (_, at) => [String(at).padEnd(64), "v".repeat(64)]);
  const batch = EventBatch.from([{ headers: new Map(headers), body: "x".repeat(64) }]);
  expect(decodeCall(encodeCall("compact", batch).subarray(4)).bytes.equals(batch.bytes)).toBe(true);
});

test("headers that Avro holds in several blocks become one map", () => {
  const batch = EventBatch.fromBytes(bytes("02 02 'a' 02 '1' 01 08 02 'b' 02 '2' 00 00"), 1);
  expect([...decodeCall(encodeCall("binary", batch).subarray(4)).headers(0)].join()).toBe("a,1,b,2");
});

test.each([
  ["no headers", bytes(`${BATCH_CALL} 1c 28 00 00 00`), /no headers field/],
  ["no body", bytes(`${BATCH_CALL} 1c 1b 00 00 00`), /no body/],
  ["a header that is a number", bytes(`${BATCH_CALL} 1c 1b 01 85 01 'k' 02 18 00 00 00`), /not text/],
  ["a count beyond its bytes", bytes(`${BATCH_CALL} fc ffffffff07 00`), /size of 2147483647/],
  ["a negative length", bytes(`${BATCH_CALL} 1c 1b 00 18 ffffffff0f 00 00`), /size of -1/],
  ["two lists", bytes(`${BATCH_CALL} 0c 09 02 0c 00`), /twice/],
  ["bytes after it", bytes(`${BATCH_CALL} 0c 00 00`), /1 bytes follow/],
  ["deep nesting", bytes(`${BATCH_CALL} 0c ${"1c".repeat(100_000)}`), /nested more than 64/],
  [
    "too many events",
    Buffer.concat([bytes(`${BATCH_CALL} fc c1843d`), Buffer.alloc(2e6)]),
    /over 1000000 events/,
  ],
  [
    "too many headers",
    Buffer.concat([bytes(`${BATCH_CALL} 1c 1b 818004 88`), Buffer.alloc(2e5)]),
    /65536 headers/,
  ],
])("a call with %s is refused", (_, call, problem) => {
  expect(() => decodeCall(call)).toThrow(problem);
});

test("frames are found however the bytes arrive", () => {
  const [queue, messages] = [new ByteQueue(), []];
  for (const piece of inPieces(Buffer.concat(Object.values(calls).map((call) => framed(call))), [1])) {
    queue.push(piece);
    messages.push(takeFrame(queue, 1000));
  }
  expect(messages.filter(Boolean)).toEqual(Object.values(calls));
});

test.each([
  ["'POST / HTTP/1.1'", /speaks HTTP, not Thrift/],
  ["16 0301 0200 01", /speaks TLS/],
  ["01 00000006 'GSSAPI'", /uses Kerberos, and this end does not/],
  ["00000000 00000001 00000010", /Avro RPC/],
  [BATCH_CALL, /framed transport/],
  ["000003e9 82", /over the limit of 1000 bytes/],
])("a stream that starts with %s is explained at once", (start, problem) => {
  expect(() => takeFrame(queueOf(bytes(start)), 1000)).toThrow(problem);
});

test("a SASL step has a limit, and a plain frame is none", () => {
  expect(takeSaslStep(queueOf(bytes("01 00000006 'GSSAPI' 02")))).toEqual({
    status: 1,
    data: bytes("'GSSAPI'"),
  });
  expect(() => takeSaslStep(queueOf(bytes("02 00020001")))).toThrow(/over the limit of 131072/);
  expect(() => takeSaslStep(queueOf(framed(calls.compact)))).toThrow(/does not use Kerberos/);
});
