import { expect, test } from "vitest";
import { checkConfig } from "../../../src/agent/index.ts";
import { avroSink, avroSource, configFile, keysOf, receiver, runFlow, send } from "../support.ts";
import { flowWith, hdfsSink, intercepted, problemsOf, taildir } from "./support.ts";

const stream = { ...hdfsSink, "hdfs.fileType": "DataStream" };
const spool = { type: "spooldir", spoolDir: "/x" };
const avro = avroSink(1);

test.each([
  ["sink", stream, { "hdfs.roundValue": 120 }, { "hdfs.round": true }],
  ["sink", stream, { "hdfs.roundUnit": "day" }, { "hdfs.round": true }],
  ["sink", stream, { "hdfs.writeFormat": "Json" }, { "hdfs.fileType": "SequenceFile" }],
  ["sink", stream, { "hdfs.timeZone": "Mars" }, { "hdfs.filePrefix": "%H" }],
  ["sink", hdfsSink, { serializer: "com.example.Csv" }, { "hdfs.fileType": "DataStream" }],
  ["sink", stream, { "serializer.compressionCodec": "lzo" }, { serializer: "avro_event" }],
  [
    "sink",
    { ...stream, serializer: "avro_event" },
    { "serializer.appendNewline": 0 },
    { serializer: "text" },
  ],
  [
    "sink",
    { type: "file_roll", "sink.directory": "/x" },
    { "sink.serializer.syncIntervalBytes": "2m" },
    { "sink.serializer": "avro_event" },
  ],
  ["sink", avro, { "compression-level": "best" }, { "compression-type": "deflate" }],
  ["sink", avro, { "host-selector": "com.example.Mine" }, { "client.type": "default_loadbalance" }],
  ["sink", avro, { "max-attempts": "many" }, { "client.type": "default_failover" }],
  ["source", spool, { "deserializer.schemaType": "URL" }, { deserializer: "AVRO" }],
  [
    "source",
    { ...spool, deserializer: "AVRO" },
    { "deserializer.outputCharset": "x" },
    { deserializer: "LINE" },
  ],
  ["source", taildir, { "filegroups.old": "/logs/*.log" }, { filegroups: "g old" }],
  ["source", { type: "exec", command: "true" }, { restartThrottle: -1 }, { restart: true }],
  ["source", { type: "syslogudp", port: 0 }, { "format.search": "(" }, { "format.regex": "a" }],
  ["source", { type: "http", port: 0 }, { "SslContextFactory.provider": "x" }, { ssl: true, keystore: "x" }],
])("in a %s %j, %j is an error only once it is read", async (kind, base, bad, use) => {
  const [key] = Object.keys(bad);
  const unread = await problemsOf({ [kind]: { ...base, ...bad } });
  expect(unread[0]).toContain(`${key} is not used with these settings.`);
  expect(unread.filter((problem) => problem.startsWith("error"))).toEqual([]);
  const read = await problemsOf({ [kind]: { ...base, ...bad, ...use } });
  expect(read).toEqual([expect.stringMatching(new RegExp(`^error: \\S+${key} is "`))]);
});

test("a key with no effect, and the priority of a sink outside the group, may hold anything", async () => {
  expect(await problemsOf({ source: { ...avroSource, threads: "${env:UNSET} # x" } })).toEqual([]);
  const group = { sinks: "k", "processor.type": "failover", "processor.priority.old": "high" };
  const problems = await problemsOf(`${flowWith()}\na.sinkgroups = g${keysOf("sinkgroups.g", group)}`);
  expect(problems).toEqual([expect.stringMatching(/^warning: .*priority.old is not used/)]);
});

test("a number that Flume replaces by its default is replaced here too", async () => {
  const sent = await receiver();
  const { agent, troubles } = await runFlow({
    source: avroSource,
    channel: { capacity: 0 },
    sink: { ...avroSink(sent.port), "batch-size": 0, "connect-timeout": -1, "compression-level": 10 },
  });
  await send(agent, ["one"]);
  await agent.stop();
  expect(sent.bodies()).toEqual(["one"]);
  expect(troubles()).toEqual(Array(4).fill(expect.stringContaining("As in Flume, the default is used.")));
});

