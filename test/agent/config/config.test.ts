import { expect, test } from "vitest";
import { checkConfig } from "../../../src/agent/index.ts";
import { avroSink, avroSource, configFile, flow, isAdvice, keysOf } from "../support.ts";

const good = { source: avroSource, sink: avroSink(4141) };
const hdfs = { type: "hdfs", "hdfs.path": "/logs", "hdfs.fileType": "DataStream" };

async function problemsOf(text, options = {}) {
  const { problems } = await checkConfig({
    name: "a",
    file: configFile(text),
    env: { PORT: "41" },
    ...options,
  });
  return problems
    .filter(({ message }) => !isAdvice(message))
    .map(({ severity, line, message }) => `${severity} ${line}: ${message}`);
}

test.each([
  ["as it is", (text) => text],
  ["with a BOM, CRLF and stray blanks", (text) => `\ufeff${text.replaceAll("\n", " \t\r\n  ")}`],
  ["with types in capitals", (text) => text.replaceAll("avro", "AVRO")],
  ["with a Java class name", (text) => text.replace("memory", "org.apache.flume.channel.MemoryChannel")],
  ["with an empty value", (text) => `${text}\na.channels.c.capacity = x\na.channels.c.capacity =`],
  ["with a feature switched off", (text) => `${text}\na.sinks.k.ssl = FALSE`],
  ["with variables", (text) => text.replace("4141", "${env:PORT}${env:UNSET:-41}")],
  ["beside another agent", (text) => `${text}\nb.channels = c\nb.channels.c.type = nonsense`],
])("accepts a config %s", async (_, change) => {
  expect(await problemsOf(change(flow(good)))).toEqual([]);
});

