import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Exit } from "../../../src/agent/aside/exit.ts";
import { countRecords } from "../../../src/agent/aside/record-file.ts";
import { ReplayQueue } from "../../../src/agent/aside/replay-queue.ts";
import { AsideStore } from "../../../src/agent/aside/store.ts";
import { Reporter } from "../../../src/agent/contracts/reporter.ts";
import regexExtractor from "../../../src/agent/interceptors/regex-extractor.ts";
import regexFilter from "../../../src/agent/interceptors/regex-filter.ts";
import removeHeader from "../../../src/agent/interceptors/remove-header.ts";
import searchReplace from "../../../src/agent/interceptors/search-replace.ts";
import { interceptorFrom } from "../../../src/agent/modules/modules.ts";
import { ChannelProcessor } from "../../../src/agent/runtime/channel-processor.ts";
import { entranceFor } from "../../../src/agent/runtime/replay/entrances.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { recordsIn } from "../../support/aside.ts";
import { tempDir } from "../../support/temp.ts";
import { fileChannel, memoryChannel, settingsOf, takeBodies } from "../sources/source-rig.ts";
import { avroSink, avroSource, eventually, flow, numbered, receiver, runConfig, send } from "../support.ts";
import { bodiesOf, failingOn, fileChannelIn, intercepting, moduleFile } from "./support.ts";

test("a module that throws on one line of 200 costs that line, which only its owner can read", async () => {
  const [next, dir, logs] = [await receiver(), tempDir(), tempDir()];
  const [file, lines] = [join(logs, "app.log"), numbered(200).with(77, "card 4111222233334444")];
  writeFileSync(file, `${lines.join("\n")}\n`);
  const source = { type: "taildir", filegroups: "f", "filegroups.f": file, positionFile: join(logs, "at") };
  const { agent, troubles } = await runConfig(
    flow({ source, channel: fileChannelIn(dir), sink: avroSink(next.port) }) +
      intercepting({ tag: { type: "static" }, mask: { type: failingOn(/4111/) } }),
    { drain: true },
  );
  await agent.stopped;
  expect(next.bodies()).toEqual(lines.toSpliced(77, 1));
  const folder = join(dir, "aside");
  expect(recordsIn(folder)).toMatchObject([
    {
      event: { headers: new Map([["key", "value"]]), body: Buffer.from(lines[77]) },
      reason: { code: "ERR_MODULE_FAILED", message: expect.stringContaining("Unable to mask card 4111") },
      origin: { file, offset: lines.join("\n").indexOf("card") },
      component: { kind: "interceptor", name: "mask", source: "r", passed: [expect.any(String)] },
    },
  ]);
  const modes = [folder, join(folder, readdirSync(folder)[0])].map((path) => statSync(path).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600]);
  expect(troubles()).toEqual([
    expect.stringMatching(/app\.log at offset .*module\.mjs failed on the event: Unable to mask … …/),
  ]);
});

test("a sink module rejects an event, and the rest of its batch is delivered once", async () => {
  const dir = tempDir();
  const type = moduleFile(`export default ({ log }) => ({
    deliver(events, { reject }) {
      for (const event of events) String(event.body) === "bad" ? reject(event, "No.") : log("got " + event.body);
    },
  });`);
  const { agent, log } = await runConfig(
    flow({ source: avroSource, channel: fileChannelIn(dir), sink: { type } }),
  );
  await send(agent, ["a", "bad", "b"]);
  await eventually(() => expect(bodiesOf(recordsIn(dir))).toEqual(["bad"]));
  expect(recordsIn(dir)).toMatchObject([
    { component: { kind: "sink", name: "k" }, origin: { channel: "c" } },
  ]);
  expect(log.filter((line) => line.includes("got"))).toEqual(["info sink k: got a", "info sink k: got b"]);
});

