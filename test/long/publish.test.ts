/** The publish strategy in real processes: kills in a multipart upload, a lost disk, and the chaos run in short. */
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type S3Server, s3aKeys, startS3 } from "../../harness/peers/s3.ts";
import { startHowdah } from "../../harness/process.ts";
import { startS3Proxy } from "../../harness/s3-proxy.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { CLEAN, runChaos } from "../chaos/chaos.ts";
import { clusters } from "../chaos/clusters.ts";
import { chain } from "../chaos/topology.ts";
import { tempDir } from "../support/temp.ts";

let server: S3Server;
beforeAll(async () => {
  server = await startS3();
}, 600_000);
afterAll(() => server?.stop());

/** They compress to more than two parts of 5 MiB. */
const LINES = seededBytes(12 << 20, 1)
  .toString("base64")
  .match(/.{4096}/g);

function agentIn(home, port, folder, channel, ...flags) {
  const keys = {
    sources: "r",
    channels: "c",
    sinks: "k",
    "sources.r.type": "spooldir",
    "sources.r.channels": "c",
    "sources.r.spoolDir": `${home}/spool`,
    "channels.c.type": channel,
    ...(channel === "file" && { "channels.c.dataDirs": `${home}/channel` }),
    "sinks.k.type": "hdfs",
    "sinks.k.channel": "c",
    "sinks.k.hdfs.path": `s3a://${server.bucket}/${folder}`,
    "sinks.k.hdfs.fileType": "CompressedStream",
    "sinks.k.hdfs.codeC": "gzip",
    "sinks.k.hdfs.rollCount": LINES.length,
    "sinks.k.fs.s3a.multipart.size": "5M",
    ...Object.fromEntries(Object.entries(s3aKeys(port)).map(([key, value]) => [`sinks.k.${key}`, value])),
  };
  mkdirSync(`${home}/spool`, { recursive: true });
  writeFileSync(
    `${home}/conf`,
    Object.entries(keys)
      .map(([key, value]) => `a.${key} = ${value}\n`)
      .join(""),
  );
  const agent = startHowdah(["agent", "-n", "a", "-f", `${home}/conf`, ...flags], { env: { HOME: home } });
  onTestFinished(() => agent.stop("SIGKILL"));
  return agent;
}

async function killInUpload(home, folder, channel) {
  await using proxy = await startS3Proxy(server.port);
  mkdirSync(`${home}/spool`);
  writeFileSync(`${home}/spool/log`, `${LINES.join("\n")}\n`);
  const agent = agentIn(home, proxy.port, folder, channel);
  proxy.faultFor = ({ url }) =>
    url.includes("partNumber=2") ? agent.stop("SIGKILL").then(() => "reset") : undefined;
  await agent.exited;
  expect(await server.uploads(folder), agent.stderr).toHaveLength(1);
}

async function expectPublished(home, folder) {
  const keys = await server.list(folder);
  expect([keys, await server.uploads(folder)]).toEqual([
    [expect.stringMatching(/\/FlumeData\.\d+-\w+\.gz$/)],
    [],
  ]);
  expect(String(gunzipSync(await server.read(keys[0]))) === `${LINES.join("\n")}\n`).toBe(true);
  expect(readdirSync(home, { recursive: true }).filter((name) => name.endsWith(".staged"))).toEqual([]);
}

test.each([
  ["file", "in its folder"],
  ["memory", "in the bucket"],
])(
  "after a kill in an upload, what a %s channel staged %s is published, and no upload is left",
  async (channel) => {
    const home = tempDir();
    await killInUpload(home, channel, channel);
    expect((await server.list(`${channel}/_staging/`)).length > 0).toBe(channel === "memory");
    const { code, stderr } = await agentIn(home, server.port, channel, channel, "--drain").exited;
    expect(code, stderr).toBe(0);
    await expectPublished(home, channel);
  },
);

test("what a container with no volume staged is published by the next, once its time is up", async () => {
  await killInUpload(tempDir(), "lost", "memory");
  for (const key of await server.list("lost/_staging/")) {
    await server.request("PUT", key.replace(/until-\d+/, "until-0"), { body: await server.read(key) });
    await server.request("DELETE", key);
  }
  const home = tempDir();
  agentIn(home, server.port, "lost", "memory");
  await expect.poll(() => server.list("lost/_staging/"), { timeout: 120_000, interval: 500 }).toEqual([]);
  await expectPublished(home, "lost");
});

test.each([
  ["hdfs-parquet", ["kill a collector", "kill a DataNode", "kill the NameNode"]],
  [
    "s3-parquet",
    [
      "kill a collector",
      "kill the collectors before an upload lands",
      "kill the collectors as an upload lands",
    ],
  ],
])(
  "a reader of %s sees each line once, and never a wrong one",
  { timeout: 600_000 },
  async (lake, faults) => {
    await using cluster = await clusters.embedded();
    const topology = chain({ rotations: ["rename"] });
    const outcome = await runChaos({
      cluster,
      dir: tempDir(),
      seed: 1,
      lines: 10_000,
      times: 1,
      lake,
      faults,
      topology,
    });
    expect(outcome.verdict).toEqual(CLEAN);
    expect(outcome.reader.verdict).toEqual({ errors: 0, vanished: 0, repeated: 0, afterMarker: 0 });
    expect(outcome.reader.queries).toBeGreaterThan(1);
  },
);
