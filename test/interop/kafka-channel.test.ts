import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { type JavaKafka, startJavaKafka } from "../../harness/peers/java-kafka.ts";
import { type Kafka, startKafka } from "../../harness/peers/kafka.ts";
import { type KafkaProxy, startKafkaProxy } from "../../harness/peers/kafka-proxy.ts";
import { freePort } from "../../harness/ports.ts";
import { howdah, startHowdah } from "../../harness/process.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { connect } from "../../src/hdfs/index.ts";
import { avroSink, avroSource, configFile, numbered, receiver, runConfig, send } from "../agent/support.ts";
import { recordsIn } from "../support/aside.ts";
import { tempDir } from "../support/temp.ts";
import { eventually, halfFlow, kafkaChannel, kafkaSink, kafkaSource } from "./kafka-flows.ts";

let kafka: Kafka;
let java: JavaKafka;
let proxy: KafkaProxy;
let hdfs: Awaited<ReturnType<typeof startCluster>>;
let fs: Awaited<ReturnType<typeof connect>>;

beforeAll(async () => {
  async function advertise(port) {
    proxy = await startKafkaProxy(port);
    return proxy.port;
  }
  // Below the default, so that the channel has to find the limit out.
  kafka = await startKafka({ advertise, properties: { "offset.metadata.max.bytes": 600 } });
  java = await startJavaKafka(kafka);
  hdfs = await startCluster();
  fs = await connect(hdfs.uri, { confDir: hdfs.confDir });
});
afterEach(() => {
  proxy.faultFor = () => undefined;
});
afterAll(async () => {
  await fs?.close();
  await hdfs?.[Symbol.asyncDispose]();
  await java?.stop();
  await kafka?.stop();
  proxy?.close();
});

const channel = (topic, keys = {}) => kafkaChannel(kafka.servers, topic, keys);
const plainChannel = (topic) => channel(topic, { parseAsFlumeEvent: false });
const sorted = (texts) => [...texts].sort();
const keyed = (values, keys) => values.map((value, at) => ({ value, key: `key-${at % keys}` }));
const plain = (events) =>
  events
    .map(({ headers, body }) => ({ headers: Object.fromEntries(headers), body: String(body) }))
    .sort((a, b) => a.body.localeCompare(b.body));

const hdfsSink = (folder) => ({
  type: "hdfs",
  "hdfs.path": `${hdfs.uri}/${folder}/%{key}`,
  "hdfs.fileType": "DataStream",
  "hdfs.rollInterval": 0,
  "hdfs.rollSize": 0,
  "hdfs.rollCount": 0,
});

async function filesIn(folder) {
  const files = [];
  for (const bucket of await fs.readdir(`/${folder}`))
    for (const name of await fs.readdir(`/${folder}/${bucket}`)) files.push(`/${folder}/${bucket}/${name}`);
  return files;
}

async function linesIn(folder) {
  const texts = await Promise.all((await filesIn(folder)).map((path) => fs.readFile(path)));
  return sorted(texts.flatMap((text) => String(text).split("\n").slice(0, -1)));
}

async function expectFinished(folder, lines) {
  expect(await linesIn(folder)).toEqual(sorted(lines));
  expect((await filesIn(folder)).filter((path) => path.endsWith(".tmp"))).toEqual([]);
}

const committed = async (group) =>
  Object.values(await java.offsets(group)).reduce((sum, [offset]) => sum + offset, 0);
const untilCommitted = (group, count) => eventually(async () => expect(await committed(group)).toBe(count));

/** Flume's consumer joins its group only while it polls, so its session must outlast an idle sink's pause of 5 s. */
async function flume(parts) {
  const channel = { ...parts.channel, "kafka.consumer.session.timeout.ms": 30_000 };
  const agent = await java.startFlume(halfFlow({ ...parts, channel }));
  onTestFinished(agent.stop);
  return agent;
}