test.each([
  { sink: { ...hdfsSink, "hdfs.path": "hdfs://127.0.0.1/logs # by day" } },
  { sink: { ...hdfsSink, "hdfs.path": "hdfs://127.0.0.1/logs\t#note: by day" } },
  { sink: { ...hdfsSink, "hdfs.filePrefix": "app // the name" } },
  { sink: { ...hdfsSink, "hdfs.fileSuffix": "# none" } },
  { sink: { ...hdfsSink, "hdfs.rollSize": "0#never" } },
  { sink: { type: "null # for now" } },
  { sink: { type: "null", channel: "c ; the only one" } },
  { channel: { type: "file", dataDirs: "/data # the big disk" } },
  { source: { ...taildir, "filegroups.g": "/logs/app.* # all of them" } },
  { source: { ...taildir, channels: "c # d" } },
  intercepted({ type: "search_replace", searchPattern: "\\\\d{16} # card numbers" }),
])("a comment after a value is named: %j", async (parts) => {
  expect(await problemsOf(parts)).toEqual([expect.stringMatching(/^error: .*has a comment after the value/)]);
});

test("a # may belong to a value", async () => {
  for (const parts of [
    { sink: { ...hdfsSink, "hdfs.path": "hdfs://127.0.0.1/c#/room \\#1", "hdfs.inUsePrefix": "#" } },
    intercepted({ type: "search_replace", searchPattern: "^(.*) # id (.*)$", replaceString: "card ####" }),
    intercepted({ type: "regex_filter", regex: "(?x) a # the letter" }),
  ])
    expect(await problemsOf(parts)).toEqual([]);
  expect(await problemsOf(intercepted({ type: "static", value: "prod # or test" }))).toEqual([
    expect.stringMatching(/^warning: .*has a comment/),
  ]);
});

test("quotes around a value are named, and a backslash keeps them", async () => {
  for (const dataDirs of ['"/data"', "'/data'", "“/data”"])
    expect(await problemsOf({ channel: { type: "file", dataDirs } })).toEqual([
      expect.stringMatching(/^error.*in quotes/),
    ]);
  const filtering = (regex) => problemsOf(intercepted({ type: "regex_filter", regex }));
  expect(await filtering('"GET .*"')).toEqual([expect.stringMatching(/^warning.*in quotes/)]);
  expect(await filtering('\\"GET .*"')).toEqual([]);
});

const lines = (count, lineOf) => Array.from({ length: count }, (_, at) => `\n${lineOf(at)}`).join("");

test.each([
  ["4 MiB", () => `#${"x".repeat(4 * 2 ** 20)}`],
  ["line 1 is over 1 MiB", () => `a = ${"x".repeat(2 ** 20)}`],
  ["100,000 lines", () => "\n".repeat(100_000)],
  ["UTF-16", () => Buffer.from("a.channels = c", "utf16le")],
  ["line 2 has a malformed Unicode escape", () => "# C:\\users\na.dir = C:\\users"],
])("a config is refused as a whole for: %s", async (message, text) => {
  await expect(checkConfig({ file: configFile(text()) })).rejects.toThrow(message);
});

test.each([
  ["1,000 names", () => `\na.sinks = ${"k ".repeat(1001)}`],
  ["past 1 MiB", () => `\nbig = ${"x".repeat(2 ** 19)}\na.sinks.k.hostname = ${"${big}".repeat(3)}`],
  [
    "over 8 MiB",
    () => `\nbig = ${"x".repeat(2 ** 19)}${lines(17, (at) => `a.sinks.k.hosts.h${at} = ${at}\${big}`)}`,
  ],
])("a value is refused for: %s", async (message, more) => {
  expect(await problemsOf(flowWith() + more())).toEqual([expect.stringContaining(message)]);
});

test("of thousands of warnings, the first 1,000 are given, and they hide no error", async () => {
  const problems = await problemsOf(
    `${flowWith()}${lines(3000, (at) => `a.sinks.k${at}.type = null`)}\na.sinks.k.port = x`,
  );
  expect([problems.length, problems.at(-1)]).toEqual([1001, expect.stringMatching(/^error/)]);
});

test.each([
  intercepted({ type: "regex_extractor", regex: "(?:(a)|b)+", serializers: "s", "serializers.s.name": "h" }),
  { source: { type: "syslogtcp", host: "127.0.0.1", port: 5140, "format.regex": "(?:(a)|b)+" } },
])("a group that could have another value than in Java is not used: %#", async (parts) => {
  expect(await problemsOf(parts)).toContainEqual(expect.stringMatching(/^error: .*group 1 is in a repeat/));
});