/** A source's output, with the test as the source. `interceptors` are pairs of a component and its keys. */
async function outputOn(channels, interceptors, { folder = tempDir(), ...limits } = {}) {
  const log = [];
  const report = new Reporter("source r", ({ message }) => log.push(message));
  const store = new AsideStore({ folder, maxBytes: 2 ** 30, maxFailuresInARow: 100, ...limits });
  const named = channels.map((part, index) => ({ name: `c${index}`, identity: `c${index}`, part, report }));
  await store.recover(named);
  const opened = interceptors.map(async ([component, keys = {}], index) => ({
    name: `i${index}`,
    intercept: await component.open({ "*": new Map(), ...settingsOf(component, keys) }, { report }),
    report: new Reporter("interceptor", () => {}),
  }));
  const route = {
    interceptors: await Promise.all(opened),
    selector: { isRepeatable: true, share: (required) => channels.map(() => ({ required })) },
    channels: named,
  };
  const output = new ChannelProcessor(route, report, new Exit("r", store, report));
  const put = (bodies, options) => output.put(EventBatch.from(bodies.map((body) => ({ body }))), options);
  return { store, route, report, output, put, log, folder, setAside: () => bodiesOf(recordsIn(folder)) };
}

const mask = () => [{ keys: {}, open: interceptorFrom(failingOn(/bad/)).open }];
const ENDLESS = `${"a".repeat(60)}!`;

test("a rejected event is traced to its file and offset, past the events that were dropped", async () => {
  const channel = await memoryChannel();
  const { put, folder, log } = await outputOn(
    [channel],
    [[regexFilter, { regex: "drop", excludeEvents: true }], mask(), mask()],
  );
  await put(["drop", "a", "drop", "drop", "bad", "b", "drop", "bad"], {
    origin: (index) => ({ file: "/var/log/app.log", offset: 10 * index }),
  });
  expect(await takeBodies(channel)).toEqual(["a", "b"]);
  expect(recordsIn(folder).map(({ origin }) => origin.offset)).toEqual([40, 70]);
  expect(log).toEqual([expect.stringContaining("/var/log/app.log at offset 40")]);
});

test.each([
  ["gives a promise", "async (event) => { throw new Error('No'); }"],
  ["throws what has no text", "() => { throw Object.create(null); }"],
  ["gives no body", "(event) => ({})"],
  [
    "spoils the event, and then throws",
    "(event) => { event.body.fill(0); event.headers.set('a', 'b'); throw 1; }",
  ],
])("a module that %s lets nothing through, and the event is kept as it came", async (_, code) => {
  const channel = await memoryChannel();
  const { open } = interceptorFrom(moduleFile(`export default () => ${code};`));
  const { put, folder } = await outputOn([channel], [[{ keys: {}, open }]]);
  await put(["secret"]);
  expect(channel.size).toBe(0);
  expect(recordsIn(folder).map(({ event }) => event)).toEqual([
    { headers: new Map(), body: Buffer.from("secret") },
  ]);
});

test("puts keep their order behind one that has to write records", async () => {
  const channel = await fileChannel();
  const { put, setAside } = await outputOn([channel], [mask()]);
  await Promise.all(numbered(40).map((line, at) => put(at % 7 === 0 ? [line, `bad ${at}`] : [line])));
  expect(await takeBodies(channel)).toEqual(numbered(40));
  expect(setAside()).toEqual([0, 7, 14, 21, 28, 35].map((at) => `bad ${at}`));
  expect(channel.cursors.size).toBe(0);
});

test.each([memoryChannel, fileChannel])("a batch that is refused leaves no record: %#", async (open) => {
  const channel = await open(2);
  const { put, folder, setAside } = await outputOn([channel], [mask()]);
  await put(["a", "b"]);
  await expect(put(["bad", "c"], { timeoutMs: 0 })).rejects.toMatchObject({ code: "ERR_CHANNEL_FULL" });
  expect(readdirSync(folder)).toEqual([]);
  await takeBodies(channel);
  await put(["bad", "c"]);
  expect(setAside()).toEqual(["bad"]);
});

test.each([
  ["before", []],
  ["after", ["bad"]],
])("after a crash just %s the commit, the record counts only if the commit does", async (when, expected) => {
  const channel = await fileChannel();
  let hasCrashed = false;
  const dying = {
    persistsCursors: true,
    cursors: new Map(),
    async put(...args) {
      if (when === "after") await channel.put(...args);
      hasCrashed = true;
      await new Promise(() => {});
    },
  };
  const { put, folder, setAside } = await outputOn([dying], [mask()]);
  void put(["a", "bad"]);
  await eventually(() => expect(hasCrashed).toBe(true));
  expect([readdirSync(folder).length, setAside()]).toEqual([1, []]);
  await outputOn([channel], [], { folder });
  expect([readdirSync(folder).length, setAside(), channel.cursors.size]).toEqual([
    expected.length,
    expected,
    0,
  ]);
});

