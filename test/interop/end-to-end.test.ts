import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import avro from "avsc";
import { afterAll, beforeAll, expect, test } from "vitest";
import { generatedLog } from "../../harness/generated-log.ts";
import { type JavaFlumeSdk, startJavaAgent, startJavaFlumeSdk } from "../../harness/peers/java-flume.ts";
import { writeSiteFiles } from "../../harness/peers/java-hdfs.ts";
import { type JavaShell, startJavaShell } from "../../harness/peers/java-shell.ts";
import {
  avroSink,
  avroSource,
  flow,
  hdfsSink,
  spoolSource,
  startOurAgent,
} from "../../harness/peers/main-job.ts";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { freePort } from "../../harness/ports.ts";
import { howdah, startHowdah } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { tempDir } from "../support/temp.ts";

let shell: JavaShell;
let sdk: JavaFlumeSdk;
beforeAll(async () => {
  [shell, sdk] = await Promise.all([startJavaShell(), startJavaFlumeSdk()]);
});
afterAll(() => Promise.all([shell?.stop(), sdk?.stop()]));

const patiently = { timeout: 120_000, interval: 200 };
const BLOCK_SIZE = 2 ** 20;

const bodies = [
  Buffer.from("plain"),
  Buffer.alloc(0),
  Buffer.from("Grüße, 世界 🐘"),
  Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
  seededBytes(300_000),
];
const asLines = (parts: (Buffer | string)[]) =>
  Buffer.concat(parts.flatMap((part) => [Buffer.from(part), Buffer.from("\n")]));

/** `toEqual` takes seconds over a megabyte, and prints all of it. */
function expectBytes(actual: Buffer, expected: Buffer) {
  expect(actual.length).toBe(expected.length);
  expect(
    actual.findIndex((byte, at) => byte !== expected[at]),
    "the first byte that differs",
  ).toBe(-1);
}

test("Flume's Java client reaches our source, whose headers choose the folder in real HDFS", async () => {
  const [{ uri, confDir }, port] = [await sharedHdfs(), await freePort()];
  const config = flow(avroSource(port), hdfsSink(`${uri}/from-sdk/%{city}`));
  await using agent = await startOurAgent({ config, dir: tempDir(), confDir, ports: [port] });
  const client = await sdk.connect({ port });
  await client.append({ headers: { city: "東京" }, body: "alone" });
  await client.appendBatch(
    bodies.flatMap((body) => ["東京", "Köln"].map((city) => ({ headers: { other: "", city }, body }))),
  );
  await client.close();

  const stored = async (folder: string) =>
    (await shell.run(["-cat", `${uri}/from-sdk/${folder}/*`])).stdoutBytes;
  await expect.poll(async () => (await stored("Köln")).length, patiently).toBe(asLines(bodies).length);
  expect((await agent.stop()).code).toBe(0);
  expectBytes(await stored("Köln"), asLines(bodies));
  expectBytes(await stored("東京"), asLines(["alone", ...bodies]));
});

test("our sink and avro-client reach a Java agent, with bodies and headers intact", async () => {
  const [javaPort, relayPort, out, spool] = [await freePort(), await freePort(), tempDir(), tempDir()];
  const eventFile = {
    type: "file_roll",
    "sink.directory": out,
    "sink.rollInterval": 0,
    "sink.serializer": "avro_event",
  };
  await using _java = await startJavaAgent({
    config: flow(avroSource(javaPort), eventFile),
    ports: [javaPort],
  });
  const expected = [];
  async function expectNext(events: { headers: object; body: Buffer }[]) {
    expected.push(...events.map(readable));
    await expect.poll(() => eventsIn(out), patiently).toEqual(expected);
  }

  const config = flow(avroSource(relayPort), avroSink(javaPort));
  await using _relay = await startOurAgent({ config, dir: tempDir(), ports: [relayPort] });
  const relayed = bodies.map((body, index) => ({
    headers: index ? { "clé 🐘": "値", "": `${index}` } : {},
    body,
  }));
  await (await sdk.connect({ port: relayPort })).appendBatch(relayed);
  await expectNext(relayed);

  const lines = [bodies[0], bodies[2]];
  writeFileSync(join(spool, "día.log"), asLines(lines));
  const sent = await howdah([
    "avro-client",
    "-H",
    "127.0.0.1",
    "-p",
    `${javaPort}`,
    "-F",
    join(spool, "día.log"),
  ]);
  expect(sent.code, sent.stderr).toBe(0);
  await expectNext(lines.map((body) => ({ headers: {}, body })));

  const spooling = flow({ ...spoolSource(spool), basenameHeader: true }, avroSink(javaPort));
  await using sender = await startOurAgent({ config: spooling, dir: tempDir() }, ["--drain"]);
  expect((await sender.exited).code, sender.stderr).toBe(0);
  await expectNext(lines.map((body) => ({ headers: { basename: "día.log" }, body })));
});