test.each([
  ["a.sinks.k.type = avor", /type is "avor", which is not a type of sink. Use one of avro, /],
  ["a.sources.r.type = jms", /"jms", a source that howdah does not have yet/],
  ["a.sinks.k.type = com.example.Sink", /"com.example.Sink", a Java class/],
  ["a.sinks.k.port = 4141 # the collector", /port is "4141 # the collector", which has a comment/],
  ["a.sinks.k.port = ${env:UNSET}", /variable UNSET is not set/],
  ["a.sinks.k.channel = d", /names "d", which is not among the agent's channels \(c\)/],
  ["a.sinks.k.batch-size = 101", /is 101, above the transactionCapacity of channel c \(100\)/],
  ["a.channels.c.transactionCapacity = 101", /above the capacity \(100\)/],
  ["a.sources.r.interceptors = i", /interceptors.i.type is missing/],
  [
    "a.sources.r.selector.type = com.example.Selector",
    /selector.type is "com.example.Selector", a Java class/,
  ],
  ["a.sources.r.selector.optional = d", /names "d", which is not among the source's channels/],
  ["a.sinkgroups = g", /sinkgroups.g.sinks is missing/],
  ["a.sinks.k.type = mine.mjs", /there is no module .*mine.mjs/],
  ["a.sinks.k.port = ${a.sinks.k.port}", /refers to itself/],
])("refuses `%s`, with its line", async (line, message) => {
  const problems = await problemsOf(`${flow(good)}\n${line}`);
  expect(problems).toEqual([expect.stringMatching(message)]);
  expect(problems[0]).toMatch(/^error 13: a\./);
});

test.each([
  [{ "hdfs.codeC": "gzip" }, /codeC is set, but a DataStream is not compressed/],
  [{ "hdfs.fileType": "CompressedStream" }, /codeC is missing/],
  [{ "hdfs.fileType": "SequenceFile", "hdfs.codeC": "lzop" }, /"lzop", which howdah does not support yet/],
  [{ serializer: "com.example.Csv$Builder" }, /Csv\$Builder", a Java class that howdah does not have/],
  [{ "hdfs.kerberosPrincipal": "flume" }, /kerberosKeytab is missing/],
  [{ "hdfs.path": "file://logs/today" }, /three slashes/],
  [{ "hdfs.path": "" }, /hdfs.path is missing/],
  [{ "hdfs.path": "gs://127.0.0.1/logs" }, /does not support gs:\/\/ yet/],
  [{ "hdfs.path": "/logs/%H:%M" }, /a name with a colon/],
  [{ "hdfs.filePrefix": "%[host]" }, /%\[host\] is not an escape/],
  [{ "hdfs.timeZone": "Mars/Olympus" }, /not a time zone/],
  [{ "hdfs.timeZone": "GMT+99" }, /not a time zone/],
])("refuses an HDFS sink with %j", async (keys, message) => {
  expect(await problemsOf(flow({ ...good, sink: { ...hdfs, ...keys } }))).toEqual([
    expect.stringMatching(message),
  ]);
});

test("refuses a construct of Java's patterns that has no equivalent, by name", async () => {
  const spool = (includePattern) =>
    flow({ ...good, source: { type: "spooldir", spoolDir: "/x", includePattern } });
  expect(await problemsOf(spool("\\\\X"))).toEqual([expect.stringMatching(/uses a grapheme cluster/)]);
  expect(await problemsOf(spool("app\\\\-\\\\d+\\\\.log"))).toEqual([]);
});

test("warns of unknown keys, with the likely key", async () => {
  const sink = { ...hdfs, rollCount: 0, "hdfs.rolsize": 0, colour: "red" };
  expect(
    await problemsOf(`${flow({ ...good, sink })}\na.sinks.unlisted.type = avro\na.sinks.unlisted.port = 1`),
  ).toEqual([
    "warning 13: a.sinks.k.rollCount is ignored. Did you mean hdfs.rollCount?",
    "warning 14: a.sinks.k.hdfs.rolsize is ignored. Did you mean hdfs.rollSize?",
    expect.stringMatching(/^warning 15: a.sinks.k.colour is ignored. It is not/),
    "warning 16: a.sinks.unlisted.type is ignored, like every key of unlisted, which is not listed in a.sinks.",
  ]);
});

test("reports every error at once, and names the agents that there are", async () => {
  const text = flow({ source: { type: "avro" }, sink: { type: "nope" } });
  const keys = (await problemsOf(text)).map((line) => line.split(" ")[2]);
  expect(keys).toEqual(["a.sources.r.bind", "a.sources.r.port", "a.sinks.k.type"]);
  expect(await problemsOf(text, { name: "A" })).toEqual([expect.stringMatching(/no agent "A".*It has a\./)]);
});

test("a value in another charset is an error, and a comment in one is none", async () => {
  const text = Buffer.from(
    `# café\n${flow({ ...good, sink: { ...good.sink, hostname: "café" } })}`,
    "latin1",
  );
  expect(await problemsOf(text)).toEqual([expect.stringMatching(/hostname is .*not UTF-8/)]);
});

const second = (keys) => `\na.sources = r s${keysOf("sources.s", { channels: "c", ...keys })}`;
const tail = { type: "taildir", filegroups: "g", "filegroups.g": "/logs/app" };
const port80 = { ...avroSource, port: 80 };

test.each([
  [
    "two sources on one port",
    flow({ ...good, source: port80 }) + second({ ...port80, type: "http" }),
    /^error 17: a.sources.s.port gives TCP port 80 of 127.0.0.1, as does a.sources.r.port\./,
  ],
  [
    "two file channels in the default folder",
    `${flow({ ...good, channel: { type: "file" } })}\na.channels = c d\na.channels.d.type = file`,
    /^error 14: a.channels.d.dataDirs gives .*file-channel.data, as does a.channels.c.dataDirs/,
  ],
  [
    "two taildir sources with the default position file",
    flow({ ...good, source: tail }) + second(tail),
    /^error \d+: a.sources.s.positionFile gives .*taildir_position.json, .* Give each its own/,
  ],
  [
    "a channel with no sink",
    flow(good).replace(/^a.sinks.*/gm, ""),
    /^warning 2: .* c, which no sink takes from/,
  ],
  [
    "a misspelt agent",
    `${flow(good)}\nA.sinks.k.ssl = true`,
    /^warning 13: .* there is no agent A\. .* has a\./,
  ],
  [
    "only the missing channels of a source with an interceptor",
    flow({
      ...good,
      source: { ...avroSource, channels: "", interceptors: "i", "interceptors.i.type": "host" },
    }),
    /^error \d+: a.sources.r.channels is missing/,
  ],
  [
    "a priority for a sink that is not in the group",
    `${flow(good)}\na.sinkgroups = g${keysOf("sinkgroups.g", { sinks: "k", "processor.type": "failover", "processor.priority.k1": 1 })}`,
    /^warning 16: .*priority.k1 is ignored.* not among the group's sinks \(k\)/,
  ],
  [
    "a syslog source with bind",
    flow({ ...good, source: { ...port80, type: "syslogtcp" } }),
    /^warning 6: .*bind is ignored. Did you mean host\?/,
  ],
])("finds %s", async (_, text, message) => {
  expect(await problemsOf(text)).toEqual([expect.stringMatching(message)]);
});

test("TCP and UDP may share a port", async () => {
  const text = flow({ ...good, source: port80 }) + second({ ...port80, type: "netcatudp" });
  expect(await problemsOf(text)).toEqual([]);
});
