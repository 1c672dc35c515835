import { appendFileSync, cpSync, readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { inspectChannel } from "../../../src/agent/index.ts";
import { tempDir } from "../../support/temp.ts";
import {
  avroSink,
  avroSource,
  eventually,
  flow,
  numbered,
  receiver,
  runConfig,
  send,
  spoolFile,
} from "../support.ts";

async function monitored(config) {
  const running = await runConfig(config, { monitoring: { port: 0 } });
  const url = `http://127.0.0.1:${running.agent.monitoringAddress.port}/metrics`;
  const metrics = async () => (await fetch(url)).json();
  const shows = (part, figures) =>
    eventually(async () => expect((await metrics())[part]).toMatchObject(figures));
  return { ...running, metrics, shows };
}

/** Stops the date, and gives the function that sets it, in seconds. */
function stopDate() {
  const start = Date.now();
  const now = vi.spyOn(Date, "now").mockReturnValue(start);
  onTestFinished(() => now.mockRestore());
  return (seconds) => void now.mockReturnValue(start + 1000 * seconds);
}

/** A receiver that answers one call for each call of `allow`. */
async function gatedReceiver() {
  let allowed = 0;
  const { port } = await receiver({
    before: () => eventually(() => expect(allowed).toBeGreaterThan(0)).then(() => allowed--),
  });
  return { port, allow: (calls) => (allowed += calls) };
}

test.each(["memory", "file"])(
  "a %s channel gives the age of its oldest event, taken or not",
  async (type) => {
    const setDate = stopDate();
    const { port, allow } = await gatedReceiver();
    const channel = { type, ...(type === "file" && { dataDirs: tempDir() }) };
    const { agent, shows } = await monitored(
      flow({ source: avroSource, channel, sink: { ...avroSink(port), "batch-size": 1 } }),
    );
    await send(agent, ["first"]);
    setDate(60);
    await send(agent, ["second"]);
    setDate(100);
    await shows("CHANNEL.c", { ChannelSize: "2", OldestEventAgeSeconds: "100" });
    await shows("SINK.k", { LastDeliveryAgeSeconds: "100" });
    allow(1);
    await shows("CHANNEL.c", { ChannelSize: "1", OldestEventAgeSeconds: "40" });
    allow(1);
    await shows("CHANNEL.c", { ChannelSize: "0", OldestEventAgeSeconds: "0" });
    await shows("SINK.k", { LastDeliveryAgeSeconds: expect.stringMatching(/^\d\d?(\.|$)/) });
  },
);

test("a file channel knows that age after a restart, with no sink too, and its size on disk", async () => {
  const setDate = stopDate();
  const dataDirs = tempDir();
  const config = `${flow({ source: avroSource, channel: { type: "file", dataDirs }, sink: {} })}\na.sinks =`;
  const first = await monitored(config);
  await send(first.agent, ["x".repeat(100_000)]);
  setDate(50);
  await send(first.agent, ["later"]);
  await first.agent.stop();
  setDate(3600);
  const { shows, metrics } = await monitored(config);
  await shows("CHANNEL.c", { OldestEventAgeSeconds: "3600", DiskFreeBytes: expect.stringMatching(/^\d{7}/) });
  const onDisk = readdirSync(dataDirs).reduce((sum, name) => sum + statSync(join(dataDirs, name)).size, 0);
  expect(Math.abs((await metrics())["CHANNEL.c"].DiskUsedBytes - onDisk)).toBeLessThan(5000);
});

test("the events of release 0.1.0, which have no time, are as old as their oldest file", async () => {
  const setDate = stopDate();
  const dataDirs = tempDir();
  cpSync(join(import.meta.dirname, "../../fixtures/file-channel-v1"), dataDirs, { recursive: true });
  for (const name of readdirSync(dataDirs))
    utimesSync(join(dataDirs, name), new Date(Date.now()), new Date(Date.now()));
  setDate(500);
  const { shows } = await monitored(
    flow({ source: avroSource, channel: { type: "file", dataDirs }, sink: avroSink(await freePort()) }),
  );
  await shows("CHANNEL.c", { ChannelSize: "25", OldestEventAgeSeconds: "500" });
});

test.each(["taildir", "spooldir"])(
  "%s counts the bytes that no channel has, also those that come while it is blocked",
  async (type) => {
    const [dir, lines] = [tempDir(), "123456789\n".repeat(100)];
    const keys =
      type === "taildir"
        ? { filegroups: "g", "filegroups.g": join(dir, ".*log"), positionFile: join(tempDir(), "positions") }
        : { spoolDir: dir };
    const { port, allow } = await gatedReceiver();
    writeFileSync(join(dir, "a.log"), lines);
    const channel = { capacity: 10, transactionCapacity: 10 };
    const { shows } = await monitored(
      flow({
        source: { type, batchSize: 10, ...keys },
        channel,
        sink: { ...avroSink(port), "batch-size": 10 },
      }),
    );
    await shows("SOURCE.r", { EventAcceptedCount: "10", UnreadBytes: "900" });
    if (type === "taildir") appendFileSync(join(dir, "a.log"), lines);
    else spoolFile(dir, "b.log", lines);
    await shows("SOURCE.r", { EventAcceptedCount: "10", UnreadBytes: "1900" });
    allow(Infinity);
    await shows("SOURCE.r", { EventAcceptedCount: "200", UnreadBytes: "0" });
  },
);

test("each interceptor counts the events that it sees, changes, drops and fails on", async () => {
  const module = join(tempDir(), "judge.mjs");
  writeFileSync(
    module,
    'export default () => (event) => ({ "line 2": () => null.x, "line 3": () => {}, "line 4": () => ({ body: "four" }) }[event.body] ?? (() => event))();',
  );
  const interceptors = {
    filter: [{ type: "regex_filter", regex: "[01]", excludeEvents: true }, "10 0 2 0"],
    judge: [{ type: module }, "8 1 1 1"],
    extract: [
      { type: "regex_extractor", regex: "([567])", serializers: "s", "serializers.s.name": "n" },
      "6 3 0 0",
    ],
    fill: [{ type: "static", key: "n", value: "7" }, "6 3 0 0"],
    overwrite: [{ type: "static", key: "n", value: "7", preserveExisting: false }, "6 2 0 0"],
    replace: [{ type: "search_replace", searchPattern: "9", replaceString: "nine" }, "6 1 0 0"],
    keepId: [{ type: "uuid", headerName: "n" }, "6 0 0 0"],
    host: [{ type: "host" }, "6 6 0 0"],
    judgeAgain: [{ type: module }, "6 0 0 0"],
    remove: [{ type: "remove_header", withName: "n" }, "6 6 0 0"],
    removeAgain: [{ type: "remove_header", withName: "n" }, "6 0 0 0"],
    id: [{ type: "uuid" }, "6 6 0 0"],
    json: [{ type: "json_extractor", "headers.a": "a" }, "6 0 0 6"],
    date: [
      {
        type: "regex_extractor",
        regex: "([56])",
        serializers: "s",
        "serializers.s.name": "timestamp",
        "serializers.s.type": "org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer",
        "serializers.s.pattern": "HH:mm",
      },
      "6 0 0 2",
    ],
  };
  const source = { ...avroSource, interceptors: Object.keys(interceptors).join(" ") };
  for (const [name, [keys]] of Object.entries(interceptors))
    for (const [key, value] of Object.entries(keys)) source[`interceptors.${name}.${key}`] = value;
  const { agent, metrics } = await monitored(flow({ source, sink: { type: "null" } }));
  await send(agent, numbered(10));
  const all = await metrics();
  const countsOf = (name) =>
    ["Seen", "Changed", "Dropped", "Failed"].map((what) => all[`INTERCEPTOR.r.${name}`][`Event${what}Count`]);
  expect(Object.keys(interceptors).map((name) => [name, countsOf(name).join(" ")])).toEqual(
    Object.entries(interceptors).map(([name, [, counts]]) => [name, counts]),
  );
});

test("a channel that is writing and deleting its files is inspected, and never seems damaged", async () => {
  const dataDirs = tempDir();
  const channel = { type: "file", dataDirs, maxFileSize: 20_000, capacity: 1000, transactionCapacity: 100 };
  await runConfig(flow({ source: { type: "seq", batchSize: 100 }, channel, sink: { type: "null" } }));
  const oldest = new Set();
  while (oldest.size < 5) {
    expect(await inspectChannel(dataDirs)).toMatchObject({ damage: [], lostEvents: 0 });
    oldest.add(readdirSync(dataDirs).sort()[0]);
  }
});
