import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { deflateSync } from "node:zlib";
import avsc from "avsc";
import fc from "fast-check";
import { expect, test } from "vitest";
import { inPieces, seeded } from "../../../harness/seeded.ts";
import { codecs } from "../../../src/formats/codecs/compress.ts";
import { asText } from "../../../src/formats/containers/as-text.ts";
import { AvroContainerWriter } from "../../../src/formats/containers/avro-container-writer.ts";
import { SequenceFileWriter } from "../../../src/formats/containers/sequence-file-writer.ts";

const read = (name, bytes, sizes = [1000]) => text(asText(name, Readable.from(inPieces(bytes, sizes))));
const few = { ...seeded, numRuns: 15 };
const pieceSizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });
const batches = fc.array(fc.array(fc.string({ unit: "grapheme-ascii" }), { minLength: 1 }), { minLength: 1 });

/** The numbers to 3000 and then "end", as two streams from each format's own command-line tool. */
const fixture = (extension) =>
  readFileSync(new URL(`../../fixtures/text/numbers${extension}`, import.meta.url));

async function sequenceFile(lines, codec) {
  const writer = new SequenceFileWriter("Text", codec);
  const blocks = lines.map((batch) =>
    writer.block(batch.map((line) => ({ key: -1n, value: Buffer.from(line) }))),
  );
  return Buffer.concat([writer.header, ...(await Promise.all(blocks))]);
}

async function container(schema, codec, records, count) {
  const writer = new AvroContainerWriter(JSON.stringify(schema), codec);
  return Buffer.concat([writer.header, await writer.block(records, count)]);
}

test.each(Object.values(codecs))("streams of $className read as one, however they arrive", (codec) =>
  fc.assert(
    fc.asyncProperty(batches, pieceSizes, async (lines, sizes) => {
      const parts = lines.map((batch) => `${batch.join("\n")}\n`);
      const streams = await Promise.all(parts.map((part) => codec.compress(Buffer.from(part))));
      expect(await read(`f${codec.extension}`, Buffer.concat(streams), sizes)).toBe(parts.join(""));
    }),
    few,
  ),
);

test("a stream that swells is followed by the next", async () => {
  const streams = Buffer.concat([deflateSync("a".repeat(3_000_000)), deflateSync("b")]);
  expect((await read("f.deflate", streams, [1e6])).slice(2_999_999)).toBe("ab");
});

test.each([".bz2", ".zst", ".lz4"])("%s reads, and is an error when it is cut short", async (extension) => {
  const numbers = Array.from({ length: 3000 }, (_, index) => `${index + 1}\n`).join("");
  expect(await read(`f${extension}`, fixture(extension))).toBe(`${numbers}end\n`);
  for (const end of [500, -2]) {
    await expect(read(`f${extension}`, fixture(extension).subarray(0, end))).rejects.toThrow(
      /damaged or unfinished/,
    );
  }
});

test("bzip2 blocks are found at every bit of a byte, in streams that outgrow the window", async () => {
  const stream = readFileSync(new URL("../../fixtures/text/blocks.bz2", import.meta.url));
  const plain = Array.from({ length: 24 }, (_, index) => `${index}ab\n`.repeat(25_000)).join("");
  expect((await read("f.bz2", stream)) === plain).toBe(true);
  const wrongEnd = Buffer.from(stream);
  wrongEnd[stream.length - 2] ^= 1;
  await expect(read("f.bz2", wrongEnd)).rejects.toThrow(/checksum is wrong/);

  const emptyStreams = Buffer.from("425a683117724538509000000000".repeat(1000), "hex");
  const padding = Array(310).fill(emptyStreams);
  expect((await read("f.bz2", Buffer.concat([...padding, stream]), [99_999])) === plain).toBe(true);
});