test.each([true, false])(
  "agrees with Flume's channel, with parseAsFlumeEvent = %s",
  async (parseAsFlumeEvent) => {
    const events = ["", "a", "kü日", ...numbered(20)].map((key, at) => ({
      headers: { key, host: `h${at}`, ...(at === 7 && { part: "4" }) },
      body: `event ${at} é`,
    }));
    const [ours, theirs] = [`ours-${parseAsFlumeEvent}`, `theirs-${parseAsFlumeEvent}`];
    for (const topic of [ours, theirs]) await java.createTopic(topic, 5);
    const keys = { parseAsFlumeEvent, partitionIdHeader: "part" };
    const port = await freePort();
    await flume({ source: { ...avroSource, port }, channel: channel(theirs, keys) });
    await send({ addresses: new Map([["r", { port }]]) }, events);
    await send(
      (await runConfig(halfFlow({ source: avroSource, channel: channel(ours, keys) }))).agent,
      events,
    );
    const places = async (topic) =>
      sorted((await java.consume(topic)).map(({ key, partition }) => `${key} ${partition}`));
    expect(await places(ours)).toEqual(await places(theirs));

    const [fromFlume, fromUs] = [await receiver(), await receiver()];
    await flume({ channel: channel(ours, keys), sink: avroSink(fromFlume.port) });
    await runConfig(halfFlow({ channel: channel(theirs, keys), sink: avroSink(fromUs.port) }));
    const expected = events.map(({ headers, body }) => ({
      headers: Object.entries(parseAsFlumeEvent ? headers : { key: headers.key }),
      body,
    }));
    for (const got of [fromFlume, fromUs])
      await eventually(() => expect(plain(got.events)).toEqual(plain(expected)));
  },
);

test("shares a group with Flume's channel, and each goes on from the other's offsets", async () => {
  await java.createTopic("mixed", 4);
  const got = await receiver();
  const parts = { channel: plainChannel("mixed"), sink: avroSink(got.port) };
  const { agent } = await runConfig(halfFlow(parts));
  await java.produce("mixed", keyed(numbered(100), 20));
  await untilCommitted("mixed", 100);
  await flume(parts);
  await eventually(async () => expect(await java.shares("mixed")).toEqual([2, 2]));
  await java.produce("mixed", keyed(numbered(100, 100), 20));
  await untilCommitted("mixed", 200);
  await agent.stop();
  // Flume repeats the batch that it has in hand at a rebalance.
  await eventually(async () => expect(await java.shares("mixed")).toEqual([4]));
  await java.produce("mixed", keyed(numbered(100, 200), 20));
  await untilCommitted("mixed", 300);
  expect(sorted(got.bodies())).toEqual(sorted(numbered(300)));
});

test.each([
  [1, "json"],
  [60, "overflow"],
])(
  "another agent finishes the %i files of one that was killed, from a checkpoint in %s",
  async (buckets, form) => {
    const topic = `killed-${buckets}`;
    await java.createTopic(topic, 3);
    const config = halfFlow({ channel: plainChannel(topic), sink: hdfsSink(topic) });
    await using doomed = startHowdah(["agent", "-n", "a", "-f", configFile(config)]);
    await java.produce(topic, keyed(numbered(120), buckets));
    await untilCommitted(topic, 120);
    const [, metadata] = (await java.offsets(topic))[`${topic}-0`];
    expect(metadata.split(" ")[2]).toBe(form);
    // Once the next record is in its file, the commit that would cover it never arrives.
    proxy.faultFor = (call, _, request) =>
      call === "OffsetCommit" && committedIn(request, topic) > 120 ? "refuse" : undefined;
    await java.produce(topic, keyed(numbered(1, 120), buckets));
    await eventually(async () => expect(await linesIn(topic)).toHaveLength(121));
    await doomed.stop("SIGKILL");
    proxy.faultFor = () => undefined;

    const heir = await runConfig(halfFlow({ channel: plainChannel(topic), sink: hdfsSink(topic) }), {
      drain: true,
    });
    expect(await heir.agent.stopped).toEqual({ isComplete: true });
    await expectFinished(topic, numbered(121));
  },
);

