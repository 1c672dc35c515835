import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Framer, reachOf, WINDOW_BYTES } from "../../../src/agent/framing/framer.ts";
import { MAX_LINE_BYTES } from "../../../src/agent/framing/lines.ts";
import { multilineOf } from "../../../src/agent/framing/multiline.ts";
import { LineStream, StreamFramer } from "../../../src/agent/framing/streams.ts";
import { Charset } from "../../../src/agent/keys/charset.ts";
import { JavaPattern } from "../../../src/formats/java/regex/pattern.ts";

const seeded = { seed: 15, numRuns: 100 };
const bounds = { timeoutMs: 1000, maxLines: 1000, maxBytes: 1 << 20 };
const ruleOf = (settings) => ({ ...multilineOf(settings), ...bounds });
const indented = ruleOf({ "multiline.continuePattern": new JavaPattern("^ ") });

async function all(frames) {
  const taken = [];
  for await (const frame of frames) taken.push(frame);
  return taken;
}

function frames(text, rules = {}, input = {}) {
  const framer = new Framer({ batchSize: 100, lineEnd: "crlf", ...rules });
  const bytes = Buffer.from(text).subarray(input.from?.offset ?? 0);
  const head = Buffer.from(text).subarray(0, 4);
  return all(
    framer.frames({
      bytes,
      head,
      from: { offset: 0 },
      ending: "final",
      headers: new Map(),
      path: "f",
      ...input,
    }),
  );
}
const eventsOf = (all) => all.flatMap(({ batch }) => [...batch]);
const bodiesOf = (all) => eventsOf(all).map(({ body }) => String(body));
const bodies = async (...args) => bodiesOf(await frames(...args));

describe("lines", () => {
  test.each([
    ["lf", ["a\r", "b\rc", "", "d\r"]],
    ["crlf", ["a", "b\rc", "", "d\r"]],
    ["any", ["a", "b", "c", "", "d"]],
  ])("end at %s", async (lineEnd, lines) => {
    expect(await bodies("a\r\nb\rc\n\nd\r", { lineEnd })).toEqual(lines);
  });

  test("wait for their end, and a frame ends after its last one", async () => {
    const taken = await frames("a\nbb\nc\nhalf", { batchSize: 2, offsetHeader: "at" }, { ending: "quiet" });
    expect(taken.map(({ end }) => end.offset)).toEqual([5, 7]);
    expect(eventsOf(taken).map(({ headers }) => headers.get("at"))).toEqual(["0", "2", "5"]);
    expect(taken[0].origin(1)).toEqual({ file: "f", offset: 2 });
  });

  test("are cut between characters, and only when they are over the limit", async () => {
    expect(await bodies("abcd\r\nabcé\n", { maxBytes: 4 })).toEqual(["abcd", "abc", "é"]);
    expect(await bodies(Buffer.from("\ufeffa😀b", "utf16le"), { maxBytes: 4 })).toEqual(["a", "😀", "b"]);
    expect(await frames("abcd\r", { maxBytes: 4 }, { ending: "open" })).toEqual([]);
  });

  test.each(["UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"])(
    "are read by the mark of %s",
    async (name) => {
      const file = new Charset(name).encode("\ufeff\u0a0d\u0100\r\n\u010a😀\n");
      const [first] = await frames(file, { batchSize: 1 });
      expect(bodiesOf([first])).toEqual(["\u0a0d\u0100"]);
      expect(await bodies(file, { input: new Charset("GBK") }, { from: first.end })).toEqual(["\u010a😀"]);
    },
  );

  test("go on from a position inside a UTF-16 line end", async () => {
    expect(await bodies(Buffer.from("\ufeffa\nb\n", "utf16le"), {}, { from: { offset: 5 } })).toEqual(["b"]);
  });

  test("that are not valid pass, or are rejected under FAIL", async () => {
    const file = Buffer.from("a\n\xff\nb\n", "latin1");
    expect(eventsOf(await frames(file))[1].body).toEqual(Buffer.of(0xff));
    const [frame] = await frames(file, { onDecodeError: "FAIL" });
    expect(bodiesOf([frame])).toEqual(["a", "b"]);
    expect(frame.rejected).toMatchObject([
      { event: { body: Buffer.of(0xff) }, reason: { code: "ERR_DECODE" }, origin: { offset: 2 } },
    ]);
    expect(frame.origin(1).offset).toBe(4);
  });

  test("of a stream do not depend on how its bytes arrive", async () => {
    const text = fc.string({ unit: fc.constantFrom("a", " ", "é", "\u0a0d", "\r", "\n"), maxLength: 30 });
    const lineEnds = { lf: /\n/, crlf: /\r?\n/, any: /\r\n?|\n/ };
    const cases = [text, fc.constantFrom("lf", "crlf", "any"), fc.boolean(), fc.integer({ min: 1, max: 5 })];
    const property = fc.asyncProperty(...cases, async (written, lineEnd, isWide, size) => {
      const file = isWide ? Buffer.from(`\ufeff${written}`, "utf16le") : Buffer.from(written);
      const expected = written.split(lineEnds[lineEnd]);
      if (expected.at(-1) === "") expected.pop();
      const stream = new LineStream({ lineEnd, charset: new Charset(isWide ? "UTF-16" : "UTF-8") });
      const plain = new StreamFramer({ lineEnd, batchSize: 2 });
      const joining = new StreamFramer({ lineEnd, batchSize: 2, multiline: indented });
      const [lines, events, joined] = [[], [], []];
      for (let at = 0; at < file.length + size; at += size) {
        const [piece, isLast] = [file.subarray(at, at + size), at >= file.length];
        const { bytes, ranges } = stream.push(piece, isLast);
        for (let index = 0; index < ranges.length; index += 2)
          lines.push(stream.charset.decode(bytes.subarray(ranges[index], ranges[index + 1])));
        events.push(...(await all(plain.push(piece, isLast ? "final" : "open"))));
        joined.push(...(await all(joining.push(piece, isLast ? "final" : "open"))));
      }
      expect(lines).toEqual(expected);
      expect(bodiesOf(events)).toEqual(expected);
      expect(bodiesOf(joined)).toEqual(expected.length > 0 ? expected.join("\n").split(/\n(?! )/) : []);
    });
    await fc.assert(property, seeded);
  });
});

