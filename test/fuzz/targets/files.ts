/** The files that `dfs -text` and the file sources read. */
import assert from "node:assert";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { inPieces } from "../../../harness/seeded.ts";
import { bareEvents } from "../../../src/agent/aside/bare-events.ts";
import { multilineOf } from "../../../src/agent/framing/multiline.ts";
import { StreamFramer } from "../../../src/agent/framing/streams.ts";
import { Charset } from "../../../src/agent/keys/charset.ts";
import { namedAfter, rotatedFrom } from "../../../src/agent/sources/tail/rotated-names.ts";
import { encodeBytes, encodeInt } from "../../../src/avro/wire/binary.ts";
import { checkedByChecksumFile, checksumFileOf } from "../../../src/cli/dfs/copy/checksum-file.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { codecs } from "../../../src/formats/codecs/compress.ts";
import { asText } from "../../../src/formats/containers/as-text.ts";
import { AvroBlock } from "../../../src/formats/containers/avro-block.ts";
import { AvroContainerWriter } from "../../../src/formats/containers/avro-container-writer.ts";
import { fingerprintOf, parseAvroSchema } from "../../../src/formats/containers/avro-schema.ts";
import { SequenceFileWriter } from "../../../src/formats/containers/sequence-file-writer.ts";
import { computeSums } from "../../../src/hdfs/transfer/checksum.ts";
import { chunksOf, fixture, neverFails, type Target, type Targets } from "../target.ts";
import { RECORD, RECORD_BYTES } from "./records.ts";

/** Output beyond this only shows that a little can unpack to a lot, as it should. */
const MAX_OUTPUT_BYTES = 4 * 1024 * 1024;

async function print(name: string, input: Buffer): Promise<void> {
  let size = 0;
  for await (const chunk of asText(name, Readable.from(chunksOf(input)))) {
    size += chunk.length;
    if (size > MAX_OUTPUT_BYTES) return;
  }
}

const printed = (name: string, samples: Target["samples"]): Target => ({
  samples,
  run: (input) => print(name, input),
});

async function container(schema: string, codec = "null"): Promise<Buffer> {
  const writer = new AvroContainerWriter(schema, codec);
  return Buffer.concat([writer.header, await writer.block(Buffer.concat([RECORD_BYTES, RECORD_BYTES]), 2)]);
}

async function sequenceFile(valueClass, codec): Promise<Buffer> {
  const writer = new SequenceFileWriter(valueClass, codec);
  return Buffer.concat([
    writer.header,
    await writer.block([1n, -300n].map((key) => ({ key, value: TEXT.subarray(0, 20) }))),
  ]);
}

function framed(rules, samples: Target["samples"]): Target {
  const limits = { "multiline.timeout": 1000, "multiline.maxLines": 5, "multiline.maxBytes": 400 };
  const multiline = rules.multiline && multilineOf({ multiline: rules.multiline, ...limits });
  return {
    samples,
    run: neverFails(async (input) => {
      const framer = new StreamFramer(
        { batchSize: 3, lineEnd: "crlf", maxBytes: 300, ...rules, multiline },
        "f",
      );
      // An open event is read again with each piece, so a long input comes in reads of a file's size.
      const chunks = [
        ...inPieces(input, input.length < 2000 ? [1 + (input.length % 7), 50] : [65_536]),
        Buffer.alloc(0),
      ];
      let offset = 0;
      for (const chunk of chunks) {
        for await (const { batch, end } of framer.push(chunk, chunk.length > 0 ? "open" : "final")) {
          Array.from(EventBatch.fromBytes(batch.bytes, batch.length));
          assert.ok(end.offset > offset && end.offset <= input.length, "A checkpoint is out of order");
          offset = end.offset;
        }
      }
    }),
  };
}

const TEXT = Buffer.from("one line, and one line more é\n".repeat(9));
const SCHEMA = JSON.stringify(RECORD);
const schema = parseAvroSchema(SCHEMA);
const TIME = "2026-01-02T03:04:05.123456789Z";

