import { PassThrough, Writable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createAPI, Writer } from "#kafka-library";
import { seeded } from "../../../harness/seeded.ts";
import { CallStream } from "../../../src/agent/kafka/call-stream.ts";
import { produceApi } from "../../../src/agent/kafka/data-calls.ts";

const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
const echo = (hasTags: boolean) =>
  createAPI(
    7,
    3,
    (text) => Writer.create().appendString(text, false),
    (_id, _key, _version, reader) => reader.readString(false),
    hasTags,
    hasTags,
  );

function answer(id: number, text: string, hasTags = false) {
  const writer = Writer.create().appendInt32(id);
  return (hasTags ? writer.appendInt8(0) : writer).appendString(text, false).prependLength().buffer;
}

test("calls have Kafka's headers", () => {
  const socket = new PassThrough();
  const calls = new CallStream("me", socket);
  for (const hasTags of [false, true]) calls.call(echo(hasTags), ["a"]);
  expect(socket.read()).toEqual(
    hex("0000000f 0007 0003 00000001 00026d65 000161  00000010 0007 0003 00000002 00026d65 00 000161"),
  );
});

test("each call gets its answer, however the bytes are cut", async () => {
  const items = fc.array(fc.tuple(fc.string(), fc.boolean()));
  const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(items, sizes, async (all, cuts) => {
      const calls = new CallStream("me", new PassThrough());
      const answers = all.map(([text, hasTags]) => calls.call(echo(hasTags), [text]));
      const bytes = Buffer.concat(all.map(([text, hasTags], at) => answer(at + 1, text, hasTags)));
      for (let at = 0, turn = 0; at < bytes.length; turn++) {
        const read = bytes.subarray(at, at + cuts[turn % cuts.length]);
        calls.receive(read);
        at += read.fill(0xff).length;
      }
      expect(await Promise.all(answers)).toEqual(all.map(([text]) => text));
    }),
    seeded,
  );
});

test.each([
  [[answer(2, "")], /another call/],
  [[answer(1, ""), answer(2, "")], /no call/],
  [[answer(1, ""), hex("10000001")], /over 256 MiB/],
])("bytes that are not the next answer are refused: %#", (parts, problem) => {
  const calls = new CallStream("me", new PassThrough());
  calls.call(echo(false), [""]);
  expect(() => calls.receive(Buffer.concat(parts))).toThrow(problem);
});

test("a call with acks = 0 ends only once the socket is done with its bytes", async () => {
  const writes = [];
  const calls = new CallStream("me", new Writable({ writev: (_, done) => writes.push(done) }));
  const outcomes = [];
  for (let count = 0; count < 2; count++)
    calls.call(produceApi, [{ acks: 0, timeoutMs: 1 }, []]).then(
      () => outcomes.push("sent"),
      (error) => outcomes.push(error),
    );
  await new Promise(setImmediate);
  expect(outcomes).toEqual([]);
  writes[0]();
  await new Promise(setImmediate);
  calls.fail("lost");
  await new Promise(setImmediate);
  expect(outcomes).toEqual(["sent", "lost"]);
});
