import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { howdah, projectRoot } from "../../../harness/process.ts";
import { encodeRecord } from "../../../src/agent/aside/record.ts";
import { ReplayQueue } from "../../../src/agent/aside/replay-queue.ts";
import { Importer } from "../../../src/agent/aside-tool/importer.ts";
import { openPlaces } from "../../../src/agent/aside-tool/places.ts";
import { readSetAside, replaySetAside } from "../../../src/agent/index.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { recordsIn } from "../../support/aside.ts";
import { tempDir } from "../../support/temp.ts";
import {
  avroSink,
  avroSource,
  configFile,
  eventually,
  flow,
  keysOf,
  numbered,
  receiver,
  runConfig,
  send,
} from "../support.ts";
import { bodiesOf, failingOn, fileChannelIn, intercepting, moduleFile } from "./support.ts";

const OLD_FILES = join(projectRoot, "test/fixtures/set-aside-0.1.0");
const VERSION_1 = join(projectRoot, "test/fixtures/aside-v1");
const reason = { code: "ERR_TEST", message: "It is a test." };
const SOURCE = { kind: "source", name: "r" };
const SINK = { kind: "sink", name: "k" };
const recordsOf = (bodies, component) =>
  Buffer.concat(bodies.map((body) => encodeRecord({ event: { body }, reason, component })));

function plant(folder, name, bytes) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), bytes);
}

function optionsFor(file, more = {}) {
  const problems = [];
  return { file, name: "a", log: () => {}, onProblem: (text) => problems.push(text), problems, ...more };
}

async function replay(file, more) {
  const options = optionsFor(file, more);
  return { ...(await replaySetAside(options)), problems: options.problems };
}

async function listed(file, more) {
  const records = [];
  for await (const { record } of readSetAside(optionsFor(file, more))) records.push(record);
  return records;
}

const appending = (text) => ({ type: "search_replace", searchPattern: "\\\\z", replaceString: text });
const textSink = (path) => ({ type: "hdfs", "hdfs.path": path, "hdfs.fileType": "DataStream" });
const linesIn = (folder) =>
  readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .flatMap(({ name }) => readFileSync(join(folder, name), "utf8").split("\n").slice(0, -1));

test("a running agent replays each event once, from the interceptor that rejected it", async () => {
  const [next, dir] = [await receiver(), tempDir()];
  const config = (mask) =>
    flow({ source: avroSource, channel: fileChannelIn(dir), sink: avroSink(next.port) }) +
    intercepting({ before: appending("<"), mask: { type: failingOn(mask) }, after: appending(">") });
  const { agent, file } = await runConfig(config(/bad|worse/));
  await send(agent, ["good", "bad", "worse"]);
  writeFileSync(file, config(/worse/));
  await agent.reload();
  expect(await replay(file)).toEqual({ replayed: 2, inLocalStore: 1, undelivered: 0, problems: [] });
  expect(await listed(file)).toMatchObject([{ body: "worse<", component: { name: "mask" } }]);
  await eventually(() => expect(next.bodies()).toEqual(["good<>", "bad<>"]));
});

test("an interceptor that has taken the name of one that the event passed is not skipped", async () => {
  const [next, dir] = [await receiver(), tempDir()];
  const base = flow({ source: avroSource, channel: fileChannelIn(dir), sink: avroSink(next.port) });
  const { agent } = await runConfig(
    base + intercepting({ i1: appending("<"), i2: { type: failingOn(/card/) } }),
  );
  await send(agent, ["card 4111"]);
  await agent.stop();
  const mask = { type: "search_replace", searchPattern: "[0-9]", replaceString: "x" };
  await replay(configFile(base + intercepting({ i1: mask, i2: appending("<"), i3: appending("<") })));
  expect(next.bodies()).toEqual(["card xxxx<<"]);
});

test("two replays at once, with the agent stopped, give each event once, and a sink's to that sink alone", async () => {
  const [one, other, dir] = [await receiver(), await receiver(), tempDir()];
  plant(
    join(dir, "aside"),
    "1.aside.jsonl",
    Buffer.concat([recordsOf(["both"], SOURCE), recordsOf(["one"], SINK)]),
  );
  const file = configFile(
    `${flow({ source: avroSource, channel: fileChannelIn(dir), sink: avroSink(one.port) })}
    a.channels = c d\na.sinks = k l\na.sources.r.channels = c d\na.channels.d.type = memory${keysOf("sinks.l", { channel: "d", ...avroSink(other.port) })}`,
  );
  const outcomes = await Promise.all([replay(file), replay(file)]);
  expect(outcomes.map(({ replayed }) => replayed).sort()).toEqual([0, 2]);
  expect([one.bodies(), other.bodies()]).toEqual([["both", "one"], ["both"]]);
  expect(await listed(file)).toEqual([]);
});