const readable = ({ headers, body }) => ({ headers: { ...headers }, body: body.toString("latin1") });

/** The events in the Avro container file that Java's `file_roll` sink is writing. */
async function eventsIn(dir: string) {
  const decoder = new avro.streams.BlockDecoder();
  decoder.end(readFileSync(join(dir, readdirSync(dir)[0])));
  return (await decoder.toArray()).map(readable);
}

test("two of our agents store a log of several blocks in real HDFS, and Java reads it back", async () => {
  const [{ uri, clientConfig }, port, spool] = [await sharedHdfs(), await freePort(), tempDir()];
  const log = Buffer.concat([asLines([bodies[2], ""]), ...generatedLog(18_000)]);
  writeFileSync(join(spool, "app.log"), log);
  const confDir = await writeSiteFiles(tempDir(), { ...clientConfig, "dfs.blocksize": BLOCK_SIZE });
  const config = flow(avroSource(port), hdfsSink(`${uri}/two-hops`));
  await using collector = await startOurAgent({ config, dir: tempDir(), confDir, ports: [port] });
  await using _sender = await startOurAgent({
    config: flow(spoolSource(spool), avroSink(port)),
    dir: tempDir(),
  });

  const stored = async () => (await shell.run(["-cat", `${uri}/two-hops/*`])).stdoutBytes;
  await expect.poll(async () => (await stored()).length, patiently).toBe(log.length);
  expect((await collector.stop()).code).toBe(0);
  expectBytes(await stored(), log);
  const status = await shell.output(["-stat", "%n %b %o %r", `${uri}/two-hops/*`]);
  expect(String(status)).toMatch(new RegExp(`^FlumeData\\.\\d+ ${log.length} ${BLOCK_SIZE} 3\n$`));
});

test("Java's shell puts, lists and reads files on our cluster, also after a restart", async () => {
  const [dir, port] = [tempDir(), await freePort()];
  const startCluster = () => startHowdah(["cluster", "--dir", dir, "--port", `${port}`]);
  const [local, bytes] = [join(tempDir(), "données.bin"), seededBytes(3 * BLOCK_SIZE + 777)];
  writeFileSync(local, bytes);
  const options = { confDir: join(dir, "conf"), config: { "dfs.blocksize": BLOCK_SIZE } };

  await using first = startCluster();
  const [uri] = await first.printed(/hdfs:\/\/[\w.]+:\d+/);
  await shell.output(["-mkdir", "/in"], options);
  await shell.output(["-put", local, "/in"], options);
  const listing = String(await shell.output(["-ls", "/in"], options));
  expect(listing).toMatch(
    new RegExp(`^Found 1 items\n-rw-r--r-- +1 \\S+ \\S+ +${bytes.length} .* /in/données.bin\n$`),
  );
  expectBytes(await shell.output(["-cat", "/in/données.bin"], options), bytes);
  expect((await howdah(["dfs", "-fs", uri, "-ls", "/in"])).stdout).toBe(listing);
  await first.stop();

  await using second = startCluster();
  await second.printed(/hdfs:\/\//);
  expect(String(await shell.output(["-ls", "/in"], options))).toBe(listing);
  expectBytes(await shell.output(["-cat", "/in/données.bin"], options), bytes);
  expectBytes((await howdah(["dfs", "-fs", uri, "-cat", "/in/données.bin"])).stdoutBytes, bytes);
});