test.each([
  ["a window of 1 GiB", "28b52ffd00a009000061", "ERR_TOO_LARGE"],
  ["one segment of 1 GiB", "28b52ffda00000004009000061", "ERR_TOO_LARGE"],
  ["a dictionary", "28b52ffd01000709000061", "ENOTSUP"],
])("Zstandard with %s is refused", async (_, hex, code) => {
  await expect(read("f.zst", Buffer.from(hex, "hex"))).rejects.toMatchObject({ code });
});

test("Zstandard's skippable frames, repeated bytes and empty blocks read", async () => {
  const frames = ["502a4d1802000000ffff", "28b52ffd0000 1a000061 08000062 010000", "28b52ffd2000010000"];
  expect(await read("f.zst", Buffer.from(frames.join("").replaceAll(" ", ""), "hex"))).toBe("aaab");
});

test.each([undefined, codecs.gzip, codecs.snappy])(
  "a SequenceFile gives a line for each record (%#)",
  (codec) =>
    fc.assert(
      fc.asyncProperty(batches, pieceSizes, async (lines, sizes) => {
        const expected = lines.flat().map((line) => `-1\t${line}\n`);
        expect(await read("f", await sequenceFile(lines, codec), sizes)).toBe(expected.join(""));
      }),
      few,
    ),
);

test.each(["null", "deflate", "snappy"])(
  "an Avro container with %s gives the JSON that avsc does",
  (codec) => {
    const schema = { type: "array", items: ["null", "long", "bytes", { type: "map", values: "double" }] };
    const type = avsc.Type.forSchema(schema, { wrapUnions: true });
    const item = fc.oneof(
      fc.constant(null),
      fc.record({ long: fc.integer({ min: -(2 ** 50), max: 2 ** 50 }) }),
      fc.record({ bytes: fc.uint8Array().map((bytes) => Buffer.from(bytes)) }),
      fc.record({ map: fc.record({ key: fc.double({ min: 1e-300, max: 1e300, noNaN: true }) }) }),
    );
    return fc.assert(
      fc.asyncProperty(fc.array(item), async (value) => {
        const json = await read("f", await container(schema, codec, type.toBuffer(value), 1));
        expect(JSON.parse(json)).toEqual(JSON.parse(type.toString(value)));
      }),
      few,
    );
  },
);

test("a changed byte gives text or an error with a code", async () => {
  const files = [
    ["f", await sequenceFile([["one", "two"], ["three"]])],
    ["f", await sequenceFile([["one", "two"]], codecs.default)],
    ["f", await container({ type: "array", items: "string" }, "null", Buffer.of(2, 2, 97, 0), 1)],
    ["f.snappy", await codecs.snappy.compress(Buffer.from("ab".repeat(50)))],
    ...[".bz2", ".zst", ".lz4"].map((extension) => [`f${extension}`, fixture(extension)]),
  ];
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...files), fc.nat(150), fc.nat(255), async ([name, file], at, byte) => {
      const changed = Buffer.from(file);
      changed[at % changed.length] = byte;
      const outcome = await read(name, changed).then(
        () => "text",
        (error) => error.code,
      );
      expect(["text", "ERR_DAMAGED", "ERR_TOO_LARGE", "ENOTSUP"]).toContain(outcome);
    }),
    seeded,
  );
});

test("what cannot be read is refused by name, after the records before it", async () => {
  const file = await sequenceFile([["one", "two"]]);
  const custom = Buffer.from(file.toString("latin1").replace("io.Text", "io.Mine"), "latin1");
  await expect(read("f", custom)).rejects.toThrow(/org.apache.hadoop.io.Mine" is not supported/);
  const endless = await container(
    { type: "array", items: "null" },
    "null",
    Buffer.of(254, 255, 255, 255, 15, 0),
    1,
  );
  await expect(read("f", endless)).rejects.toMatchObject({ code: "ERR_TOO_LARGE" });

  const cut = asText("f", Readable.from([file.subarray(0, -22)]));
  expect(String((await cut.next()).value)).toBe("-1\tone\n");
  await expect(cut.next()).rejects.toMatchObject({ code: "ERR_DAMAGED" });
});
