import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { runJava } from "../../harness/peers/java.ts";
import { type JavaKafka, startJavaKafka } from "../../harness/peers/java-kafka.ts";
import { type Kafka, startKafka } from "../../harness/peers/kafka.ts";
import { type Kdc, startKdc } from "../../harness/peers/kdc.ts";
import { avroSource, numbered, runFlow, send, spoolFile } from "../agent/support.ts";
import {
  eventually,
  fileChannel,
  fileSink,
  kafkaSink,
  kafkaSource,
  readWith,
  spawnAgent,
} from "../interop/kafka-flows.ts";
import { tempDir } from "../support/temp.ts";
import { password, tlsFile } from "../support/tls.ts";

let kafka: Kafka;
let java: JavaKafka;

const valuesIn = async (topic) => (await java.consume(topic)).map(({ value }) => value);

async function stopAll() {
  await java?.stop();
  await kafka?.stop();
}

/** Copies Java's records from one topic to another in transactions, which uses every call that howdah makes. */
async function copies(topic, servers, client = {}, producer = {}) {
  await java.produce(topic, numbered(200), producer);
  const { agent, troubles } = await runFlow({
    source: kafkaSource(servers, topic, client),
    channel: fileChannel().keys,
    sink: kafkaSink(servers, `${topic}-copy`, { ...client, ...producer, "transactional.id": topic }),
  });
  await eventually(async () =>
    expect(await valuesIn(`${topic}-copy`), troubles().join("\n")).toEqual(numbered(200)),
  );
  await agent.stop();
  expect((await java.offsets(topic))[`${topic}-0`][0]).toBe(200);
}

describe("Kafka 2.1", () => {
  beforeAll(async () => {
    kafka = await startKafka({ isOldest: true });
    java = await startJavaKafka(kafka);
  });
  afterAll(stopAll);

  test.each(["none", "gzip", "snappy", "lz4", "zstd"])("is read and written with the codec %s", (codec) =>
    copies(codec, kafka.servers, {}, { "compression.type": codec }),
  );

  test("gives no aborted record", async () => {
    await java.createTopic("aborts");
    for (const outcome of ["abort", "commit", "abort", "commit"] as const)
      await java.produce("aborts", [outcome], { "transactional.id": "aborter" }, outcome);
    const got = await readWith(kafkaSource(kafka.servers, "aborts"));
    await eventually(() => expect(got.bodies()).toEqual(["commit", "commit"]));
  });

  test.each(["0.9.0", "0.10.2"])("serves a topic in the format of %s", async (version) => {
    const [topic, codecs] = [`old-${version}`, ["none", "gzip", "snappy", "lz4"]];
    await java.createTopic(topic, 1, { "message.format.version": version });
    for (const [at, codec] of codecs.entries())
      await java.produce(topic, numbered(10, 10 * at), { "compression.type": codec });
    await java.setOffset(topic, topic, 0, 5);
    const got = await readWith(kafkaSource(kafka.servers, topic));
    await eventually(() => expect(got.bodies()).toEqual(numbered(35, 5)));
    expect(got.events.map(({ headers }) => `line ${headers.get("offset")}`)).toEqual(got.bodies());
  });

  test("a config from Flume 1.6 finds the brokers and its offsets in ZooKeeper", async () => {
    await java.produce("legacy", numbered(10));
    const nodes = [
      "/consumers/g",
      "/consumers/g/offsets",
      "/consumers/g/offsets/legacy",
      "/consumers/g/offsets/legacy/0 6",
    ];
    await runJava({
      peer: "flume-kafka",
      main: "org.apache.zookeeper.ZooKeeperMain",
      args: ["-server", kafka.zooKeeper],
      input: `${nodes.map((node) => `create ${node}\n`).join("")}quit\n`,
    });
    const got = await readWith({
      type: "kafka",
      zookeeperConnect: kafka.zooKeeper,
      topic: "legacy",
      groupId: "g",
    });
    await eventually(() => expect(got.bodies()).toEqual(numbered(4, 6)));

    const lost = await readWith({
      type: "kafka",
      zookeeperConnect: `${kafka.zooKeeper}/wrong`,
      topic: "legacy",
    });
    await eventually(() => expect(lost.troubles().join()).toMatch(/lists no broker .* under \/kafka\/wrong/));
  });

  test("an idempotent sink goes on after the broker has forgotten it", async () => {
    await java.createTopic("forgotten");
    const { agent } = await runFlow({ source: avroSource, sink: kafkaSink(kafka.servers, "forgotten") });
    await send(agent, ["a"]);
    await eventually(async () => expect(await valuesIn("forgotten")).toEqual(["a"]));
    await java.deleteRecords("forgotten", 0, 1);
    await send(agent, ["b"]);
    await eventually(async () => expect(await valuesIn("forgotten")).toEqual(["b"]));
  });

  test("a topic that is made anew is read from its start, though the broker gives it no id", async () => {
    await java.produce("anew", numbered(10));
    const [channel, output] = [fileChannel(), fileSink()];
    const source = kafkaSource(kafka.servers, "anew", {
      "request.timeout.ms": 2000,
      "auto.offset.reset": "earliest",
    });
    const drain = async () =>
      (await runFlow({ source, channel: channel.keys, sink: output.keys }, { drain: true })).agent.stopped;
    await drain();
    await java.deleteTopic("anew");
    // Any client that asks for the topic makes it anew.
    await eventually(async () => expect(await valuesIn("anew")).toEqual([]));
    await java.produce("anew", numbered(3, 10));
    await drain();
    expect(output.lines().sort()).toEqual(numbered(13).sort());
  });
});