const filesIn = (folder) => readdirSync(folder).map((name) => join(folder, name));

test.each(
  [0, 1].flatMap((lagging) => [
    [lagging, "bad", "bad"],
    [lagging, "bad", "good"],
    [lagging, "good", "bad"],
  ]),
)(
  "if channel %i lags, an event that is %s and then %s reaches each channel once",
  async (lagging, ...verdicts) => {
    const channels = [await fileChannel(2), await fileChannel(2)];
    const fickle = (batch, remove) => {
      if (verdicts.shift() !== "bad") return batch;
      remove(0, { code: "ERR_TEST", message: "Not now." });
      return batch.slice(1, 2);
    };
    const { put, folder, store, route, report } = await outputOn(channels, [
      [{ keys: {}, open: () => fickle }],
    ]);
    await channels[lagging].put(EventBatch.from([{ body: "x" }, { body: "y" }]));
    await expect(put(["e", "a"], { timeoutMs: 0 })).rejects.toMatchObject({ code: "ERR_CHANNEL_FULL" });
    await takeBodies(channels[lagging]);
    await put(["e", "a"], { alreadyHeld: channels.map((_, index) => index !== lagging) });
    expect(await countRecords(filesIn(folder))).toBe(1);
    const got = await Promise.all(channels.map((channel) => takeBodies(channel)));
    for (const { event, component } of recordsIn(folder))
      await entranceFor({ store, source: () => ({ part: route, report }) }, component).put(
        EventBatch.from([event]),
      );
    for (const [index, channel] of channels.entries())
      expect([...got[index], ...(await takeBodies(channel))].sort()).toEqual(["a", "e"]);
  },
);

test.each([0, 1])("after a crash, a record is for the one channel that committed it: %i", async (leading) => {
  const channels = [await fileChannel(), await fileChannel()];
  const stuck = { persistsCursors: true, cursors: new Map(), put: () => new Promise(() => {}) };
  const { put, folder } = await outputOn(channels.with(1 - leading, stuck), [mask()]);
  void put(["a", "bad"]);
  await eventually(() => expect(channels[leading].cursors.size).toBe(1));
  await outputOn(channels, [], { folder });
  expect(recordsIn(folder)).toMatchObject([{ component: { channels: [`c${leading}`] } }]);
});

test("files that wait for a replay leave room for more, up to the same bound again", async () => {
  const { put, folder } = await outputOn([await fileChannel()], [mask()], { maxBytes: 4096 });
  const queue = (id) =>
    new ReplayQueue(folder).add([{ path: filesIn(folder).find((path) => path.endsWith("jsonl")), id }]);
  await put(["bad 1"]);
  await queue("1");
  await put(["bad 2"], { timeoutMs: 0 });
  await queue("2");
  await expect(put(["bad 3"], { timeoutMs: 0 })).rejects.toMatchObject({ code: "ERR_ASIDE_FULL" });
});

test("a full store refuses a sender and holds up a file, until files are taken from it", async () => {
  const channel = await fileChannel();
  const { put, folder, log, setAside } = await outputOn([channel], [mask()], { maxBytes: 8192 });
  await Promise.all([put(["bad 1"]), put(["bad 2"])]);
  await expect(put(["bad 3", "a"], { timeoutMs: 0 })).rejects.toMatchObject({ code: "ERR_ASIDE_FULL" });
  const waiting = Promise.all([
    put(["bad 3", "a"], { timeoutMs: Infinity }),
    put(["b"], { timeoutMs: Infinity }),
  ]);
  await eventually(() => expect(log.join()).toContain("aside.maxBytes"));
  expect(channel.size).toBe(0);
  rmSync(join(folder, readdirSync(folder).sort()[0]));
  await waiting;
  expect([setAside(), await takeBodies(channel)]).toEqual([
    ["bad 2", "bad 3"],
    ["a", "b"],
  ]);
});

test("a store that cannot be written lets no cursor pass", async () => {
  const channel = await fileChannel();
  const { put } = await outputOn([channel], [mask()], { folder: join(moduleFile(""), "aside") });
  const putting = put(["a", "bad"], { timeoutMs: 0, cursors: () => [["file", "2"]] });
  await expect(putting).rejects.toMatchObject({ code: "ERR_ASIDE_WRITE" });
  expect([channel.size, channel.cursors.size]).toEqual([0, 0]);
});