test("another agent publishes what a killed one has staged, from another machine", async () => {
  const topic = "staged";
  await java.createTopic(topic, 3);
  const config = halfFlow({
    channel: plainChannel(topic),
    sink: { ...hdfsSink(topic), "hdfs.fileType": "Parquet" },
  });
  await using doomed = startHowdah(["agent", "-n", "a", "-f", configFile(config)], {
    env: { HOME: tempDir() },
  });
  await java.produce(topic, keyed(numbered(120), 4));
  await untilCommitted(topic, 120);
  await doomed.stop("SIGKILL");
  const heir = await runConfig(config, { drain: true });
  expect(await heir.agent.stopped).toEqual({ isComplete: true });
  const { stdout } = await howdah(["dfs", "-text", `${hdfs.uri}/${topic}/*/*.parquet`]);
  expect(
    sorted(
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).body),
    ),
  ).toEqual(sorted(numbered(120)));
  expect(await fs.readdir(`/${topic}/_staging`)).toEqual([]);
});

/** The sum of the offsets in an OffsetCommit of version 6 for the group with its topic's name. */
function committedIn(request: Buffer, topic: string) {
  let at = 12;
  function skip(length: number) {
    at += length;
    return at - length;
  }
  const int = () => request.readInt32BE(skip(4));
  const text = () => request.toString("utf8", skip(request.readInt16BE(skip(2))), at);
  const [, group] = [text(), text(), int(), text(), int(), text()];
  let sum = 0;
  for (let left = int(); left > 0; left--) sum += [int(), int(), int(), int(), text()][2] as number;
  return group === topic ? sum : 0;
}

test("repeats nothing as agents with two sinks join and leave, and commits go unanswered", async () => {
  await java.createTopic("busy", 4);
  const second = Object.entries({
    ...hdfsSink("busy"),
    channel: "c",
    "hdfs.filePrefix": "second",
    "hdfs.batchSize": 7,
  });
  const config = () =>
    halfFlow({ channel: plainChannel("busy"), sink: hdfsSink("busy") }).replace(
      "a.sinks = k",
      "a.sinks = k k2",
    ) + second.map(([key, value]) => `\na.sinks.k2.${key} = ${value}`).join("");
  let commits = 0;
  proxy.faultFor = (call) => call === "OffsetCommit" && ++commits % 9 === 0 && "lose";
  let count = 0;
  const produce = () => java.produce("busy", keyed(numbered(1000, 1000 * count++), 4));
  let last = await runConfig(config());
  for (let round = 0; round < 2; round++) {
    await produce();
    const next = await runConfig(config());
    await produce();
    await eventually(async () => expect(await java.shares("busy")).toEqual([2, 2]));
    await produce();
    expect(await last.agent.stop()).toEqual({ isComplete: true });
    last = next;
  }
  await untilCommitted("busy", 1000 * count);
  await last.agent.stop();
  await expectFinished("busy", numbered(1000 * count));
});

test("an agent that the group has given up stores nothing twice when it wakes", async () => {
  await java.createTopic("frozen", 2);
  const config = () => halfFlow({ channel: plainChannel("frozen"), sink: hdfsSink("frozen") });
  await using sleeper = startHowdah(["agent", "-n", "a", "-f", configFile(config())]);
  await java.produce("frozen", keyed(numbered(50), 4));
  await untilCommitted("frozen", 50);
  sleeper.child.kill("SIGSTOP");
  await java.produce("frozen", keyed(numbered(50, 50), 4));
  await (await runConfig(config(), { drain: true })).agent.stopped;
  sleeper.child.kill("SIGCONT");
  await java.produce("frozen", keyed(numbered(50, 100), 4));
  await untilCommitted("frozen", 150);
  expect((await sleeper.stop()).code).toBe(0);
  await expectFinished("frozen", numbered(150));
});