test("a replay that is cut short in mid-file goes on where the channel has got to", async () => {
  const [next, dir] = [await receiver(), tempDir()];
  plant(join(dir, "aside"), "1.aside.jsonl", recordsOf(numbered(50), SOURCE));
  const config = (capacity, sink) =>
    configFile(
      flow({
        source: avroSource,
        channel: { ...fileChannelIn(dir), capacity, transactionCapacity: capacity },
        sink,
      }),
    );
  const down = { type: moduleFile("export default () => ({ deliver() { throw new Error('Down'); } });") };
  await expect(replay(config(20, { ...down, batchSize: 5 }), { timeoutMs: 300 })).rejects.toThrow(
    "stay queued",
  );
  await replay(config(35, { ...avroSink(next.port), "batch-size": 5 }));
  expect(next.bodies()).toEqual(numbered(50));
});

test("a replay goes through when the channel is full, and its sink waits for room in the store", async () => {
  const dir = tempDir();
  plant(join(dir, "aside"), "1.aside.jsonl", recordsOf(["mended"], SOURCE));
  const type = moduleFile(`export default () => ({
    deliver(events, { reject }) { for (const event of events) if (String(event.body) === "bad") reject(event, "No."); },
  });`);
  const channel = { ...fileChannelIn(dir), capacity: 1, transactionCapacity: 1 };
  const { agent, file, log } = await runConfig(
    `${flow({ source: avroSource, channel, sink: { type, batchSize: 1 } })}\na.aside.maxBytes = 4096`,
  );
  await send(agent, ["bad"]);
  await eventually(() => expect(log.join()).toContain("aside.maxBytes"));
  expect(await replay(file)).toMatchObject({ replayed: 1, problems: [] });
  expect(await listed(file)).toMatchObject([{ body: "bad" }]);
});

test("a file that is damaged, or names a component that is gone, stays whole and is reported", async () => {
  const [next, dir] = [await receiver(), tempDir()];
  const folder = join(dir, "aside");
  plant(folder, "1.aside.jsonl", `${recordsOf(["a"], SOURCE)}{"version":1,`);
  plant(folder, "2.aside.jsonl", recordsOf(["b"], { kind: "sink", name: "old" }));
  plant(folder, "3.aside.jsonl", recordsOf(["c"], SOURCE));
  const text = flow({ source: avroSource, channel: fileChannelIn(dir), sink: avroSink(next.port) });
  expect(await replay(configFile(text))).toMatchObject({
    replayed: 1,
    problems: [expect.stringMatching(/Line 2 of .* is not a record/), expect.stringContaining("no sink old")],
  });
  await replay(configFile(text.replaceAll("sinks.k.", "sinks.old.").replace("sinks = k", "sinks = old")));
  expect(next.bodies()).toEqual(["c", "b"]);
});

test("records in HDFS go through a source's interceptors on request, and leave the folder", async () => {
  await using cluster = await startCluster();
  await using fs = await connect(undefined, { conf: cluster.conf });
  await fs.mkdir("/logs/_set-aside", { recursive: true });
  await fs.writeFile("/logs/_set-aside/FlumeData.1.aside.jsonl", recordsOf(["a", "b"], SINK));
  const file = configFile(
    flow({ source: avroSource, channel: fileChannelIn(tempDir()), sink: textSink("/logs/%{key}") }) +
      intercepting({ i: { type: "static" } }),
  );
  const options = { hadoopConf: cluster.conf, through: "r" };
  expect(await listed(file, options)).toMatchObject([{ body: "a" }, { body: "b" }]);
  expect(await replay(file, options)).toMatchObject({ replayed: 2, problems: [] });
  const [name] = await fs.readdir("/logs/value");
  expect(await fs.readFile(`/logs/value/${name}`, "utf8")).toBe("a\nb\n");
  expect(await fs.readdir("/logs/_set-aside")).toEqual([]);
});

test("events are found and replayed after the mend has moved the sink's folder", async () => {
  const [out, dir] = [tempDir(), tempDir()];
  const config = (path) =>
    flow({ source: avroSource, channel: fileChannelIn(dir), sink: textSink(`file://${out}/${path}`) });
  const { agent, log } = await runConfig(config("%Y"));
  await send(agent, ["a", "b"]);
  await eventually(() => expect(log.join()).toContain("is set aside"));
  await agent.stop();
  const file = configFile(config("all"));
  expect(await listed(file)).toMatchObject([{ body: "a" }, { body: "b" }]);
  expect(await replay(file)).toMatchObject({ replayed: 2, problems: [] });
  expect([linesIn(join(out, "all")), await listed(file)]).toEqual([["a", "b"], []]);
});

