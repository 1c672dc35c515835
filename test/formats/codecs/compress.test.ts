import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { codecs } from "../../../src/formats/codecs/compress.ts";
import { asText } from "../../../src/formats/containers/as-text.ts";

test.each(["lz4", "zstd", "bzip2"])("batches in %s, back to back, are read as one file", async (name) => {
  const batches = [Buffer.from("one\n"), Buffer.alloc(0), randomBytes(3000), Buffer.alloc(1_000_000, "x")];
  const streams = await Promise.all(batches.map(codecs[name].compress));
  const read = await buffer(asText(`f${codecs[name].extension}`, Readable.from(streams)));
  expect(read.equals(Buffer.concat(batches))).toBe(true);
});
