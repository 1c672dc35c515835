import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { seededBytes } from "../../harness/seeded.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { avroSource, numbered, runFlow, send } from "../agent/support.ts";
import { startGateway } from "../hdfs/webhdfs/gateway.ts";
import { tempDir } from "../support/temp.ts";

const FAULTS = ["answer lost", "lands soon", "lands at the end"];

test.each(["file", "memory"])(
  "from a %s channel each line is stored once, though requests time out and land later",
  async (type) => {
    await using cluster = await startCluster({ httpPort: 0 });
    await using fs = await connect(cluster.uri, { conf: cluster.conf });
    const gateway = await startGateway(cluster.httpUrl);
    const held = { "lands soon": [], "lands at the end": [] };
    const land = (fault) => Promise.all(held[fault].splice(0).map((forward) => forward()));
    const [dice, injected] = [seededBytes(10_000, 7), new Set()];
    let rolls = 0;
    gateway.intercept = ({ op, hasData, incoming, response, forward }) => {
      if (!hasData && op !== "RENAME" && op !== "DELETE") return false;
      if (incoming.method === "GET") return false;
      const roll = dice[rolls++];
      if (roll % 4 === 0) void land("lands soon");
      // The order of the requests varies, so the dice alone may leave a pair out.
      const untried = FAULTS.find((each) => !injected.has(`${op} ${each}`));
      if (!untried && (roll < 210 || rolls > 150)) return false;
      const fault = untried ?? FAULTS[roll % 3];
      injected.add(`${op} ${fault}`);
      return buffer(incoming).then(async (body) => {
        const later = () => new Promise((resolve) => forward(Readable.from([body]), resolve));
        if (fault === "answer lost") await later();
        else held[fault].push(later);
        response.writeHead(504).end();
      });
    };

    const { agent, log } = await runFlow({
      source: avroSource,
      channel:
        type === "file" ? { type, checkpointDir: tempDir(), dataDirs: tempDir() } : { type, capacity: 1000 },
      sink: {
        type: "hdfs",
        "hdfs.path": `webhdfs://${gateway.address}/logs`,
        "hdfs.fileType": "DataStream",
        "hdfs.batchSize": 5,
        "hdfs.rollCount": 10,
        "hdfs.rollInterval": 1,
      },
    });
    const lines = numbered(400);
    for (let at = 0; at < lines.length; at += 50) await send(agent, lines.slice(at, at + 50));
    async function stored() {
      const paths = await Readable.from(fs.glob("/logs/[^_]*")).toArray();
      const texts = await Promise.all(paths.map((path) => fs.readFile(path, "utf8")));
      return texts.join("").split("\n").slice(0, -1).sort();
    }
    await expect
      .poll(async () => new Set(await stored()).size, { timeout: 240_000, interval: 500 })
      .toBe(lines.length);
    await agent.stop();
    await Promise.all(FAULTS.slice(1).map(land));
    expect(await stored(), log.join("\n")).toEqual(lines.sort());
    expect([...injected]).toEqual(
      expect.arrayContaining(["CREATE lands at the end", "RENAME lands at the end", "RENAME answer lost"]),
    );
  },
);

test("events that are bound for an encryption zone are staged inside it", async () => {
  await using cluster = await startCluster({ httpPort: 0 });
  await using fs = await connect(cluster.uri, { conf: cluster.conf });
  await fs.mkdir("/logs/zone", { recursive: true });
  const gateway = await startGateway(cluster.httpUrl);
  // The embedded cluster has no zones, so the gateway marks one as a NameNode does.
  gateway.intercept = ({ op, incoming, response, forward }) => {
    if (op !== "GETFILESTATUS" || !incoming.url.includes("/logs/zone")) return false;
    forward(undefined, async (answer) => {
      const text = String(await buffer(answer));
      response.writeHead(answer.statusCode).end(text.replace('"FileStatus":{', '$&"encBit":true,'));
    });
    return true;
  };
  const { agent, troubles } = await runFlow({
    source: {
      ...avroSource,
      interceptors: "i",
      "interceptors.i.type": "static",
      "interceptors.i.key": "to",
      "interceptors.i.value": "zone",
    },
    sink: {
      type: "hdfs",
      "hdfs.path": `webhdfs://${gateway.address}/logs/%{to}/new`,
      "hdfs.fileType": "DataStream",
      "hdfs.batchSize": 1,
      "hdfs.rollCount": 1,
    },
  });
  await send(agent, ["secret"]);
  const published = () => Readable.from(fs.glob("/logs/zone/new/[^_]*")).toArray();
  await expect.poll(published, { timeout: 120_000 }).toHaveLength(1);
  await agent.stop();
  expect(await fs.readFile((await published())[0], "utf8")).toBe("secret\n");
  expect(await fs.readdir("/logs/zone/new")).toHaveLength(1);
  const created = gateway.requests.filter(({ op }) => op === "CREATE").map(({ incoming }) => incoming.url);
  expect(created.filter((url) => !url.includes("/logs/zone/new/"))).toEqual([]);
  expect(troubles()).toEqual([]);
});