describe("multi-line events", async () => {
  test("wait for the next event, or for quiet", async () => {
    const log = "a\r\n 1\r\nb\n 2\n";
    const open = await frames(log, { multiline: indented }, { ending: "open" });
    expect(bodiesOf(open)).toEqual(["a\n 1"]);
    expect(open[0].end).toEqual({ offset: 7 });
    expect(await bodies(log, { multiline: indented }, { ending: "quiet" })).toEqual(["a\n 1", "b\n 2"]);
  });

  test.each([{ maxLines: 2 }, { maxBytes: 5 }])("go on in a new event at %o", async (bound) => {
    const taken = await frames("a\n 1\n 2\n 3\nlong line\n", { multiline: { ...indented, ...bound } });
    expect(bodiesOf(taken)).toEqual(["a\n 1", " 2\n 3", "long line"]);
    expect(taken[0].hasCut).toBe(true);
  });

  test("have a line rejected on which the pattern runs out of time, while other work goes on", async () => {
    const multiline = ruleOf({ "multiline.startPattern": new JavaPattern("^(a+)+$") });
    const bad = `${"a".repeat(60)}!`;
    const otherWork = vi.fn();
    setImmediate(otherWork);
    const [frame] = await frames(`a\n 1\n${bad}\n 2\naa\n`, { multiline });
    expect([bodiesOf([frame]), otherWork.mock.calls.length]).toEqual([["a\n 1", " 2", "aa"], 1]);
    expect(frame.rejected).toMatchObject([
      { event: { body: Buffer.from(bad) }, reason: { code: "ERR_PATTERN_TIMEOUT" } },
    ]);
  });

  const samples = {
    java: [
      "12:00:00 INFO started",
      "12:00:01 ERROR failed\n\norg.postgresql.util.PSQLException: ERROR: duplicate key\nDetail: it exists\n\tat a.B.c(B.java:1)\n\tSuppressed: java.io.IOException: x\n\t\tat a.B.d(B.java:2)\nCaused by: a.B$Odd: y\n\t... 3 more\n",
      "java.lang.StackOverflowError\n\tat a.B.c(B.java:1)",
      'Exception in thread "main" java.lang.IllegalStateException: z\n    at a.B.main(B.java:9)',
      "plain",
      "12:00:02 WARN no frames\njava.lang.NullPointerException",
      "12:00:03 INFO done",
    ],
    python: [
      "INFO:root:started",
      'ERROR:root:failed\nTraceback (most recent call last):\n  File "a.py", line 1, in <module>\n    f()\nKeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\n  File "a.py", line 3, in <module>\napp.Odd',
      'Traceback (most recent call last):\n  File "b.py", line 1, in <module>\nValueError: x',
      "INFO:root:done",
      '2024-01-01 failed\nTraceback (most recent call last):\n  File "c.py", line 1\nsqlalchemy.exc.IntegrityError: duplicate key\nDETAIL:  Key (id)=(1) exists.\n\n[SQL: INSERT INTO t]\n(Background on this error)\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File "c.py", line 2\nValidationError: 1 validation error\nname\n  Field required',
      "app - INFO - next",
      'a bare message\nTraceback (most recent call last):\n  File "d.py", line 1\nKeyError: 1',
      "another bare message",
    ],
    go: [
      "2024/01/01 started",
      "2024/01/01 http: panic serving 127.0.0.1:1: x\ngoroutine 6 [running]:\nnet/http.(*conn).serve.func1()\n\t/go/server.go:1 +0x1\npanic({0x1, 0x2})\n\t/go/panic.go:2\ncreated by net/http.(*Server).Serve in goroutine 1\n\t/go/server.go:3",
      "2024/01/01 called f(x)",
      "panic: runtime error: nil [recovered]\n\tpanic: again\n[signal SIGSEGV: segmentation violation]\n\ngoroutine 1 [running]:\nmain.main()\n\t/a/main.go:5 +0x1d\nexit status 2",
      "done",
    ],
  };
  test.each(Object.entries(samples))("keep %s's traces whole", async (name, events) => {
    expect(await bodies(`${events.join("\n")}\n`, { multiline: ruleOf({ multiline: name }) })).toEqual(
      events,
    );
  });
});

