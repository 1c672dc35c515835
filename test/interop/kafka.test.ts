import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type JavaKafka, startJavaKafka } from "../../harness/peers/java-kafka.ts";
import { type Kafka, startKafka } from "../../harness/peers/kafka.ts";
import { type KafkaProxy, startKafkaProxy } from "../../harness/peers/kafka-proxy.ts";
import { freePort } from "../../harness/ports.ts";
import {
  avroSink,
  avroSource,
  flow,
  numbered,
  receiver,
  runFlow,
  send,
  spoolFile,
} from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";
import {
  eventually,
  fileChannel,
  fileSink,
  kafkaSink,
  kafkaSource,
  readWith,
  spawnAgent,
} from "./kafka-flows.ts";

const CODECS = ["none", "gzip", "snappy", "lz4", "zstd"];
const roomy = { capacity: 10_000, transactionCapacity: 1000 };

let kafka: Kafka;
let java: JavaKafka;
let proxy: KafkaProxy;

beforeAll(async () => {
  async function advertise(port) {
    proxy = await startKafkaProxy(port);
    return proxy.port;
  }
  kafka = await startKafka({ advertise });
  java = await startJavaKafka(kafka);
});
afterEach(() => {
  proxy.faultFor = () => undefined;
});
afterAll(async () => {
  await java?.stop();
  await kafka?.stop();
  proxy?.close();
});

const source = (topic, consumer = {}) => kafkaSource(kafka.servers, topic, consumer);
const sink = (topic, producer = {}) => kafkaSink(kafka.servers, topic, producer);
const sorted = (texts) => [...texts].sort();
const valuesIn = async (topic) => (await java.consume(topic)).map(({ value }) => value);
const spread = (values, partitions) => values.map((value, at) => ({ value, partition: at % partitions }));
const plain = (events) =>
  events
    .map(({ headers, body }) => ({ headers: Object.fromEntries(headers), body: String(body) }))
    .sort((a, b) => a.body.localeCompare(b.body));

/** Flume's consumer joins its group only while it polls, so a pause longer than the session would start that over. */
async function flume(parts) {
  const source = { ...parts.source, maxBackoffSleep: 100 };
  const agent = await java.startFlume(flow({ channel: roomy, ...parts, source }));
  onTestFinished(agent.stop);
  return agent;
}

async function writeWith(keys, events) {
  const channel = fileChannel();
  const running = await runFlow({ source: avroSource, channel: channel.keys, sink: keys });
  await send(running.agent, events);
  return { ...running, ...channel };
}