describe("a secured broker", () => {
  let kdc: Kdc;
  let user: { principal: string; keytab: string };
  const MODULES = "org.apache.kafka.common.security";
  const at = (listener) => `localhost:${kafka.ports[listener]}`;
  const trust = { "ssl.truststore.location": tlsFile("trust.jks"), "ssl.truststore.password": password };
  const login = (mechanism, secret = "pass word") => ({
    "security.protocol": "SASL_SSL",
    ...trust,
    "sasl.mechanism": mechanism,
    "sasl.jaas.config": `${MODULES}.${mechanism === "PLAIN" ? "plain.Plain" : "scram.Scram"}LoginModule required username="alice" password="${secret}";`,
  });
  const kerberos = ({ principal, keytab }) =>
    `com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab="${keytab}" principal="${principal}"`;

  beforeAll(async () => {
    kdc = await startKdc();
    user = await kdc.addPrincipal("flume");
    const scram = `${MODULES}.scram.ScramLoginModule required;`;
    kafka = await startKafka({
      listeners: { MUTUAL: "SSL", PASSWORD: "SASL_SSL", KERBEROS: "SASL_PLAINTEXT" },
      jvmFlags: kdc.jvmFlags,
      properties: {
        "ssl.keystore.location": tlsFile("server.jks"),
        "ssl.keystore.password": password,
        ...trust,
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.password.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.password.plain.sasl.jaas.config": `${MODULES}.plain.PlainLoginModule required user_alice="pass word";`,
        "listener.name.password.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.password.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.kerberos.gssapi.sasl.jaas.config": `${kerberos(await kdc.addPrincipal("kafka/localhost"))};`,
        "sasl.kerberos.service.name": "kafka",
        "connections.max.reauth.ms": 3000,
      },
    });
    java = await startJavaKafka(kafka);
    for (const mechanism of ["SCRAM-SHA-256", "SCRAM-SHA-512"])
      await java.addScramUser("alice", mechanism, "pass word");
  });
  afterAll(async () => {
    await stopAll();
    await kdc?.stop();
  });

  test("takes a client certificate from a keystore", () =>
    copies("keystore", at("MUTUAL"), {
      "security.protocol": "SSL",
      ...trust,
      "ssl.keystore.location": tlsFile("client.p12"),
      "ssl.keystore.password": password,
      "ssl.key.password": password,
      "ssl.enabled.protocols": "TLSv1.2,TLSv1.1",
    }));

  test("takes one from PEM text", () => {
    const pem = (name) => readFileSync(tlsFile(name), "utf8").trim().replaceAll("\n", " \\\n  ");
    return copies("pem", at("MUTUAL"), {
      "security.protocol": "SSL",
      "ssl.truststore.certificates": pem("ca.pem"),
      "ssl.keystore.certificate.chain": pem("client.pem"),
      "ssl.keystore.key": pem("client-key.pem"),
    });
  });

  test.each(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])("takes %s", (mechanism) =>
    copies(mechanism, at("PASSWORD"), login(mechanism)),
  );

  test("takes GSSAPI from a keytab", () =>
    copies("keytab", at("KERBEROS"), {
      "security.protocol": "SASL_PLAINTEXT",
      "sasl.kerberos.service.name": "kafka",
      "sasl.jaas.config": `${kerberos(user)};`,
    }));

  test("takes GSSAPI from a JAAS file and a ticket cache, for longer than a session lasts", async () => {
    const [file, spoolDir, output] = [join(tempDir(), "jaas.conf"), tempDir(), fileSink()];
    const options = `useTicketCache=true ticketCache="${await kdc.kinit(user)}" serviceName="kafka"`;
    writeFileSync(
      file,
      `KafkaClient {\n  com.sun.security.auth.module.Krb5LoginModule required ${options};\n};\n`,
    );
    const client = { "security.protocol": "SASL_PLAINTEXT" };
    const agents = [
      { source: { type: "spooldir", spoolDir }, sink: kafkaSink(at("KERBEROS"), "cache", client) },
      { source: kafkaSource(at("KERBEROS"), "cache", client), sink: output.keys },
    ].map((parts) => spawnAgent(parts, [`-Djava.security.auth.login.config=${file}`]));
    for (let count = 1; count <= 8; count++) {
      spoolFile(spoolDir, `${count}.log`, `line ${count - 1}\n`);
      await eventually(() => expect(output.lines()).toEqual(numbered(count)));
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
    expect(agents.map(({ stderr }) => stderr).join()).not.toMatch(/keeps trying/);
  });

  test.each([
    ["PASSWORD", () => login("PLAIN", "hunter22"), /Cannot log in .*Invalid username or password/],
    ["PASSWORD", () => login("SCRAM-SHA-512", "hunter22"), /Cannot log in .*invalid credentials/],
    ["KERBEROS", () => ({ ...login("PLAIN"), "security.protocol": "SASL_SSL" }), /security.protocol/],
    ["PASSWORD", () => ({ "security.protocol": "SSL", ...trust }), /security.protocol/],
    ["MUTUAL", () => ({}), /security.protocol/],
    ["MUTUAL", () => ({ "security.protocol": "SSL" }), /TLS failed .*ssl.truststore.location/],
    ["MUTUAL", () => ({ "security.protocol": "SSL", ...trust }), /TLS failed .*ssl.keystore.location/],
  ])("refuses the wrong settings for %s, and the log says why: %#", async (listener, settings, expected) => {
    const got = await readWith(kafkaSource(at(listener), "refused", settings()));
    await eventually(() => expect(got.troubles().join()).toMatch(expected));
    expect(got.log.join()).not.toContain("hunter22");
  });
});

