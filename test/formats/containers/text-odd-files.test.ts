import { Readable } from "node:stream";
import { constants, deflateRawSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { inPieces, seeded } from "../../../harness/seeded.ts";
import { codecs, rawSnappy } from "../../../src/formats/codecs/compress.ts";
import { rawSnappy as expandSnappy } from "../../../src/formats/codecs/decompress.ts";
import { asText } from "../../../src/formats/containers/as-text.ts";
import { fingerprintOf, parseAvroSchema } from "../../../src/formats/containers/avro-schema.ts";
import { expand } from "../../../src/formats/input.ts";
import { avroFile, ODD_SCHEMAS, oddFiles, zigzag } from "../../support/avro-files.ts";

/** What is printed, and the error that ends it. */
async function read(name, bytes, sizes = [1 << 20]) {
  const printed = [];
  try {
    for await (const chunk of asText(name, Readable.from(inPieces(bytes, sizes)))) printed.push(chunk);
    return { text: String(Buffer.concat(printed)) };
  } catch ({ code, message }) {
    return { text: String(Buffer.concat(printed)), code, message };
  }
}
const hex = (digits) => Buffer.from(digits, "hex");

describe("Avro containers", () => {
  test.each(Object.entries(ODD_SCHEMAS))("read with a schema that has odd %s", async (name, [, , json]) => {
    expect(await read("f", oddFiles()[`${name}.avro`])).toEqual({ text: `${json}\n` });
  });

  test("give an error type the hash of a record", () => {
    const hashOf = (type) => fingerprintOf(parseAvroSchema(`{"type":"${type}","name":"E","fields":[]}`));
    expect(hashOf("error")).toBe(hashOf("record"));
    expect(fingerprintOf(parseAvroSchema('{"type":"int"} trailing'))).toBe("8f5c393f1ad57572");
  });

  test("read with xz, and with deflate that has no end or has bytes after it", async () => {
    const xz = hex(
      "fd377a585a000004e6d6b4460200210116000000742fe5a301000102780000008129630f38f179fe00011a02dc2ea57e1fb6f37d010000000004595a",
    );
    const unended = deflateRawSync("\x02x", { finishFlush: constants.Z_SYNC_FLUSH });
    const padded = Buffer.concat([deflateRawSync("\x02x"), hex("010203")]);
    expect((await read("f", avroFile('"string"', xz.subarray(0, 30), { codec: "xz" }))).code).toBe(
      "ERR_DAMAGED",
    );
    for (const [codec, block] of [
      ["xz", xz],
      ["deflate", unended],
      ["deflate", padded],
    ]) {
      expect(await read("f", avroFile('"string"', block, { codec }))).toEqual({ text: '"x"\n' });
    }
  });

  test("read runs in bzip2, and refuse a bzip2 or xz block that is too long before it is written out", async () => {
    const readBlock = (codec, block) => read("f", avroFile('"string"', block, { codec }));
    const runs = hex(
      "425a6839314159265359c373dcf5000001e3004000000840003c002000223466908601963402b53f177245385090c373dcf5",
    );
    expect(await readBlock("bzip2", runs)).toEqual({ text: `"aaaabcccc${"d".repeat(31)}"\n` });
    // 45,000,000 zeros with wrong checksums, and two bytes with an index that claims 2 ** 28 + 1.
    const zeros = hex(
      "425a6839314159265359000000000158ab4020c00010000008200030cc0529a65248526c5492149e2ee48a70a12000000000",
    );
    const claim = hex(
      "fd377a585a000004e6d6b4460200210116000000742fe5a301000102780000008129630f38f179fe00011a8180808001dc2ea57e1fb6f37d020000000004595a",
    );
    expect((await readBlock("bzip2", Buffer.concat(Array(6).fill(zeros)))).code).toBe("ERR_TOO_LARGE");
    expect((await readBlock("xz", claim)).code).toBe("ERR_TOO_LARGE");
  });

  const nulls = Buffer.concat([zigzag(3_000_000), zigzag(0)]);
  const longName = { type: "record", name: "R", fields: [{ name: "n".repeat(1 << 20), type: "null" }] };
  const list = '{"type":"record","name":"L","fields":[{"name":"next","type":"L"}]}';
  test.each([
    ["4 MiB", () => avroFile(" ".repeat((4 << 20) + 1), hex("")).subarray(0, 100)],
    ["200,000 objects", () => avroFile(`[${"{},".repeat(200_000)}`, hex(""))],
    ["a schema over the limit of 1,000 levels", () => avroFile("[".repeat(1001), hex(""))],
    ["a record over the limit of 1,000 levels", () => avroFile(list, hex(""))],
    [
      "64 values for each byte",
      () => avroFile('{"type":"array","items":"null"}', Buffer.concat([nulls, nulls]), { count: 2 }),
    ],
    ["64 MiB of names", () => avroFile(JSON.stringify({ type: "array", items: longName }), nulls)],
  ])("are refused at %s", async (limit, file) => {
    expect(await read("f", file())).toMatchObject({
      code: "ERR_TOO_LARGE",
      message: expect.stringContaining(limit),
    });
  });
});

test("a block that swells is measured first, and kept only if it is within the limit", async () => {
  const chunk = Buffer.alloc(1 << 20, 1);
  const swelling = (megabytes) =>
    async function* () {
      for (let count = 0; count < megabytes; count++) yield chunk;
    };
  expect((await expand(chunk, swelling(17))).equals(Buffer.alloc(17 << 20, 1))).toBe(true);
  await expect(expand(chunk, swelling(257))).rejects.toMatchObject({ code: "ERR_TOO_LARGE" });
});

describe("gzip", () => {
  const text = Array.from({ length: 20_000 }, (_, index) => `line ${index}\n`).join("");
  const packed = gzipSync(text);

  test("gives every good line, whatever follows it", () =>
    fc.assert(
      fc.asyncProperty(
        fc.uint8Array({ maxLength: 20 }),
        fc.nat(3),
        fc.integer({ min: 5000, max: 99_999 }),
        async (stray, zeros, size) => {
          const outcome = await read("f", Buffer.concat([packed, Buffer.alloc(zeros), packed, stray]), [
            size,
          ]);
          expect([outcome.text === text + text, outcome.code]).toEqual([
            true,
            stray.some(Boolean) ? "ERR_STRAY_BYTES" : undefined,
          ]);
        },
      ),
      { ...seeded, numRuns: 15 },
    ));

  test("gives what it has when it is cut short or its checksum is wrong, and then an error", async () => {
    for (const file of [packed.subarray(0, -9), Buffer.concat([packed.subarray(0, -8), Buffer.alloc(8)])]) {
      const outcome = await read("f", file);
      expect([outcome.text.startsWith(text.slice(0, -20)), outcome.code]).toEqual([true, "ERR_DAMAGED"]);
    }
  });

  test("may have every optional field in its header", async () => {
    const header = hex("1f8b081e000000000003" + "0200abcd" + "6100" + "6200" + "ffff");
    expect(await read("f", Buffer.concat([header, gzipSync("a").subarray(10)]), [1])).toEqual({ text: "a" });
  });
});

test("Zstandard with a wrong checksum is an error", async () => {
  const frame = hex("28b52ffd045831000068656c6c6f0a5388bd91");
  expect(await read("f.zst", frame)).toEqual({ text: "hello\n" });
  frame[frame.indexOf("h")] ^= 1;
  expect(await read("f.zst", frame)).toMatchObject({
    text: "",
    message: expect.stringMatching(/checksum is wrong/),
  });
});

test("another tool's format under Hadoop's extension is named", async () => {
  const lz4 = hex("04224d186440a70600008068656c6c6f0a00000000f95b6b94");
  expect((await read("f.lz4", lz4)).message).toMatch(/is an LZ4 frame/);
  expect((await read("f.snappy", hex("ff060000734e61507059"))).message).toMatch(/is a framed Snappy stream/);
  for (const length of [1, 6, 15, 16, 17, 127, 128, 5000, 300_000]) {
    const text = "some log line\n".repeat(length).slice(0, length);
    expect((await read("f.snappy", await rawSnappy(Buffer.from(text)))).message).toMatch(/is raw Snappy/);
    expect(await read("f.snappy", await codecs.snappy.compress(Buffer.from(text)))).toEqual({ text });
  }
});

test("a Snappy or LZ4 piece that is longer than its block is refused", async () => {
  const claims4GiB = hex("ffffffff0f0061");
  await expect(expandSnappy(claims4GiB)).rejects.toThrow(/claims a length of 4294967295/);
  expect(await read("f.lz4", hex("000000030000000430616263"))).toEqual({ text: "abc" });
  expect((await read("f.lz4", hex("000000020000000430616263"))).message).toMatch(/damaged/);
});