describe("beside Flume", () => {
  const events = ["", "a", "flume", "kü日", ...numbered(40)].map((key, at) => ({
    headers: {
      key,
      host: `h${at}`,
      when: String(1_700_000_000_000 + at * 2 ** 28),
      ...(at === 7 && { part: "4" }),
    },
    body: `event ${at} é`,
  }));

  test.each([false, true])("sinks and sources agree, with useFlumeEventFormat = %s", async (isFlumeEvent) => {
    const [ours, theirs] = [`ours-${isFlumeEvent}`, `theirs-${isFlumeEvent}`];
    await java.createTopic(ours, 5);
    await java.createTopic(theirs, 5);
    const format = { useFlumeEventFormat: isFlumeEvent };
    const writing = {
      ...format,
      "header.host": "origin",
      timestampHeader: "when",
      partitionIdHeader: "part",
    };
    const port = await freePort();
    // Otherwise a retry would reorder Flume's records.
    const inOrder = { "max.in.flight.requests.per.connection": 1 };
    await flume({ source: { ...avroSource, port }, sink: { ...sink(theirs, inOrder), ...writing } });
    await send({ addresses: new Map([["r", { port }]]) }, events);
    await writeWith({ ...sink(ours), ...writing }, events);
    for (const topic of [ours, theirs])
      await eventually(async () => expect(await java.consume(topic)).toHaveLength(events.length));
    // Java orders an event's headers by their hashes.
    const comparable = async (topic) =>
      (await java.consume(topic)).map((record) =>
        isFlumeEvent ? { ...record, value: record.value.length } : record,
      );
    expect(await comparable(ours)).toEqual(await comparable(theirs));

    const reading = { ...format, setTopicHeader: false, "header.from": "origin" };
    const byFlume = await receiver();
    await flume({
      source: { ...source(ours), ...reading, batchDurationMillis: 50 },
      sink: avroSink(byFlume.port),
    });
    const byHowdah = await readWith({ ...source(theirs), ...reading });
    await eventually(() =>
      expect(byHowdah.events, byHowdah.troubles().join("\n")).toHaveLength(events.length),
    );
    await eventually(() => expect(byFlume.events, "Flume's source").toHaveLength(events.length));
    expect(plain(byHowdah.events)).toEqual(plain(byFlume.events));
    expect(plain(byHowdah.events)[0].headers).toMatchObject({ key: "", from: "h0", offset: "0" });
  });

  test("a group is shared with Flume, whoever leads it", async () => {
    await java.createTopic("shared", 4);
    const byFlume = await receiver();
    const first = await readWith(source("shared"));
    await eventually(async () => expect(await java.shares("shared")).toEqual([4]));
    await flume({ source: { ...source("shared"), batchDurationMillis: 50 }, sink: avroSink(byFlume.port) });
    await eventually(async () => expect(await java.shares("shared")).toEqual([2, 2]));
    await java.produce("shared", spread(numbered(100), 4));
    await eventually(() => expect([first.events.length, byFlume.events.length]).toEqual([50, 50]));
    await eventually(async () =>
      expect(Object.values(await java.offsets("shared")).map(([at]) => at)).toEqual([25, 25, 25, 25]),
    );
    await first.agent.stop();
    await eventually(async () => expect(await java.shares("shared")).toEqual([4]));
    const second = await readWith(source("shared"));
    await eventually(async () => expect(await java.shares("shared")).toEqual([2, 2]));
    await java.produce("shared", spread(numbered(100, 100), 4));
    await eventually(() => expect([second.events.length, byFlume.events.length]).toEqual([50, 100]));
    expect(sorted([first, second, byFlume].flatMap((each) => each.bodies()))).toEqual(sorted(numbered(200)));
    const keysOf = ({ events }) => sorted(events[0].headers.keys());
    expect(keysOf(first)).toEqual(keysOf(byFlume));
  });

  test("each codec works in both directions", async () => {
    await java.createTopic("codecs");
    const lines = (codec) => numbered(1500).map((line) => `${codec} ${line} ${"x".repeat(100)}`);
    for (const codec of CODECS)
      await java.produce("codecs", lines(codec), { "compression.type": codec, "batch.size": 500_000 });
    const got = await readWith(source("codecs"), { drain: true });
    await got.agent.stopped;
    expect(got.bodies()).toEqual(CODECS.flatMap(lines));
    for (const codec of CODECS) {
      await writeWith(sink(`codec-${codec}`, { "compression.type": codec }), lines(codec));
      await eventually(async () => expect(await valuesIn(`codec-${codec}`)).toEqual(lines(codec)));
    }
  });
});