describe("container logs", async () => {
  const format = "container";
  const time = "2024-05-06T07:08:09.123456789Z";
  const cri = (stream, text, isPartial, at = time) => `${at} ${stream} ${isPartial ? "P" : "F"} ${text}\n`;
  const docker = (stream, text, isPartial, at = time) =>
    `${JSON.stringify({ log: isPartial ? text : `${text}\n`, stream, time: at })}\n`;
  const id = "0f".repeat(32);

  test.each([
    [
      "/var/log/pods/shop_web-1_12-34/app/0.log.20240506-070809",
      { namespace: "shop", pod: "web-1", container: "app" },
    ],
    [
      `/var/log/containers/web-1_shop_my-app-${id}.log`,
      { namespace: "shop", pod: "web-1", container: "my-app" },
    ],
    [`/var/lib/docker/containers/${id}/${id}-json.log`, { container: id }],
    ["/var/log/app.log", {}],
  ])("get headers from their records and from %s", async (path, named) => {
    const log =
      cri("stdout", "é") +
      docker("stderr", 'a "b"\t\\n\r', false, "2024-05-06T09:08:10.5+02:00") +
      docker("stdout", "plain", false, "2024-05-06T07:08:11Z") +
      "1999-01-01T00:00:00Z stdout F\n";
    const events = eventsOf(await frames(log, { format }, { path }));
    expect(events.map(({ body, headers }) => [String(body), Object.fromEntries(headers)])).toEqual([
      ["é", { ...named, stream: "stdout", timestamp: "1714979289123" }],
      ['a "b"\t\\n', { ...named, stream: "stderr", timestamp: "1714979290500" }],
      ["plain", { ...named, stream: "stdout", timestamp: "1714979291000" }],
      ["", { ...named, stream: "stdout", timestamp: "915148800000" }],
    ]);
  });

  test("have the text and time that JSON.parse and Date.parse find", () => {
    const text = fc.string({
      unit: fc.constantFrom("a", "n", "\\", '"', "<", "\t", "\0", "é", "\u2028", "#]", "word"),
    });
    const record = fc.tuple(
      text,
      fc.integer({ min: 0, max: 2e12 }),
      fc.constantFrom("Z", "+05:30", "-08:00"),
      fc.boolean(),
    );
    const property = fc.asyncProperty(fc.array(record), async (records) => {
      const times = records.map(([, ms, zone]) => new Date(ms).toISOString().replace("Z", zone));
      const lines = records.map(([log, , , hasAttributes], index) =>
        JSON.stringify({
          log: `${log}\n`,
          stream: "stdout",
          attrs: hasAttributes ? {} : undefined,
          time: times[index],
        }),
      );
      // Go escapes these too.
      const log = lines.join("\n").replaceAll("<", "\\u003c").replaceAll("\u2028", "\\u2028");
      const events = eventsOf(await frames(log, { format }));
      expect(events.map(({ body, headers }) => [String(body), Number(headers.get("timestamp"))])).toEqual(
        records.map(([line], index) => [line, Date.parse(times[index])]),
      );
    });
    return fc.assert(property, seeded);
  });

  test("keep events whole that stay open over hundreds of lines, in batches of the size asked for", async () => {
    const written = { stdout: "", stderr: "" };
    let log = "";
    for (let index = 0; index <= 2000; index++) {
      const stream = index % 7 === 3 ? "stderr" : "stdout";
      const text = `${index % (stream === "stderr" ? 61 : 4) === 0 ? "" : " "}${index};`;
      const isPartial = index % 11 === 5 && index < 1900;
      written[stream] += isPartial ? text : `${text}\n`;
      log += (index % 3 === 0 ? docker : cri)(stream, text, isPartial);
    }
    const taken = await frames(log, { format, multiline: indented, batchSize: 50 });
    expect(new Set(taken.slice(0, -1).map(({ batch }) => batch.length))).toEqual(new Set([50]));
    for (const [stream, text] of Object.entries(written)) {
      const own = eventsOf(taken).filter(({ headers }) => headers.get("stream") === stream);
      expect(own.map(({ body }) => String(body))).toEqual(text.trimEnd().split(/\n(?! )/));
    }
  });

  test("have what is no record rejected", async () => {
    const bad = ["text", "{", '{"log":1}', "", cri("stdout", "x", false, "2024-13-06T07:08:09Z").trim()];
    const [frame] = await frames(`${bad.join("\n")}\n${cri("stdout", "good")}`, { format });
    expect(frame.rejected.map(({ event }) => String(event.body))).toEqual(bad);
    expect(bodiesOf([frame])).toEqual(["good"]);
  });

  test("do not have a busy stream held back by a quiet one", async () => {
    const later = "2024-05-06T07:08:11Z";
    const log = cri("stderr", "a") + cri("stdout", "b") + cri("stdout", "c", false, later);
    expect(await bodies(log, { format, multiline: indented }, { ending: "open" })).toEqual(["a", "b"]);
  });

  test("are read in bounded memory when a partial line never ends", async () => {
    const big = "x".repeat(1 << 20);
    const stuck = cri("stderr", "a", true) + cri("stdout", big).repeat(WINDOW_BYTES >> 20);
    expect((await frames(stuck, { format }, { ending: "open" }))[0].batch.length).toBe(17);
    const [frame] = await frames(cri("stdout", big, true).repeat(9), { format }, { ending: "open" });
    expect([frame.batch.bodyBytes, frame.hasCut]).toEqual([MAX_LINE_BYTES, true]);
  });

  test("give each event once and whole from every checkpoint, however the streams interleave", async () => {
    const record = fc.record({
      stream: fc.constantFrom("stdout", "stderr", "junk"),
      isPartial: fc.boolean(),
      isIndented: fc.boolean(),
    });
    const cases = [
      fc.array(record, { maxLength: 25, size: "max" }),
      fc.constantFrom(cri, docker),
      fc.integer({ min: 1, max: 3 }),
      fc.integer({ min: 20, max: 300 }),
    ];
    const property = fc.asyncProperty(...cases, async (records, write, batchSize, step) => {
      const written = { stdout: "", stderr: "", junk: "" };
      let log = "";
      for (const [index, { stream, isPartial, isIndented }] of records.entries()) {
        const text = `${isIndented ? " " : ""}${index};`;
        written[stream] += isPartial ? text : `${text}\n`;
        log += write(stream, text, isPartial);
      }
      for (const stream of ["stdout", "stderr"].filter((name) => written[name].endsWith(";"))) {
        written[stream] += "\n";
        log += write(stream, "", false);
      }
      const rules = { format, batchSize, multiline: indented };
      // The file grows, and the reader is killed after each frame.
      const taken = [];
      for (let size = step; (taken.at(-1)?.end.offset ?? 0) < log.length; size += step) {
        const input = {
          from: taken.at(-1)?.end ?? { offset: 0 },
          ending: size < log.length ? "open" : "final",
        };
        taken.push(...(await frames(log.slice(0, size), rules, input)).slice(0, 1));
      }
      for (const stream of ["stdout", "stderr"]) {
        const own = eventsOf(taken).filter(({ headers }) => headers.get("stream") === stream);
        const expected = written[stream] === "" ? [] : written[stream].replace(/\n$/, "").split(/\n(?! )/);
        expect(own.map(({ body }) => String(body))).toEqual(expected);
      }
      expect(taken.flatMap(({ rejected }) => rejected).length).toBe(
        records.filter(({ stream }) => stream === "junk").length,
      );
      // A channel that is behind catches up with one that is at any of these checkpoints.
      for (const [index, { end, batch }] of taken.entries()) {
        expect(batch.length).toBeLessThanOrEqual(batchSize);
        const again = await frames(log.slice(0, reachOf(end)), rules, { until: end, ending: "open" });
        expect(bodiesOf(again)).toEqual(bodiesOf(taken.slice(0, index + 1)));
        expect(again.at(-1).end).toEqual(end);
      }
    });
    await fc.assert(property, seeded);
  });
});