test("a module that fails on 100 events in a row stalls the flow, until it works again", async () => {
  const [channel, flag] = [await memoryChannel(), join(tempDir(), "mended")];
  const { open } = interceptorFrom(
    moduleFile(`import { existsSync } from "node:fs";
    export default () => (event) => { if (existsSync(${JSON.stringify(flag)})) return event; throw new Error("Down"); };`),
  );
  const { put, log, setAside } = await outputOn([channel], [[{ keys: {}, open }]]);
  await put(numbered(99));
  await expect(put(["refused"])).rejects.toMatchObject({ code: "ERR_MODULE_STALLED" });
  const waiting = Promise.all([0, 1].map((at) => put(numbered(500, 99 + 500 * at), { timeoutMs: Infinity })));
  await eventually(() => expect(log.join()).toContain("100 events in a row"));
  writeFileSync(flag, "");
  await waiting;
  expect([setAside(), await takeBodies(channel)]).toEqual([numbered(99), numbered(1000, 99)]);
});

test("failures that a good event breaks up never stall", async () => {
  const { put, setAside } = await outputOn([await memoryChannel()], [mask()]);
  const bad = Array(99).fill("bad");
  for (const bodies of [[...bad, "a", ...bad], ["b"], bad]) await put(bodies);
  expect(setAside()).toHaveLength(297);
});

test("the events of a sink module that rejects everything, or throws, wait in the channel", async () => {
  for (const [code, message] of [
    ["for (const event of events) reject(event, 'No.');", "100 events in a row"],
    ["reject(events[0], 'No.'); throw new Error('No quota');", "No quota"],
  ]) {
    const dir = tempDir();
    const type = moduleFile(`export default () => ({ deliver(events, { reject }) { ${code} } });`);
    const { agent, log } = await runConfig(
      flow({ source: avroSource, channel: fileChannelIn(dir), sink: { type } }),
    );
    await send(agent, numbered(100));
    await eventually(() => expect(log.join()).toContain(message));
    await agent.stop();
    expect([recordsIn(dir), log.join()]).toEqual([[], expect.stringContaining("Keeps 100 undelivered")]);
  }
});

test("a source module rejects an event", async () => {
  const dir = tempDir();
  const type = moduleFile(`export default async function* ({ reject }) {
    await reject({ headers: { id: "7" }, body: "bad" }, new Error("No checksum"));
  }`);
  const config = flow({ source: { type }, channel: fileChannelIn(dir), sink: { type: "null" } });
  await (await runConfig(config, { drain: true })).agent.stopped;
  expect(recordsIn(dir)).toMatchObject([
    { event: { headers: new Map([["id", "7"]]) }, component: { kind: "source", name: "r" } },
  ]);
});

test("a line of 1 MiB under .*DEBUG.* gets its answer, and so do the lines around it", async () => {
  const channel = await memoryChannel();
  const { put, setAside } = await outputOn(
    [channel],
    [[regexFilter, { regex: ".*DEBUG.*", excludeEvents: true }]],
  );
  const long = "x".repeat(2 ** 20);
  await put(["a", long, "DEBUG", `${long}DEBUG`, "b"]);
  expect([(await takeBodies(channel)).map(({ length }) => length), setAside()]).toEqual([
    [1, 2 ** 20, 1],
    [],
  ]);
});

test.each([
  ["regex_filter", regexFilter, { regex: "^(a+)+$", excludeEvents: true }],
  ["regex_extractor", regexExtractor, { regex: "^(a+)+$", serializers: "s", "serializers.s.name": "h" }],
  ["search_replace", searchReplace, { searchPattern: "^(a+)+$" }],
  ["remove_header", removeHeader, { matching: "(a+)+" }],
])("%s sets aside the event on which its pattern runs out of time", async (_, component, keys) => {
  const channel = await memoryChannel();
  const { output, put, folder } = await outputOn([channel], [[component, keys]]);
  const events = [{ body: "b" }, { headers: { [ENDLESS]: "" }, body: ENDLESS }, { body: "c" }];
  await Promise.all([output.put(EventBatch.from(events)), put(["d"])]);
  expect(await takeBodies(channel)).toEqual(["b", "c", "d"]);
  expect(recordsIn(folder)).toMatchObject([{ reason: { code: "ERR_PATTERN_TIMEOUT" } }]);
});
