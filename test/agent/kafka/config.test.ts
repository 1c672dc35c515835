import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { httpServer, tcpServer } from "../../../harness/servers.ts";
import { checkConfig } from "../../../src/agent/index.ts";
import { loginOf, parseJaasFile, parseLoginModule } from "../../../src/agent/kafka/config/jaas.ts";
import { tempDir } from "../../support/temp.ts";
import { configFile, eventually, flow, keysOf, runFlow } from "../support.ts";

const servers = { "kafka.bootstrap.servers": "127.0.0.1:9092" };
const source = { type: "kafka", ...servers, "kafka.topics": "in" };
const sink = { type: "kafka", ...servers, "kafka.topic": "out" };
const PLAIN =
  'org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="hunter22";';

afterEach(() => vi.unstubAllEnvs());

async function problemsOf(parts) {
  const { problems } = await checkConfig({ name: "a", file: configFile(flow({ source, sink, ...parts })) });
  return problems.map(({ severity, message }) => `${severity} ${message.replace(/^a\.\w+\.\w\./, "")}`);
}

const consumer = (keys) => ({
  source: {
    ...source,
    ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`kafka.consumer.${key}`, value])),
  },
});

test.each([
  ["source", "kafka.security.protocol", "consumer"],
  ["sink", "kafka.security.protocol", "producer"],
  ["sink", "kafka.consumer.security.protocol", "producer"],
])("a %s with %s is told the key that works", async (part, key, client) => {
  expect(await problemsOf({ [part]: { ...{ source, sink }[part], [key]: "SSL" } })).toEqual([
    `error ${key} would have no effect. Did you mean kafka.${client}.security.protocol?`,
  ]);
});

test("a staging folder on this machine gets a warning behind a Kafka channel, and only there", async () => {
  const staging = { "hdfs.fileType": "Parquet", "hdfs.stagingDir": tempDir() };
  const sink = { type: "hdfs", "hdfs.path": "hdfs://127.0.0.1:8020/logs", ...staging };
  expect(await problemsOf({ sink, channel: { type: "kafka", ...servers } })).toEqual([
    expect.stringMatching(/^warning hdfs.stagingDir must be one folder for all the agents/),
  ]);
  expect(await problemsOf({ sink })).toEqual([]);
});

test("Flume's classes and old keys pass, on a default memory channel", async () => {
  const old = {
    source: {
      type: "org.apache.flume.source.kafka.KafkaSource",
      zookeeperConnect: "a, b:2182/kafka/",
      topic: "t",
      groupId: "g",
    },
    sink: {
      type: "org.apache.flume.sink.kafka.KafkaSink",
      brokerList: "PLAINTEXT://a:1,[::1]:2",
      topic: "t-%{h}-%Y",
      requiredAcks: -1,
      batchSize: 5,
    },
  };
  expect(await problemsOf(old)).toEqual([]);
  expect(await problemsOf({})).toEqual([]);
});

test.each([
  [{ source: { type: "kafka", "kafka.topics": "t" } }, /^error kafka.bootstrap.servers is missing/],
  [{ source: { type: "kafka", ...servers } }, /^error kafka.topics is missing/],
  [{ source: { ...source, "kafka.topics": "a;b" } }, /^error kafka.topics .* letters, digits/],
  [{ sink: { ...sink, "kafka.bootstrap.servers": "host" } }, /^error .* must be host:port/],
  [consumer({ "timeout.ms": 100 }), /^warning kafka.consumer.timeout.ms has no effect/],
  [consumer({ "enable.auto.commit": true }), /^warning .* no effect. An offset is committed/],
  [consumer({ "group.ip": "g" }), /^warning .* Did you mean group.id/],
  [consumer({ "isolation.level": "read_uncommitted" }), /^warning .* aborted transactions are never stored/],
  [consumer({ "partition.assignment.strategy": "x.StickyAssignor" }), /^warning .* names x.StickyAssignor/],
  [consumer({ "securty.protocol": "SSL" }), /^error .* Did you mean security.protocol/],
  [consumer({ "sasl.login.callback.handler.class": "x.Y" }), /^error .* would have no effect/],
  [consumer({ "ssl.truststore.location": "/t" }), /^error kafka.consumer.security.protocol is missing/],
  [
    consumer({ "security.protocol": "ssl", "sasl.jaas.config": PLAIN }),
    /^error .*protocol is SSL, so sasl.jaas.config/,
  ],
  [consumer({ "security.protocol": "SASL_SSL" }), /^error kafka.consumer.sasl.jaas.config is missing/],
  [
    consumer({ "security.protocol": "SASL_SSL", "sasl.jaas.config": PLAIN }),
    /^error .* GSSAPI, which needs a Krb5/,
  ],
  [
    consumer({ "security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER" }),
    /^error .* not support yet/,
  ],
  [
    { source: { ...source, "kafka.security.protocol": "SSL" } },
    /^error kafka.security.protocol would have no effect/,
  ],
  [{ source: { ...source, "kafka.producer.sasl.jaas.config": PLAIN } }, /^error .* would have no effect/],
  [{ sink: { ...sink, requiredAcks: 1 } }, /^warning requiredAcks is 1, so .* can lose/],
  [{ sink: { ...sink, "kafka.producer.enable.idempotence": false } }, /^warning .* repeats events/],
  [
    { sink: { ...sink, "kafka.producer.acks": 1, "kafka.producer.transactional.id": "x" } },
    /^error .* needs all/,
  ],
])("%j is reported", async (parts, expected) => {
  const problems = await problemsOf(parts);
  expect(problems).toEqual([expect.stringMatching(expected)]);
  expect(problems.join()).not.toContain("hunter22");
});