test("sets aside what is too large or not a Flume event, and replays it", async () => {
  await java.createTopic("bad", 1);
  await java.produce("bad", ["not Avro"]);
  const [got, asideDir] = [await receiver(), tempDir()];
  const parts = (limit) => ({
    source: avroSource,
    channel: channel("bad", { "kafka.producer.max.request.size": limit, partitionIdHeader: "part" }),
    sink: avroSink(got.port),
  });
  const { agent } = await runConfig(halfFlow(parts(1000), asideDir));
  const large = "x".repeat(2000);
  await send(agent, ["before", large, { headers: { part: "one" }, body: "nowhere" }, "after"]);
  await untilCommitted("bad", 3);
  await agent.stop();
  expect(got.bodies()).toEqual(["before", "after"]);
  expect(
    sorted(recordsIn(asideDir).map(({ reason, component }) => `${component.kind} ${reason.code}`)),
  ).toEqual(["channel ERR_KAFKA_PARTITION", "channel ERR_NOT_FLUME_EVENT", "channel ERR_TOO_LARGE"]);

  const mended = configFile(halfFlow(parts(10_000), asideDir));
  const { stdout, stderr } = await howdah(["aside", "replay", "-n", "a", "-f", mended]);
  expect(stdout, stderr).toContain("Events replayed: 3.");
  await (await runConfig(halfFlow(parts(10_000), asideDir), { drain: true })).agent.stopped;
  expect(sorted(got.bodies())).toEqual(["after", "before", "not Avro", large]);
  expect(recordsIn(asideDir).map(({ event }) => String(event.body))).toEqual(["nowhere"]);
});

test("sets a record aside once, though the agent stops before the events around it are delivered", async () => {
  await java.createTopic("again", 1);
  const [event, asideDir] = ["\0\x02x", tempDir()];
  await java.produce("again", [event, "not Avro", event]);
  const config = (port) => halfFlow({ channel: channel("again"), sink: avroSink(port) }, asideDir);
  const { agent } = await runConfig(config(await freePort()));
  await eventually(() => expect(recordsIn(asideDir)).toHaveLength(1));
  await agent.stop();
  const got = await receiver();
  await (await runConfig(config(got.port), { drain: true })).agent.stopped;
  expect([got.bodies(), recordsIn(asideDir).length]).toEqual([["x", "x"], 1]);
});

test("a Kafka sink does not send a Kafka source's events back through it", async () => {
  for (const topic of ["in", "between", "out"]) await java.createTopic(topic);
  await java.produce("in", ["once"]);
  const [source, sink] = [kafkaSource(kafka.servers, "in"), kafkaSink(kafka.servers, "out")];
  await runConfig(halfFlow({ source, channel: channel("between"), sink }));
  await untilCommitted("between", 1);
  expect([await java.consume("in"), await java.consume("out")]).toMatchObject([
    [{ value: "once" }],
    [{ value: "once" }],
  ]);
});

test("a put whose answer is lost is stored once", async () => {
  await java.createTopic("lossy", 2);
  let calls = 0;
  proxy.faultFor = (call) => call === "Produce" && ++calls % 2 === 1 && "lose";
  const { agent } = await runConfig(halfFlow({ source: avroSource, channel: plainChannel("lossy") }));
  await Promise.all([0, 10, 20].map((from) => send(agent, numbered(10, from))));
  expect(sorted((await java.consume("lossy")).map(({ value }) => value))).toEqual(sorted(numbered(30)));
});

test("a join whose answer is lost leaves no second member, which would keep a drain from its partitions", async () => {
  await java.createTopic("rejoined", 2);
  await java.produce("rejoined", keyed(numbered(20), 20));
  let joins = 0;
  // The first call only gets the member its id.
  proxy.faultFor = (call) => call === "JoinGroup" && ++joins === 2 && "lose";
  const got = await receiver();
  const keys = { ...plainChannel("rejoined"), "kafka.consumer.session.timeout.ms": 600_000 };
  await (await runConfig(halfFlow({ channel: keys, sink: avroSink(got.port) }), { drain: true })).agent
    .stopped;
  expect(joins).toBeGreaterThan(2);
  expect(sorted(got.bodies())).toEqual(sorted(numbered(20)));
});