test("a copy from topic to topic is exact through kill -9 of the broker and of the agent", async () => {
  kafka = await startKafka();
  onTestFinished(stopAll);
  java = await startJavaKafka(kafka);
  for (const topic of ["in", "out"]) await java.createTopic(topic, 6);
  const lines = numbered(40_000);
  await java.produce(
    "in",
    lines.map((value) => ({ key: value, value })),
    { acks: "all" },
  );
  const parts = {
    source: kafkaSource(kafka.servers, "in"),
    // A small channel and small batches keep both ends at work through all the faults.
    channel: { ...fileChannel().keys, capacity: 1000, transactionCapacity: 100 },
    sink: { ...kafkaSink(kafka.servers, "out", { "transactional.id": "copy" }), flumeBatchSize: 100 },
  };
  let committed = 0;
  async function progress(records: number) {
    const goal = Math.min(committed + records, lines.length);
    while (committed < goal) {
      const offsets = Object.values(await eventually(() => java.offsets("in")));
      const total = offsets.reduce((sum, [offset]) => sum + offset, 0);
      expect(total).toBeGreaterThanOrEqual(committed);
      committed = total;
      await new Promise((resolve) => setTimeout(resolve, 200));
    }
  }
  let agent = spawnAgent(parts);
  for (let round = 0; round < 2; round++) {
    await progress(2000);
    await kafka.kill(1);
    await kafka.start(1);
    await progress(2000);
    await agent.stop("SIGKILL");
    agent = spawnAgent(parts);
  }
  expect(committed).toBeLessThan(lines.length);
  await progress(Infinity);
  await eventually(async () => expect((await valuesIn("out")).length).toBeGreaterThanOrEqual(lines.length));
  const copied = await valuesIn("out");
  expect([copied.length, new Set(copied).size]).toEqual([lines.length, lines.length]);
});
