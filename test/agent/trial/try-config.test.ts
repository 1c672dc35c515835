import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { tryConfig } from "../../../src/agent/index.ts";
import { traceLines } from "../../../src/cli/try/trace-text.ts";
import { tempDir } from "../../support/temp.ts";
import { avroSource, configFile, flow } from "../support.ts";

async function tried(config, sample, options = {}) {
  const file = configFile(
    typeof config === "string" ? config : flow({ source: avroSource, sink: { type: "null" }, ...config }),
  );
  const [events, notes] = [[], []];
  const input = sample === undefined ? undefined : Readable.from([Buffer.from(sample)]);
  const onNote = (_, message) => notes.push(message);
  for await (const event of tryConfig({ file, sample: input, onNote, ...options })) events.push(event);
  return {
    events,
    notes: notes.join("\n"),
    text: events.flatMap((event, index) => traceLines(event, index + 1)).join("\n"),
    read: events.map(({ steps: [{ event }] }) => [Object.fromEntries(event.headers), String(event.body)]),
    last: events.map(({ steps }) => steps.at(-1)),
  };
}

function logFile(name, content) {
  const path = join(tempDir(), name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

const taildir = (path, more = {}) => ({ type: "taildir", filegroups: "g", "filegroups.g": path, ...more });
const hdfs = (path, more = {}) => ({ type: "hdfs", "hdfs.path": path, "hdfs.timeZone": "UTC", ...more });
const kafka = { type: "kafka", "kafka.bootstrap.servers": "127.0.0.1:1" };
const intercepted = (keys) => ({
  ...avroSource,
  interceptors: "i",
  ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`interceptors.i.${key}`, value])),
});
const dated = (regex, pattern) =>
  intercepted({
    type: "regex_extractor",
    regex,
    serializers: "t",
    "serializers.t.name": "timestamp",
    "serializers.t.type": "org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer",
    "serializers.t.pattern": pattern,
  });
const LINES = "2026-01-15T09:30Z one\n2026-01-15T10:30Z two\n";
const hourly = hdfs("hdfs://nn:8020/logs/%Y-%m-%d/%H");

test("a right config gives each line's file", async () => {
  const { last, text } = await tried(
    { source: dated("^([^ ]+)", "yyyy-MM-dd'T'HH:mmZ"), sink: hourly },
    LINES,
  );
  expect(last.map(({ destination }) => destination.replace(/\d+$/, ""))).toEqual([
    "hdfs://nn:8020/logs/2026-01-15/09/FlumeData.",
    "hdfs://nn:8020/logs/2026-01-15/10/FlumeData.",
  ]);
  expect(text).toContain('sets timestamp to "1768469400000" (2026-01-15T09:30:00.000Z)');
  expect(text).not.toContain("WARNING");
});

test.each([
  [
    "pattern",
    dated("^time=([^ ]+)", "yyyy"),
    hourly,
    /WARNING: Its body does not match \^time=.* does not set timestamp/g,
  ],
  [
    "time format",
    dated("^([^ ]+)", "dd/MM/yyyy"),
    hourly,
    /WARNING: "2026-01-15T\d\d:30Z" is not a date like dd\/MM\/yyyy/g,
  ],
  ["header in a path", avroSource, hdfs("hdfs://nn:8020/%{app}/x"), /WARNING: An event has no header app/g],
  [
    "header in a topic",
    avroSource,
    { ...kafka, "kafka.topic": "logs-%{app}" },
    /topic logs-\n.*no header app/g,
  ],
  [
    "path with no time for it",
    avroSource,
    hourly,
    /SET ASIDE: It has no timestamp header.*ERR_NO_TIMESTAMP/g,
  ],
  [
    "filter",
    intercepted({ type: "regex_filter", regex: "ERROR" }),
    hourly,
    /DROPPED: its body does not match ERROR/g,
  ],
  [
    "JSON field",
    intercepted({ type: "json_extractor", "headers.app": "app" }),
    { type: "null" },
    /WARNING: /g,
  ],
])("a wrong %s is shown for each line", async (_, source, sink, shown) => {
  expect((await tried({ source, sink }, LINES)).text.match(shown)).toHaveLength(2);
});

test("a wrong path to the logs is named", async () => {
  const path = logFile("app.log", "a\n");
  const { notes } = await tried({ source: taildir(`${dirname(path)}/ap[.]log`) }, undefined, {
    sample: path,
  });
  expect(notes).toContain(`No file matches ${dirname(path)}/ap[.]log`);
});

test("with no sample, it tries the start of the source's own files, and leaves their folder as it was", async () => {
  const path = logFile("app.log", "a\n".repeat(9));
  for (const source of [
    taildir(path, { fileHeader: true }),
    { type: "spooldir", spoolDir: dirname(path), fileHeader: true },
  ])
    expect((await tried({ source })).read).toEqual(Array(5).fill([{ file: path }, "a"]));
  expect(readdirSync(dirname(path))).toEqual(["app.log"]);
});