test.each(["", "/_set-aside/"])(
  "the operator names a folder as OLD%s, and its output is left alone",
  async (end) => {
    const [old, out] = [tempDir(), tempDir()];
    cpSync(join(OLD_FILES, "text"), old, { recursive: true });
    plant(old, "FlumeData.1", "output\n");
    const file = configFile(
      flow({ source: avroSource, channel: fileChannelIn(tempDir()), sink: textSink(`file://${out}`) }),
    );
    expect(await replay(file, { folder: `file://${old}${end}` })).toMatchObject({
      replayed: 4,
      problems: [],
    });
    expect([linesIn(out).length, linesIn(old)]).toEqual([4, ["output"]]);
    expect((await replay(file, { folder: `file://${old}/typo` })).problems).toEqual([
      expect.stringContaining("There is no folder"),
    ]);
  },
);

test.each([
  ["rename", "before"],
  ["rename", "after"],
  ["remove", "before"],
  ["remove", "after"],
])("an import that dies at the %s, %s it, neither loses nor repeats", async (step, when) => {
  const [out, dir] = [tempDir(), tempDir()];
  plant(join(out, "_set-aside"), "FlumeData.1.aside.jsonl", recordsOf(["a", "b"], SINK));
  const file = configFile(
    flow({ source: avroSource, channel: fileChannelIn(dir), sink: textSink(`file://${out}`) }),
  );
  const { store, sinkPlaces } = await openPlaces(optionsFor(file));
  const [{ folder, sinks }] = sinkPlaces;
  async function dying(...names) {
    if (when === "after") await folder[step](...names);
    throw new Error("Killed");
  }
  const importer = new Importer(join(store.folder, "import"), new ReplayQueue(store.folder), undefined);
  const importing = importer.import(
    { folder: { ...folder, [step]: dying }, sinks },
    "FlumeData.1.aside.jsonl",
  );
  await expect(importing).rejects.toThrow("Killed");
  expect(await replay(file)).toMatchObject({ problems: [] });
  expect(linesIn(out)).toEqual(["a", "b"]);
  expect([...readdirSync(join(out, "_set-aside")), ...readdirSync(join(store.folder, "import"))]).toEqual([]);
});

test.each([
  ["text", {}, {}],
  ["headers", { serializer: "header_and_text" }, { app: "shop" }],
  ["avro", { serializer: "avro_event" }, { app: "shop" }],
  ["gzip", { "hdfs.fileType": "CompressedStream", "hdfs.codeC": "gzip" }, {}],
  ["sequence", {}, { timestamp: expect.stringMatching(/^\d{13}$/) }],
  ["sequence-text", {}, { timestamp: expect.stringMatching(/^\d{13}$/) }],
])("a %s file of release 0.1.0 is listed and replayed", async (kind, keys, headers) => {
  const out = tempDir();
  cpSync(join(OLD_FILES, kind), out, { recursive: true });
  const sink = { ...textSink(`file://${out}`), ...keys };
  const file = configFile(flow({ source: avroSource, channel: fileChannelIn(tempDir()), sink }));
  const bodies = ["first line", "Object {a=b} é\tx", "", "last"];
  expect((await listed(file)).map(({ body, headers, reason }) => [body, headers, reason.code])).toEqual(
    bodies.map((body) => [body, headers, "ERR_UNRECORDED"]),
  );
  expect(await replay(file)).toMatchObject({ replayed: 4, problems: [] });
  expect(await listed(file)).toEqual([]);
  if (kind === "text") expect(linesIn(out)).toEqual(bodies);
});

test("the command lists, shows and replays a store in version 1 of the format", async () => {
  const [next, dir] = [await receiver(), tempDir()];
  cpSync(VERSION_1, join(dir, "aside"), { recursive: true });
  const file = configFile(
    flow({ source: avroSource, channel: fileChannelIn(dir), sink: avroSink(next.port) }),
  );
  const aside = (...args) => howdah(["aside", ...args, "-f", file, "-n", "a"]);
  const [list, show] = await Promise.all([aside("list"), aside("show", "--reason", "err_module_failed")]);
  expect(list.stdout).toMatch(/^ +2 {2}ERR_MODULE_FAILED, by interceptor mask of source r, last at 20/m);
  expect(show.stdout).toMatch(/origin +\S+app\.log at offset 5\n.*\n +body +bad \\u001b\[2J/);
  expect(await aside("replay")).toMatchObject({ code: 0, stdout: "Events replayed: 2.\n" });
  expect(next.events.map(({ body }) => body.toString("latin1"))).toEqual(["bad \x1b[2J", "bad \xff"]);
  expect(bodiesOf(recordsIn(dir))).toEqual([]);
});
