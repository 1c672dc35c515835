import { deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import iconv from "iconv-lite";
import { describe, expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { blobHandler, jsonHandler } from "../../../src/agent/sources/http/handlers.ts";
import http from "../../../src/agent/sources/http.ts";
import { MAX_EVENT_BYTES, MAX_HEADERS } from "../../../src/flume/events/event.ts";
import { memoryChannel, nextBodies, runSource, takeBodies } from "./source-rig.ts";

const NDJSON = "application/x-ndjson";

function eventsOf(body, type = "application/json", maxEvents = 100) {
  const batch = jsonHandler({ warn() {} })(
    { headers: { "content-type": type } },
    Buffer.from(body),
    maxEvents,
  );
  return [...batch].map((event) => ({
    headers: Object.fromEntries(event.headers),
    body: String(event.body),
  }));
}

const bodiesOf = (...request) => eventsOf(...request).map(({ body }) => body);
const failure = (code, text = "") =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });

async function start(keys = {}, channel = memoryChannel(100)) {
  const source = await runSource(http, { bind: "127.0.0.1", port: 0, ...keys }, [channel]);
  async function post(body, headers = {}) {
    const response = await fetch(`http://127.0.0.1:${source.port}`, { method: "POST", body, headers });
    return `${response.status} ${await response.text()}`.trim();
  }
  return { ...source, channel, post };
}

describe("an array of events", () => {
  test("any JSON text is read as JSON reads it", () => {
    const text = fc.string({ unit: fc.constantFrom(..."\"'\\\n\0 ,:[{é😀u"), size: "+1" });
    const events = fc.array(fc.record({ headers: fc.dictionary(text, text), body: text }));
    const asAscii = (json) =>
      json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    const property = fc.property(events, (written) => {
      expect(eventsOf(JSON.stringify(written, null, 1))).toEqual(written);
      expect(eventsOf(asAscii(JSON.stringify(written)))).toEqual(written);
    });
    fc.assert(property, { ...seeded, numRuns: 30 });
  });

  test("single quotes, bare words and numbers pass, as in Flume", () => {
    expect(eventsOf(`\ufeff[{headers:{a:'it\\'s "so"',n:1.50,x:null},body:nullable},{body:"a\tb"}]`)).toEqual(
      [
        { headers: { a: `it's "so"`, n: "1.50" }, body: "nullable" },
        { headers: {}, body: "a\tb" },
      ],
    );
    expect(bodiesOf(Buffer.from('[{"body":"caf\xe9"}]', "latin1"))).toEqual(["café"]);
  });

  test.each([
    '[{"level":"info","msg":"x"}]',
    '[{"body":"fine"},{"Body":"x"}]',
    '[{"headers":{"a":"b"},"message":"x"}]',
    '[{"body":null,"log":{"a":1}}]',
    '[{"body":"","msg":"x"}]',
    '[{"body":{"a":1}}]',
    '[{"headers":{"a":[]},"body":"x"}]',
    '[[{"body":"x"}]]',
    '["x"]',
    '{"body":"x"}',
    '{"a":1}\n{"a":2}',
  ])("%j is refused with the shape that is expected", (body) => {
    expect(() => eventsOf(body)).toThrow(
      failure("ERR_BAD_REQUEST", '[{"headers": {"name": "value"}, "body": "text"}]'),
    );
  });

  test("a wrong shape gets 400 and stores nothing; other members beside a body are kept, and logged once", async () => {
    const { post, channel, troubles, setAside } = await start();
    expect(await post('[{"level":"info","msg":"x"}]')).toMatch(
      /^400 Event 0 has no body, and its "level" would be lost/,
    );
    expect(await post('[{"body":"a","charset":"UTF-8"},{"body":"b","x":[1]}]')).toBe("200");
    expect([await takeBodies(channel), setAside()]).toEqual([["a", "b"], []]);
    expect(troubles()).toEqual([expect.stringContaining('"json.charset"')]);
    expect(eventsOf('[{"level":"in\\u0066o","body":"x","at": {"a": [1]},"headers":{"level":"h"}}]')).toEqual([
      { headers: { level: "h", "json.level": "info", "json.at": '{"a": [1]}' }, body: "x" },
    ]);
  });
});