test("multi-line events in another charset keep their first line's number, also in gzip", async () => {
  const bytes = Buffer.from("1 café\r\n at x\r\n2 b", "latin1");
  const source = taildir("/none/a", { inputCharset: "ISO-8859-1", "multiline.startPattern": "^[0-9]" });
  for (const sample of [bytes, gzipSync(bytes)]) {
    const { events, read } = await tried({ source }, sample);
    expect(read.map(([, body]) => body)).toEqual(["1 café\n at x", "2 b"]);
    expect(events.map(({ line }) => line)).toEqual([1, 3]);
  }
});

test.each([
  [
    taildir("/none/a", { format: "container" }),
    "2026-01-15T09:30:00Z stderr P a\n2026-01-15T09:30:00Z stderr F b\n",
    { stream: "stderr" },
  ],
  [{ type: "exec", command: "/none" }, "ab\r", {}],
  [{ type: "netcat", bind: "127.0.0.1", port: 0 }, "ab", {}],
  [{ type: "netcatudp", port: 0, remoteAddress: "from" }, "ab\n", { from: "/127.0.0.1:49152" }],
  ...[
    { type: "syslogtcp", port: 0 },
    { type: "syslogudp", port: 0 },
    { type: "multiport_syslogtcp", ports: 514 },
  ].map((source) => [
    { ...source, host: "127.0.0.1" },
    "<13>Jan 15 09:30:00 web ab\n",
    { host: "web", Severity: "5" },
  ]),
  [{ type: "http", port: 0 }, '[{"headers":{"k":"v"},"body":"ab"}]', { k: "v" }],
  [{ ...kafka, "kafka.topics": "in" }, "ab\n", { topic: "in", offset: "0" }],
])("the source reads the sample in its own way: %j", async (source, sample, headers) => {
  expect((await tried({ source }, sample)).read).toEqual([[expect.objectContaining(headers), "ab"]]);
});

test("a line that the source would set aside has its reason", async () => {
  const { last } = await tried(
    { source: { type: "spooldir", spoolDir: tempDir() } },
    Buffer.from("a\n\xff\n", "latin1"),
  );
  expect(last).toMatchObject([
    { outcome: "delivered" },
    { kind: "source", outcome: "set aside", reason: expect.stringContaining("ERR_DECODE") },
  ]);
});

test("multiplexing names the value that has no channel", async () => {
  const source = {
    ...avroSource,
    "selector.type": "multiplexing",
    "selector.header": "app",
    "selector.mapping.cart": "c",
  };
  const withApp = async (app) => (await tried({ source }, "a", { headers: new Map([["app", app]]) })).last[0];
  expect(await withApp("cart")).toMatchObject({ outcome: "delivered" });
  expect(await withApp("Cart")).toMatchObject({
    outcome: "dropped",
    reason: expect.stringContaining('app is "Cart"'),
  });
});

test.each([
  [
    { type: "file_roll", "sink.directory": "/none", "sink.pathManager.extension": "log" },
    /^file:\/\/\/none\/\d+-1\.log$/,
  ],
  [hdfs("s3a://bucket/x", { "hdfs.fileType": "Parquet" }), /^s3a:\/\/bucket\/x\/FlumeData\.\d+\.parquet$/],
  [hdfs("/x", { "hdfs.codeC": "gzip" }), /^hdfs:\/\/nn\/x\/FlumeData\.\d+\.gz$/],
  [{ ...kafka, "kafka.topic": "out", defaultPartitionId: 2 }, /^topic out, partition 2$/],
])("the sink names its destination: %j", async (sink, destination) => {
  const { last } = await tried({ sink }, "{}", { hadoopConf: { "fs.defaultFS": "hdfs://nn" } });
  expect(last[0].destination).toMatch(destination);
});

test("Parquet's columns are checked", async () => {
  const sink = hdfs("file:///none", { "hdfs.fileType": "Parquet", "hdfs.columns": "status int" });
  const { last } = await tried({ sink }, '{"status":200}\n{"status":"OK"}\n');
  expect(last).toMatchObject([
    { outcome: "delivered" },
    { outcome: "set aside", reason: expect.stringContaining("status") },
  ]);
});

test("a Kafka channel of bodies names its topic, and loses the headers that a path needs", async () => {
  const config = { channel: { ...kafka, parseAsFlumeEvent: false }, sink: hdfs("hdfs://nn/%{app}") };
  const { text } = await tried(config, "a", { headers: new Map([["app", "cart"]]) });
  expect(text).toMatch(/channel c \(kafka\) -> topic flume-channel\n.*headers \{\}\n.*\n.*no header app/);
});

test("an event is followed over a hop, but not round a loop", async () => {
  const sink = { type: "avro", hostname: "localhost", port: 4141 };
  const receiver = flow({
    source: { ...avroSource, port: 4141, "compression-type": "deflate" },
    sink,
  }).replace(/^a\./gm, "b.");
  const { events, text } = await tried(`${flow({ source: avroSource, sink })}\n${receiver}`, "a", {
    name: "a",
  });
  expect(events[0].steps.map(({ agent, name }) => agent + name).join()).toBe("ar,ac,ak,br,bc,bk");
  expect(text).toMatch(/-> localhost:4141\n.*compression-type is none[\s\S]*go round for ever/);
});
