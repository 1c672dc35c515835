import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { tcpProxy } from "../../../harness/servers.ts";
import { createRpcClient } from "../../../src/flume/index.ts";
import { cluster, hdfs, shareCluster } from "../../support/shared-cluster.ts";
import { avroSource, eventually, numbered, runFlow } from "../support.ts";

let folders = 0;

shareCluster();

/** An agent that writes what `send` is given. No roll rule is on, unless `keys` has it. */
async function sinkWith(keys, uri = cluster.uri) {
  const dir = `/sink-${folders++}`;
  const all = {
    path: uri + dir,
    fileType: "DataStream",
    rollCount: 0,
    rollSize: 0,
    rollInterval: 0,
    ...keys,
  };
  const sink = {
    type: "hdfs",
    ...Object.fromEntries(Object.entries(all).map(([key, value]) => [`hdfs.${key}`, value])),
  };
  const run = await runFlow({ source: avroSource, channel: { capacity: 1000 }, sink });
  const client = createRpcClient({ hosts: "h", "hosts.h": `127.0.0.1:${run.agent.addresses.get("r").port}` });
  onTestFinished(() => client.close());
  const entry = async (folder, name) => [
    name.replace(/\d{13}/, "N"),
    await hdfs.readFile(`${folder}/${name}`, "utf8"),
  ];
  return {
    ...run,
    send: (bodies, headers) => client.appendBatch(bodies.map((body) => ({ body, headers }))),
    /** Each file's name, with N for its counter, and its text. */
    files: async (inner = "") =>
      Promise.all((await hdfs.readdir(dir + inner)).map((name) => entry(dir + inner, name))),
  };
}

test.each([
  [{}, "_app.N.log.tmp"],
  [{ inUsePrefix: ".", inUseSuffix: ".open" }, ".app.N.log.open"],
  [{ emptyInUsePrefix: true }, "app.N.log.tmp"],
  [{ emptyInUseSuffix: true }, "app.N.log"],
  [{ emptyInUseSuffix: true, inUsePrefix: "_" }, "_app.N.log"],
])("with %o a file is readable as %s, and a stop closes and renames it", async (naming, inUseName) => {
  const { agent, send, files } = await sinkWith({ filePrefix: "app", fileSuffix: ".log", ...naming });
  await send(["a", "b"]);
  await eventually(async () => expect(await files()).toEqual([[inUseName, "a\nb\n"]]));
  expect(await agent.stop()).toEqual({ isComplete: true });
  expect(await files()).toEqual([["app.N.log", "a\nb\n"]]);
});

test.each([
  [{}, ".host=a.N.tmp"],
  [{ inUsePrefix: "_" }, "_host=a.N.tmp"],
])("with %o an open file with = in its name is %s, since Spark reads one with _", async (naming, name) => {
  const { send, files } = await sinkWith({ filePrefix: "%{tag}", ...naming });
  await send(["a"], { tag: "host=a" });
  await eventually(async () => expect(await files()).toEqual([[name, "a\n"]]));
});

test.each([
  [{ rollCount: 2 }, ["a\nbbbb\n", "c\nd\n", "e\n"]],
  [{ rollSize: 3 }, ["a\nbbbb\n", "c\nd\ne\n"]],
])("rolls inside a batch with %j", async (keys, texts) => {
  const { agent, send, files } = await sinkWith(keys);
  await send(["a", "bbbb", "c", "d", "e"]);
  await agent.stop();
  expect(await files()).toEqual(texts.map((text) => ["FlumeData.N", text]));
});

test.each(["rollInterval", "idleTimeout"])("%s closes a file with no further event", async (key) => {
  const { send, files } = await sinkWith({ [key]: 1 });
  await send(["a"]);
  await eventually(async () => expect(await files()).toEqual([["FlumeData.N", "a\n"]]));
});

test("keeps order with many batches under way across rolls", async () => {
  const { agent, send, files } = await sinkWith({ batchSize: 7, rollCount: 250 });
  await send(numbered(1000));
  await agent.stop();
  const texts = [0, 250, 500, 750].map((from) => `${numbered(250, from).join("\n")}\n`);
  expect((await files()).map(([, text]) => text)).toEqual(texts);
});

test("past maxOpenFiles, the idlest file is closed", async () => {
  const { send, files } = await sinkWith({ filePrefix: "%{app}", maxOpenFiles: 2, batchSize: 1 });
  for (const app of ["a", "b", "a", "c"]) await send([app], { app });
  await eventually(async () =>
    expect(await files()).toEqual([
      ["_a.N.tmp", "a\na\n"],
      ["_c.N.tmp", "c\n"],
      ["b.N", "b\n"],
    ]),
  );
});

test("an event with no timestamp is set aside, and does not block the rest", async () => {
  const { agent, send, files, troubles } = await sinkWith({ filePrefix: "%Y/f", timeZone: "UTC" });
  await send(["undated"]);
  await send(["dated"], { timestamp: "0" });
  await agent.stop();
  expect(await files("/_set-aside")).toEqual([
    ["FlumeData.N.aside", expect.stringContaining('"body":"undated"')],
  ]);
  expect(await files("/1970")).toEqual([["f.N", "dated\n"]]);
  expect(troubles()).toEqual([expect.stringMatching(/_set-aside: It has no timestamp header/)]);
});

test("a NameNode that is down is reported once, and its events are written when it is back", async () => {
  const proxy = await tcpProxy(await freePort());
  const { agent, send, files, log, troubles } = await sinkWith(
    { callTimeout: 2000 },
    `hdfs://127.0.0.1:${proxy.port}`,
  );
  await send(["a", "b"]);
  await eventually(() => expect(troubles()).toHaveLength(1));
  proxy.targetPort = Number(new URL(cluster.uri).port);
  await eventually(() => expect(log).toContain("info sink k: Delivering again."));
  expect(await agent.stop()).toEqual({ isComplete: true });
  expect(await files()).toEqual([["FlumeData.N", "a\nb\n"]]);
  expect(troubles()).toEqual([expect.stringContaining(`127.0.0.1:${proxy.port}`)]);
});