describe("an event to a line", () => {
  test("JSON values are kept as they were written", () => {
    const lines = ['{"level": "info", "id": 12345678901234567890}', '{"body":"x"}', "[1]", '"é"', "null"];
    expect(bodiesOf(`\ufeff${lines.join("\r\n")}\n \n`, "Application/X-NDJSON; charset=utf-8")).toEqual(
      lines,
    );
  });

  test("a line passes exactly if it is JSON", () => {
    const piece = fc.constantFrom(..."{}[]:,\"\\'ue-.01 \t\f", "true", '"a"', "\\u00e9", "nul");
    const edited = fc
      .tuple(fc.json(), fc.nat(20), fc.nat(1), piece)
      .map(([json, at, cut, added]) => json.slice(0, at) + added + json.slice(at + cut));
    const passes = (read) => {
      try {
        read();
        return true;
      } catch {
        return false;
      }
    };
    const property = fc.property(
      fc.oneof(fc.json(), edited, fc.string({ unit: fc.constantFrom(..."01-+.eE"), maxLength: 5 })),
      (line) => {
        fc.pre(line.trim() !== "");
        expect(passes(() => eventsOf(line, NDJSON))).toBe(passes(() => JSON.parse(line)));
      },
    );
    fc.assert(property, { ...seeded, numRuns: 1000 });
    expect(() => eventsOf('{}\n{"a":\n1}', NDJSON)).toThrow(failure("ERR_BAD_REQUEST", "Line 2 is not JSON"));
  });

  test("text keeps its blank lines, and may start with a bracket", () => {
    expect(bodiesOf("[2026-01-01] a\r\n\nb", "text/plain")).toEqual(["[2026-01-01] a", "", "b"]);
    expect(bodiesOf("[{request-1}] a\n", "text/plain")).toEqual(["[{request-1}] a"]);
  });

  test("an array of events that is labelled as text is still one", () => {
    expect(bodiesOf(' [\n{"body":"a"},\n{body:b}]', "text/plain;charset=UTF-8")).toEqual(["a", "b"]);
    expect(bodiesOf("[]\n", "text/plain")).toEqual([]);
  });

  test("text that only starts like an array is lines, but a broken array is refused", () => {
    for (const lines of [['[{"id":1}] started'], ['[{"body":"a"}]', "next"], ["[{id:1}]", "[{id:2}]"]])
      expect(bodiesOf(lines.join("\n"), "text/plain")).toEqual(lines);
    expect(bodiesOf("[{id:1,body:a}]", "text/plain")).toEqual(["a"]);
    for (const text of ['[{"body":"a"},\n{"bo', '[{"msg":"x"}]\n'])
      expect(() => eventsOf(text, "text/plain")).toThrow(failure("ERR_BAD_REQUEST"));
  });

  test("more lines than the channel holds are stored in order, as it gets room", async () => {
    const { post, channel } = await start();
    const lines = Array.from({ length: 1050 }, (_, at) => `{"n":${at}}`);
    expect(await post(`${lines.join("\n")}\n{`, { "content-type": NDJSON })).toMatch(/^400 Line 1051/);
    const answer = post(lines.join("\n"), { "content-type": NDJSON });
    const stored = [];
    while (stored.length < lines.length) stored.push(...(await nextBodies(channel, 1)));
    expect([await answer, stored]).toEqual(["200", lines]);
  });

  test.each(["UTF-16", "UTF-32BE", "GB18030"])("text in %s becomes UTF-8", (charset) => {
    const lines = ["中", `x${"😀".repeat(40_000)}`];
    expect(bodiesOf(iconv.encode(lines.join("\n"), charset), `text/plain; charset=${charset}`)).toEqual(
      lines,
    );
  });
});

test("a packed body is unpacked, and one that cannot be is refused", async () => {
  const { post, channel } = await start();
  const gzip = { "content-encoding": "GZIP", "content-type": NDJSON };
  expect(await post(Buffer.concat([gzipSync("1\n"), gzipSync("2\n")]), gzip)).toBe("200");
  expect(await post(deflateSync('[{"body":"3"}]'), { "content-encoding": "deflate" })).toBe("200");
  expect(await post("4", { "content-encoding": "UTF-8" })).toBe("200");
  expect(await post(gzipSync("5\n").subarray(0, -3), gzip)).toMatch(/^400 The body is not packed/);
  expect(await post("6\n", gzip)).toMatch(/^400 The body is not packed/);
  expect(await post("7\n", { "content-encoding": "zstd" })).toMatch(/^415/);
  expect(await takeBodies(channel)).toEqual(["1", "2", "3", "4"]);
});

describe("limits", () => {
  test("counting stops at the first event too many", async () => {
    expect(() => eventsOf(`[${"{},".repeat(101)} and no more JSON`)).toThrow(failure("ERR_BATCH_TOO_LARGE"));
    expect(() => eventsOf(`${"1\n".repeat(1_000_001)}{`, NDJSON)).toThrow(failure("ERR_TOO_LARGE", "events"));
    const { post } = await start();
    expect(await post(`[${"{},".repeat(2 ** 21)}{}]`)).toMatch(/^413 .*transactionCapacity \(100\)/);
  });

  test("headers and nesting pass up to their limits", () => {
    const withHeaders = (count) => `[{headers:{${Array.from({ length: count }, (_, at) => `${at}:v`)}}}]`;
    const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
    expect(Object.keys(eventsOf(withHeaders(MAX_HEADERS))[0].headers)).toHaveLength(MAX_HEADERS);
    expect(() => eventsOf(withHeaders(MAX_HEADERS + 1))).toThrow(failure("ERR_TOO_LARGE", "headers"));
    expect(() => eventsOf(withHeaders(MAX_HEADERS).replace("{", "{body:a,b:c,"))).toThrow(
      failure("ERR_TOO_LARGE", "headers"),
    );
    expect(bodiesOf(nested(1000), NDJSON)).toHaveLength(1);
    expect(() => eventsOf(nested(1001), NDJSON)).toThrow(failure("ERR_TOO_LARGE", "nested"));
  });

  test("no event is taken that an Avro source would refuse", () => {
    const body = Buffer.alloc(MAX_EVENT_BYTES - 100, "x");
    const tooLarge = failure("ERR_TOO_LARGE", "An event may have");
    expect(() => blobHandler([])({ url: `/?h=${"v".repeat(100)}`, headers: {} }, body, 1)).toThrow(tooLarge);
    expect(() => eventsOf(Buffer.concat([body, body.subarray(0, 100)]), "text/plain")).toThrow(tooLarge);
  });
});
