import fc from "fast-check";
import { expect, test } from "vitest";
import { inPieces, seeded } from "../../../harness/seeded.ts";
import { FrameDecoder } from "../../../src/avro/wire/frames.ts";

const int32 = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");

function decode(chunks) {
  const decoder = new FrameDecoder(1000);
  const frames = [];
  for (const chunk of chunks) {
    decoder.push(chunk);
    for (let frame = decoder.next(); frame; frame = decoder.next()) frames.push(frame);
  }
  return frames;
}

test("frames come out the same however buffers and reads are cut", () => {
  const frames = fc.array(fc.array(fc.uint8Array(), { minLength: 1 }));
  const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 40 }), fc.constant(1000)), { minLength: 1 });
  const check = (frames, sizes) => {
    const wire = frames.flatMap((buffers, serial) => [
      int32(serial),
      int32(buffers.length),
      ...buffers.flatMap((buffer) => [int32(buffer.length), buffer]),
    ]);
    const expected = frames.map((buffers, serial) => ({ serial, payload: Buffer.concat(buffers) }));
    expect(decode(inPieces(Buffer.concat(wire), sizes))).toEqual(expected);
  };
  fc.assert(fc.property(frames, sizes, check), seeded);
});

test.each([
  ["47455420", /HTTP/],
  ["15030300020250", /TLS/],
  ["789c6260", /deflate/],
  ["0000004086aadae2", /specification's framing/],
  ["0000000100000000", /does not speak Avro RPC/],
  ["0000000100000001000003e9", /limit of 1000 bytes/],
  ["0000000100000001ffffffff", /buffer of -1 bytes/],
])("%s is refused at once", (hex, message) => {
  expect(() => decode([Buffer.from(hex, "hex")])).toThrow(message);
});