describe("the source", () => {
  test("stores no aborted record, and commits past the markers", async () => {
    await java.createTopic("aborts");
    for (const [at, outcome] of (["abort", "commit", "abort", "abort", "commit", "abort"] as const).entries())
      await java.produce("aborts", [`${outcome} ${at}`], { "transactional.id": "aborter" }, outcome);
    const got = await readWith(source("aborts", { "isolation.level": "read_uncommitted" }));
    await eventually(async () => expect((await java.offsets("aborts"))["aborts-0"]?.[0]).toBe(12));
    await eventually(() => expect(got.bodies()).toEqual(["commit 1", "commit 4"]));
  });

  test("fetches a batch again that fails its CRC", async () => {
    await java.createTopic("damage");
    await java.produce("damage", ["intact"]);
    proxy.faultFor = (call) =>
      call === "Fetch" &&
      ((answer) => answer.includes("intact") && answer.write("broken", answer.indexOf("intact")));
    const got = await readWith(source("damage", { "retry.backoff.max.ms": 20 }));
    await eventually(() => expect(got.troubles().join()).toMatch(/offset 0 of damage-0 fails its CRC/));
    proxy.faultFor = () => undefined;
    await eventually(() => expect(got.bodies()).toEqual(["intact"]));
  });

  test("sets aside a value that is not a Flume event", async () => {
    await java.createTopic("mixed");
    await java.produce("mixed", ["\0\x02a", "plain text", "\0\x02b"]);
    const got = await readWith({ ...source("mixed"), useFlumeEventFormat: true }, { drain: true });
    await got.agent.stopped;
    expect(got.bodies()).toEqual(["a", "b"]);
    expect(got.setAside()).toMatchObject([
      {
        event: { body: Buffer.from("plain text") },
        reason: { code: "ERR_NOT_FLUME_EVENT" },
        origin: { topic: "mixed", partition: 0, offset: 1 },
      },
    ]);
  });

  test("counts the records that retention deleted, and goes on", async () => {
    await java.createTopic("retention");
    await java.produce("retention", numbered(10));
    await java.setOffset("retention", "retention", 0, 2);
    await java.deleteRecords("retention", 0, 7);
    const got = await readWith(source("retention", { "auto.offset.reset": "latest" }));
    await eventually(() => expect(got.bodies()).toEqual(numbered(3, 7)));
    expect(got.troubles().join()).toMatch(/Retention deleted 5 records of retention-0/);
  });

  test("starts at the latest offset, but reads new partitions and topics whole", async () => {
    await java.createTopic("grow.1");
    await java.produce("grow.1", ["old"]);
    const keys = source("grow", { "auto.offset.reset": "latest", "metadata.max.age.ms": 1500 });
    const got = await readWith({ ...keys, "kafka.topics.regex": "grow[.][0-9]" });
    await eventually(async () => expect(await java.offsets("grow")).toHaveProperty(["grow.1-0"]));
    await java.growTopic("grow.1", 2);
    await java.produce("grow.1", [{ value: "new partition", partition: 1 }]);
    await java.produce("grow.2", ["new topic"]);
    await java.produce("grow.22", ["no match"]);
    await eventually(() => expect(sorted(got.bodies())).toEqual(["new partition", "new topic"]));
    await java.deleteTopic("grow.2");
    // Any client that asks for the topic makes it anew.
    await eventually(async () => expect(await valuesIn("grow.2")).toEqual([]));
    await java.produce("grow.2", ["made anew 1", "made anew 2"]);
    await eventually(() => expect(got.bodies().slice(2)).toEqual(["made anew 1", "made anew 2"]));
  });

  /** Leaves an agent's channel with 100 records that the group's offsets do not cover. */
  async function killBeforeCommit(topic) {
    await java.createTopic(topic, 2);
    const output = fileSink();
    const parts = { source: source(topic), channel: fileChannel().keys, sink: output.keys };
    const agent = spawnAgent(parts);
    await eventually(async () => expect(Object.keys(await java.offsets(topic))).toHaveLength(2));
    proxy.faultFor = (call) => call === "OffsetCommit" && "refuse";
    await java.produce(topic, spread(numbered(100), 2));
    await eventually(() => expect(output.lines()).toHaveLength(100));
    await agent.stop("SIGKILL");
    proxy.faultFor = () => undefined;
    expect(Object.values(await java.offsets(topic)).map(([offset]) => offset)).toEqual([0, 0]);
    await java.produce(topic, spread(numbered(100, 100), 2));
    return { parts, output };
  }

  test("repeats nothing after kill -9, though another agent has its partitions, and obeys a reset", async () => {
    const { parts, output } = await killBeforeCommit("killed");
    const other = await readWith(source("killed"));
    await eventually(() => expect(other.log.join()).toMatch(/Waiting up to 120000 ms/));
    const { agent } = await runFlow(parts);
    await eventually(() => expect(other.events).toHaveLength(50));
    await eventually(() => expect(output.lines()).toHaveLength(150));
    await Promise.all([agent.stop(), other.agent.stop()]);
    expect(sorted([...output.lines(), ...other.bodies()])).toEqual(sorted(numbered(200)));

    for (const partition of [0, 1]) await java.setOffset("killed", "killed", partition, 99);
    await (await runFlow(parts, { drain: true })).agent.stopped;
    expect(sorted([...output.lines(), ...other.bodies()])).toEqual(
      sorted([...numbered(200), ...numbered(2, 198)]),
    );
  });

  test("takes over from an agent that never returns, and loses nothing", async () => {
    await java.createTopic("orphan");
    await java.produce("orphan", numbered(5));
    await java.setOffset("orphan", "orphan", 0, 2, "howdah.1 of-another-agent open -");
    const got = await readWith({ ...source("orphan"), "in-doubt-timeout": 300 });
    await eventually(() => expect(got.bodies()).toEqual(numbered(3, 2)));
    expect(got.troubles().join()).toMatch(/has not come back/);
  });

  test("repeats nothing in rebalances, behind a full channel and a filter", async () => {
    await java.createTopic("moving", 6);
    await java.produce("moving", spread(numbered(6000), 6));
    let isOpen = false;
    const got = await receiver({ before: () => eventually(() => expect(isOpen).toBe(true)) });
    const filter = {
      interceptors: "f",
      "interceptors.f.type": "regex_filter",
      "interceptors.f.regex": "[^7]$",
    };
    const [one, two] = [1, 2].map(() => ({
      source: { ...source("moving"), ...filter },
      channel: { ...fileChannel().keys, capacity: 100, transactionCapacity: 100 },
      sink: avroSink(got.port),
    }));
    await runFlow(one);
    await eventually(async () => expect(await java.shares("moving")).toEqual([6]));
    const second = await runFlow(two);
    await eventually(async () => expect(await java.shares("moving")).toEqual([3, 3]));
    isOpen = true;
    await eventually(() => expect(got.events.length).toBeGreaterThan(1000));
    await second.agent.stop();
    await runFlow({ ...two, source: avroSource });
    const wanted = numbered(6000).filter((line) => !line.endsWith("7"));
    await eventually(() => expect(sorted(got.bodies())).toEqual(sorted(wanted)));
  });

  test("commits a memory channel's records only once they are delivered", async () => {
    await java.createTopic("volatile");
    await java.produce("volatile", numbered(10));
    const down = await runFlow(
      { source: source("volatile"), sink: avroSink(await freePort()) },
      { stopTimeoutMs: 0 },
    );
    await eventually(() => expect(down.troubles().join()).toMatch(/Cannot connect/));
    await down.agent.stop();
    expect((await java.offsets("volatile"))["volatile-0"][0]).toBe(0);
    const got = await receiver();
    await (await runFlow({ source: source("volatile"), sink: avroSink(got.port) }, { drain: true })).agent
      .stopped;
    expect(got.bodies()).toEqual(numbered(10));
    expect((await java.offsets("volatile"))["volatile-0"][0]).toBe(10);
  });
});

