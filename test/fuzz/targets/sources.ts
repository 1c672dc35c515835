/** What the network sources are sent. */
import assert from "node:assert";
import { Readable } from "node:stream";
import { deflateSync, gzipSync } from "node:zlib";
import { LineStream } from "../../../src/agent/framing/streams.ts";
import { Charset } from "../../../src/agent/keys/charset.ts";
import { Lease, readBody } from "../../../src/agent/sources/http/body.ts";
import { blobHandler, jsonHandler } from "../../../src/agent/sources/http/handlers.ts";
import { patternParser } from "../../../src/agent/sources/syslog/pattern-parser.ts";
import { syslogStream } from "../../../src/agent/sources/syslog/stream.ts";
import { strictParser } from "../../../src/agent/sources/syslog/strict-parser.ts";
import { FrameBudget } from "../../../src/base/frame-budget.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { chunksOf, neverFails, type Target, type Targets } from "../target.ts";

const report = { warn() {}, count() {} };
const requireWellFormed = (batch) => [...EventBatch.fromBytes(batch.bytes, batch.length)];

const EVENTS = [
  '[{"headers":{"a":"é\\u00e9\\ud83d\\ude00","n":1.5,"x":null},"body":"text\\n"},{}]',
  "[{headers:{a:'it\\'s'},body:12,other:[{a:[]}]}]",
];

function http(type: string, samples: Target["samples"]): Target {
  const handle = jsonHandler(report);
  return {
    samples,
    run: (input) => requireWellFormed(handle({ headers: { "content-type": type } }, input, 10_000)),
  };
}

const SYSLOG = [
  "<165>1 2003-10-11T22:14:15.003+02:00 2001:db8::1 app - ID47 - é\r\n<34>Oct  5 22:14:15 web su: failed\0\n",
  "17 <7>1 - - two\nlines7 <1>next\n<13>OCT 11 22:14:15 cron[7]: no host\nbare",
];

function syslog(parse, eventSize?: number): Target {
  function put({ batch }) {
    for (const { headers } of requireWellFormed(batch))
      assert.match(headers.get("timestamp") ?? "0", /^-?\d+$/);
  }
  return {
    samples: SYSLOG,
    run: neverFails(async (input) => {
      const stream = syslogStream({
        eventSize,
        parse,
        sender: { name: "", headers: [] },
        intake: { put },
        report,
      });
      for (const chunk of chunksOf(input)) await stream.receive(chunk, false);
      await stream.receive(Buffer.alloc(0), true);
      await stream.end();
    }),
  };
}

function linesOf(chunks: Buffer[], charset: Charset): string[] {
  const stream = new LineStream({ lineEnd: "lf", charset, maxChars: 40 });
  return [...chunks, Buffer.alloc(0)].flatMap((chunk, index) => {
    const { bytes, ranges } = stream.push(chunk, index === chunks.length);
    return ranges.flatMap((start, at) => (at % 2 ? [] : bytes.toString("latin1", start, ranges[at + 1])));
  });
}

export const sources: Targets = {
  "http-json": http("application/json", EVENTS),
  "http-json-utf16": http(
    "application/json; charset=UTF-16",
    EVENTS.map((text) => new Charset("UTF-16").encode(text)),
  ),
  "http-ndjson": http("application/x-ndjson", ['{"a":[1,-2.5e3,true],"b":"\\u00e9"}\r\n\n"x"\n']),
  "http-text": http("text/plain", ["[12:00] one\r\n\ntwo é", ...EVENTS]),
  "http-headers": {
    samples: [
      "/path?a=1&b=%C3%A9+x",
      'application/x-ndjson; charset="GBK"',
      "application/json;charset=utf-8",
    ],
    run(input) {
      const text = input.toString("latin1", 0, 16_384);
      requireWellFormed(blobHandler([])({ url: text, headers: {} }, input, 1));
      jsonHandler(report)({ headers: { "content-type": text } }, Buffer.from("[ ] "), 1);
    },
  },
  "http-gzip": {
    samples: [gzipSync(EVENTS[0]), deflateSync("a".repeat(100_000))],
    run(input) {
      const request = Object.assign(Readable.from(chunksOf(input)), {
        headers: { "content-encoding": "gzip" },
      });
      return readBody(request, new Lease(new FrameBudget(Infinity)));
    },
  },
  syslog: syslog(patternParser({ keepFields: new Set(["timestamp"]) })),
  "syslog-multiport": syslog(strictParser(new Charset("GBK"), new Set()), 80),
  netcat: {
    samples: ["one\r\n\nétwo 😀\nlast", new Charset("UTF-16").encode("one\n😀 two\n")],
    run: neverFails((input) => {
      for (const name of ["UTF-8", "UTF-16", "Shift_JIS"]) {
        const bytes = linesOf(chunksOf(input), new Charset(name)).join("");
        assert.ok(bytes.length <= input.length);
        if (name === "UTF-8") assert.equal(bytes, input.toString("latin1").replaceAll("\n", ""));
      }
    }),
  },
};
