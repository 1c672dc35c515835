import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { untilListening } from "../listening.ts";
import { freePort } from "../ports.ts";
import { type JavaOptions, type JavaProcess, startJava } from "./java.ts";

export interface KafkaOptions extends Pick<JavaOptions, "tuning" | "jvmFlags" | "logLevel"> {
  brokers?: number;
  /** Kafka 2.1 with a ZooKeeper, instead of the newest. */
  isOldest?: boolean;
  /** More properties for each broker. */
  properties?: Record<string, string | number | boolean>;
  /** More listeners on the first broker: each name's security protocol. They are advertised as `localhost`. */
  listeners?: Record<string, string>;
  /** The port to advertise in place of a broker's own, such as that of a proxy in front of it. */
  advertise?(port: number): Promise<number>;
}

export type Kafka = Awaited<ReturnType<typeof startKafka>>;

const propertiesText = (properties: object) =>
  Object.entries(properties)
    .map(([key, value]) => `${key}=${value}\n`)
    .join("");

/** Starts real brokers on loopback. Each is also a controller, so a majority must run. */
export async function startKafka(options: KafkaOptions = {}) {
  const { brokers: count = 1, isOldest = false, listeners = {}, advertise = async (port) => port } = options;
  const dir = await mkdtemp(join(tmpdir(), "howdah-kafka-"));
  const clusterId = `A${randomBytes(16).toString("base64url").slice(1)}`;
  const nodes = [];
  for (let id = 1; id <= count; id++) {
    const port = await freePort();
    nodes.push({ id, port, advertised: await advertise(port), controllerPort: await freePort() });
  }
  const ports: Record<string, number> = {};
  for (const name of Object.keys(listeners)) ports[name] = await freePort();
  const zooKeeperPort = await freePort();
  const running = new Map<number | "zookeeper", JavaProcess>();

  function propertiesOf({ id, port, advertised, controllerPort }) {
    const more = (host: string) =>
      id === 1 ? Object.entries(ports).map(([name, each]) => `${name}://${host}:${each}`) : [];
    const own = [`PLAINTEXT://127.0.0.1:${port}`, ...more("127.0.0.1")];
    const protocols = { PLAINTEXT: "PLAINTEXT", CONTROLLER: "PLAINTEXT", ...listeners };
    const quorum = isOldest
      ? { "broker.id": id, listeners: own, "zookeeper.connect": `127.0.0.1:${zooKeeperPort}/kafka` }
      : {
          "node.id": id,
          "process.roles": "broker,controller",
          listeners: [...own, `CONTROLLER://127.0.0.1:${controllerPort}`],
          "controller.listener.names": "CONTROLLER",
          "controller.quorum.voters": nodes.map((node) => `${node.id}@127.0.0.1:${node.controllerPort}`),
        };
    return {
      ...quorum,
      "advertised.listeners": [`PLAINTEXT://127.0.0.1:${advertised}`, ...more("localhost")],
      "listener.security.protocol.map": Object.entries(protocols).map((pair) => pair.join(":")),
      "log.dirs": join(dir, `broker-${id}`),
      "offsets.topic.num.partitions": 1,
      "offsets.topic.replication.factor": count,
      "transaction.state.log.num.partitions": 1,
      "transaction.state.log.replication.factor": count,
      "transaction.state.log.min.isr": Math.ceil(count / 2),
      "default.replication.factor": count,
      "min.insync.replicas": Math.ceil(count / 2),
      "group.initial.rebalance.delay.ms": 0,
      "group.min.session.timeout.ms": 1000,
      "log.cleaner.dedupe.buffer.size": 2 ** 21,
      "log.index.size.max.bytes": 2 ** 20,
      "zookeeper.connection.timeout.ms": 60_000,
      "zookeeper.session.timeout.ms": 30_000,
      ...options.properties,
    };
  }

  /** Starts a broker, or starts it again with the data that it had. Ids count from 1. */
  async function start(id: number) {
    const file = join(dir, `broker-${id}.properties`);
    await writeFile(file, propertiesText(propertiesOf(nodes[id - 1])));
    const { tuning, jvmFlags, logLevel } = options;
    const program = isOldest
      ? ({ peer: "kafka-2.1", main: "kafka.Kafka", args: [file] } as const)
      : ({ peer: "kafka", main: "KafkaBroker", args: [file, clusterId] } as const);
    running.set(id, await startJava({ ...program, args: [...program.args], tuning, jvmFlags, logLevel }));
    await untilListening(nodes[id - 1].port, running.get(id));
  }

  async function stop() {
    await Promise.all(Array.from(running.values(), (each) => each.stop("SIGKILL")));
    await rm(dir, { recursive: true, force: true });
  }

  try {
    if (isOldest) {
      const file = join(dir, "zoo.cfg");
      const address = {
        clientPortAddress: "127.0.0.1",
        clientPort: zooKeeperPort,
        "admin.enableServer": false,
      };
      await writeFile(file, propertiesText({ ...address, dataDir: join(dir, "zookeeper") }));
      const main = "org.apache.zookeeper.server.ZooKeeperServerMain";
      running.set("zookeeper", await startJava({ peer: "kafka-2.1", main, args: [file] }));
      await untilListening(zooKeeperPort, running.get("zookeeper"));
    }
    await Promise.all(nodes.map(({ id }) => start(id)));
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    dir,
    /** For `kafka.bootstrap.servers`. */
    servers: nodes.map(({ advertised }) => `127.0.0.1:${advertised}`).join(),
    /** Only the oldest has one. */
    zooKeeper: `127.0.0.1:${zooKeeperPort}/kafka`,
    /** The port of each of the further listeners. */
    ports,
    start,
    kill: (id: number) => running.get(id).stop("SIGKILL"),
    signal: (id: number, signal: NodeJS.Signals) => running.get(id).child.kill(signal),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