export const files: Targets = {
  gzip: printed("f", [Buffer.concat([gzipSync(TEXT), gzipSync("end")])]),
  deflate: printed("f.deflate", [await codecs.deflate.compress(TEXT)]),
  snappy: printed("f.snappy", [await codecs.snappy.compress(TEXT)]),
  bzip2: printed("f.bz2", [fixture("text/numbers.bz2")]),
  lz4: printed("f.lz4", [fixture("text/numbers.lz4")]),
  zstd: printed("f.zst", [fixture("text/numbers.zst")]),
  "sequence-file": printed("f", [
    await sequenceFile("Text"),
    await sequenceFile("BytesWritable"),
    await sequenceFile("Text", codecs.snappy),
    await sequenceFile("BytesWritable", codecs.default),
  ]),
  "avro-container": printed(
    "f",
    await Promise.all(["null", "deflate", "snappy"].map((codec) => container(SCHEMA, codec))),
  ),
  "avro-xz-block": {
    samples: [
      Buffer.from(
        "fd377a585a000004e6d6b4460200210116000000742fe5a301000102780000008129630f38f179fe00011a02dc2ea57e1fb6f37d010000000004595a",
        "hex",
      ),
    ],
    run(input) {
      const { header } = new AvroContainerWriter('"string"', "xz");
      return print("f", Buffer.concat([header, encodeInt(1), encodeBytes(input), header.subarray(-16)]));
    },
  },
  "rotated-names": {
    samples: ["/var/log/app.log.1.gz", "/var/log/app-2026-01-31.log"],
    run: neverFails((input) =>
      [rotatedFrom, namedAfter].map((namesOf) => namesOf(input.toString("utf8", 0, 255))),
    ),
  },
  "avro-container-schema": {
    samples: [SCHEMA, `/* why */ ${SCHEMA}`],
    async run(input) {
      fingerprintOf(parseAvroSchema(input.toString()));
      await print("f", await container(input.toString()));
    },
  },
  "avro-record": { samples: [RECORD_BYTES], run: (input) => new AvroBlock(input).skipValue(schema) },
  "bare-set-aside-events": {
    samples: ["{a=b, c=d=e} one\n{} two\n", await sequenceFile("BytesWritable")],
    async run(input) {
      const format = { codecExtension: undefined, hasHeaders: true, hasNewlines: true };
      for await (const event of bareEvents("f", Readable.from([input]), format)) EventBatch.from([event]);
    },
  },
  "crc-file": {
    samples: [
      Buffer.concat([
        Buffer.from("crc\0\0\0\x02\0"),
        computeSums({ type: "CHECKSUM_CRC32", bytesPerChecksum: 512 }, TEXT),
      ]),
    ],
    async run(input, folder) {
      const path = join(folder, "f");
      writeFileSync(checksumFileOf(path), input);
      await Readable.from(checkedByChecksumFile(Readable.from([TEXT]), path, "f")).toArray();
    },
  },
  lines: framed({ lineEnd: "any", maxChars: 20, offsetHeader: "at" }, [
    "\ufeffone\r\ntwo\rthree é😀\n",
    new Charset("UTF-16").encode("one\r\n😀\n"),
  ]),
  "lines-gbk": framed({ input: new Charset("GBK"), maxBytes: 9, onDecodeError: "FAIL" }, [
    new Charset("GBK").encode("中文的一行很长\nab\n"),
  ]),
  "java-traces": framed({ multiline: "java" }, [
    "ERROR x\njava.io.IOException: no\n\tat a.B.c(B.java:1)\nCaused by: a.E\n\t... 3 more\nINFO y\n",
  ]),
  "python-traces": framed({ multiline: "python" }, [
    'x\nTraceback (most recent call last):\n  File "a.py", line 1, in f\n    f()\nValueError: no\ny\n',
  ]),
  "go-traces": framed({ multiline: "go" }, [
    "panic: no\n\ngoroutine 1 [running]:\nmain.f(0x1)\n\t/a.go:1 +0x1\nexit status 2\n",
  ]),
  "container-logs": framed({ format: "container", multiline: "java" }, [
    `${TIME} stdout P one\n${TIME} stderr F a.E: x\n${TIME} stdout F  two\n${TIME} stderr F \tat a.B.c(B.java:1)\n`,
    `{"log":"one\\n","stream":"stdout","time":"${TIME}"}\n{"log":"\\"é","stream":"stderr","time":"${TIME}"}\n`,
  ]),
};