describe("the sink", () => {
  test("does not send a Kafka source's events back to their topic, but obeys other topic headers", async () => {
    await java.createTopic("loop-in");
    await java.produce("loop-in", ["plain", "loop-routed"]);
    const router = {
      interceptors: "x",
      "interceptors.x.type": "regex_extractor",
      "interceptors.x.regex": "^(loop-.*)",
      "interceptors.x.serializers": "s",
      "interceptors.x.serializers.s.name": "topic",
    };
    await (
      await runFlow({ source: { ...source("loop-in"), ...router }, sink: sink("loop-out") }, { drain: true })
    ).agent.stopped;
    expect(await valuesIn("loop-in")).toHaveLength(2);
    expect(await valuesIn("loop-out")).toEqual(["plain"]);
    expect(await valuesIn("loop-routed")).toEqual(["loop-routed"]);
  });

  test.each([{}, { "transactional.id": "picky" }])(
    "sets aside what can never be sent, with %o",
    async (producer) => {
      const topic = `picky-${Object.keys(producer).length}`;
      await java.createTopic(topic, 1, { "max.message.bytes": 10_000 });
      const good = numbered(600).map((line) => line.padEnd(100));
      const { setAside } = await writeWith({ ...sink(topic, producer), partitionIdHeader: "part" }, [
        ...good.slice(0, 300),
        "x".repeat(20_000),
        "y".repeat(2_000_000),
        { headers: { part: "one" }, body: "word" },
        { headers: { part: "1" }, body: "beyond" },
        { headers: { topic: "no blanks" }, body: "topic" },
        ...good.slice(300),
      ]);
      await eventually(() => expect(setAside()).toHaveLength(5));
      expect(
        sorted(setAside().map(({ event, reason }) => `${event.body.subarray(0, 1)} ${reason.code}`)),
      ).toEqual([
        "b ERR_KAFKA_PARTITION",
        "t ERR_KAFKA_TOPIC",
        "w ERR_KAFKA_PARTITION",
        "x ERR_TOO_LARGE",
        "y ERR_TOO_LARGE",
      ]);
      await eventually(async () => expect(await valuesIn(topic)).toEqual(good));
    },
  );

  test.each([
    ["Produce", {}],
    ["Produce", { "transactional.id": "outage-1" }],
    ["EndTxn", { "transactional.id": "outage-2" }],
  ])(
    "repeats nothing when answers to %s are lost for longer than delivery.timeout.ms, with %o",
    async (lost, producer) => {
      const topic = producer["transactional.id"] ?? "outage";
      await java.createTopic(topic, 3);
      proxy.faultFor = (call) => call === lost && "lose";
      const keyed = (lines) => lines.map((body) => ({ headers: { key: body }, body }));
      const { agent, troubles } = await writeWith(
        sink(topic, { ...producer, "delivery.timeout.ms": 200 }),
        keyed(numbered(50)),
      );
      await eventually(() =>
        expect(troubles().join()).toMatch(/connection to the Kafka broker.*stay in the channel/),
      );
      await send(agent, keyed(numbered(50, 50)));
      proxy.faultFor = () => undefined;
      await eventually(async () => expect(sorted(await valuesIn(topic))).toEqual(sorted(numbered(100))));
    },
  );

  test.each(["lose", "refuse"] as const)(
    "repeats nothing after kill -9 while the proxy would %s the commit",
    async (fault) => {
      const topic = `commit-${fault}`;
      await java.createTopic(topic);
      const [spoolDir, channel] = [tempDir(), fileChannel()];
      spoolFile(spoolDir, "1.log", `${["a", "x".repeat(1500), "b"].join("\n")}\n`);
      const parts = {
        source: { type: "spooldir", spoolDir },
        channel: channel.keys,
        sink: sink(topic, { "transactional.id": topic, "max.request.size": 1000 }),
      };
      let commits = 0;
      proxy.faultFor = (call) => call === "EndTxn" && ++commits > 0 && fault;
      const agent = spawnAgent(parts);
      await eventually(() => expect(commits).toBeGreaterThan(1));
      await agent.stop("SIGKILL");
      proxy.faultFor = () => undefined;
      spoolFile(spoolDir, "2.log", "c\n");
      await (await runFlow(parts, { drain: true })).agent.stopped;
      await eventually(async () => expect(await valuesIn(topic)).toEqual(["a", "b", "c"]));
      expect(channel.setAside().map(({ event }) => event.body.length)).toEqual([1500]);
    },
  );

  test.each(["0", "1"])("delivers with acks = %s, and warns", async (acks) => {
    const { troubles } = await writeWith(sink(`acks-${acks}`, { acks }), numbered(10));
    await eventually(async () => expect(await valuesIn(`acks-${acks}`)).toEqual(numbered(10)));
    expect(troubles().join()).toMatch(/can lose or repeat events/);
  });
});