test("two sinks cannot share a transactional id", async () => {
  const keys = { ...sink, "kafka.producer.transactional.id": "x" };
  const config = flow({ source, sink: keys }).replace("sinks = k", "sinks = k j");
  const file = configFile(config + keysOf("sinks.j", { ...keys, channel: "c" }));
  const { problems } = await checkConfig({ name: "a", file });
  expect(problems).toMatchObject([
    { severity: "error", message: expect.stringMatching(/id x at .* its own/) },
  ]);
});

describe("JAAS", () => {
  test("a file may have a BOM, CRLF, comments and other sections", () => {
    const text = `\ufeffClient { x.Other required a=b; };\r\n// KafkaClient {\r\n/* "quote */ KafkaClient\r\n{
      com.sun.security.auth.module.Krb5LoginModule Required\r\n useKeyTab=true storeKey = true
      keyTab="/etc/a;b.keytab" principal="flume/_HOST@R" serviceName=kafka;\r\n};`;
    expect(loginOf("GSSAPI", parseJaasFile(text), undefined)).toEqual({
      mechanism: "GSSAPI",
      service: "kafka",
      kerberos: { principal: "flume/_HOST@R", keytab: "/etc/a;b.keytab" },
    });
  });

  test("a password may hold any sign", () => {
    const module = parseLoginModule(
      String.raw`x.ScramLoginModule required username='' password="a\"b\\ //;{=";`,
    );
    expect(Object.fromEntries(module.options)).toEqual({ username: "", password: 'a"b\\ //;{=' });
  });

  test("a fault in the file is named, and its text is not shown", async () => {
    const file = join(tempDir(), "jaas.conf");
    writeFileSync(file, 'KafkaClient { x.PlainLoginModule required username="u" password "hunter22"; };');
    vi.stubEnv("HOWDAH_JAAS_CONFIG", file);
    const [problem] = await problemsOf(
      consumer({ "security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN" }),
    );
    expect(problem).toMatch(/jaas.conf cannot be used: option 2 is not written as name="value"/);
    expect(problem).not.toContain("hunter22");
  });
});

const answering = (hex) => () =>
  tcpServer((socket) => socket.on("error", () => {}).on("data", () => socket.write(Buffer.from(hex, "hex"))));

test.each([
  ["nothing", freePort, /Cannot connect to the Kafka broker at 127.0.0.1:\d+ .*Check that it is running/],
  ["a web server", httpServer, /another protocol.*security.protocol/],
  [
    "a server that hangs up",
    () => tcpServer((socket) => socket.destroy()),
    /Cannot connect.*security.protocol/,
  ],
  ["a frame that is too short", answering("0000000100"), /Cannot read the answer/],
  ["an answer that is cut short", answering("0000000500000001ff"), /Cannot read the answer/],
  [
    "a broker from before 2.1",
    answering("00000014000000010000000000010001000000080000ffff"),
    /needs Kafka 2.1/,
  ],
])("a port with %s gets a clear warning, and the agent runs on", async (_, listen, expected) => {
  const keys = {
    "kafka.bootstrap.servers": `127.0.0.1:${await listen()}`,
    "kafka.consumer.retry.backoff.ms": 1,
    "kafka.consumer.retry.backoff.max.ms": 1,
  };
  const { troubles, agent } = await runFlow({ source: { ...source, ...keys }, sink: { type: "null" } });
  await eventually(() => expect(troubles().join()).toMatch(expected));
  expect(await agent.stop()).toEqual({ isComplete: true });
});
