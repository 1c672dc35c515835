import { findCoordinatorV2, metadataV7, metadataV10 } from "#kafka-library";
import type { Abortable } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { BrokerConnection } from "./connection.ts";
import { checkAnswer, isKafkaError, KafkaError, type RetryOptions, retrying } from "./errors.ts";
import type { ClusterOptions } from "./options.ts";
import { partitionName, type TopicPartition } from "./partitions.ts";
import { brokersInZooKeeper } from "./zookeeper.ts";

const LEADER_NOT_AVAILABLE = 5;
const UNKNOWN_TOPIC = 3;
const COORDINATOR_TYPES = { group: 0, transaction: 1 };

export interface Topic {
  readonly name: string;
  /** Tells it from an earlier topic of the same name. Brokers before 2.8 give none. */
  readonly id: string | undefined;
  /** The leader of each partition that has one. Equal brokers are the same object. */
  readonly leaders: readonly (Address | undefined)[];
}

export interface Coordinated {
  readonly type: keyof typeof COORDINATOR_TYPES;
  /** The group's id, or the transactional id. */
  readonly key: string;
}

/**
 * A broker answers each connection's calls in order. So calls that it may hold for long have connections of their own,
 * and delay no others.
 */
export type Lane = "metadata" | "fetch" | "produce" | "coordinator";

/** Knows a cluster's brokers, which of them leads or coordinates what, and the connections to them. */
export class KafkaCluster {
  readonly options: ClusterOptions;
  readonly #onRetry: RetryOptions["onRetry"];
  readonly #connections = new Map<string, BrokerConnection>();
  readonly #addresses = new Map<string, Address>();
  readonly #topics = new Map<string, { topic: Topic; expiresAt: number }>();
  readonly #coordinators = new Map<string, Address>();
  #brokers: Address[] = [];
  #lastAnswered: Address | undefined;
  #id: string | undefined;
  #isClosed = false;

  /** It connects to nothing yet. `onRetry` hears of each failure that has lasted for some attempts. */
  constructor(options: ClusterOptions, onRetry?: (error: unknown) => void) {
    this.options = options;
    this.#onRetry = onRetry;
  }

  /** Repeats `attempt` through transient failures. */
  retrying<T>(attempt: () => Promise<T>, deadline: Abortable & { timeoutMs: number }): Promise<T> {
    return retrying(attempt, { ...deadline, backoff: this.options.backoff, onRetry: this.#onRetry });
  }

  connection(broker: Address, lane: Lane): BrokerConnection {
    if (this.#isClosed) throw new HowdahError("ERR_CLOSED", "The Kafka client is closed.");
    const key = `${lane} ${formatAddress(broker)}`;
    const last = this.#connections.get(key);
    if (last && !last.isClosed) return last;
    const connection = new BrokerConnection(broker, this.options);
    this.#connections.set(key, connection);
    return connection;
  }

  async id(options: Abortable): Promise<string> {
    if (this.#id === undefined) await this.#describe([], options);
    return this.#id as string;
  }

  /** The topic as it was when last asked for, unless that is too long ago. */
  async topic(name: string, options: Abortable): Promise<Topic> {
    const known = this.#topics.get(name);
    if (known && known.expiresAt > performance.now()) return known.topic;
    const [found = new KafkaError(UNKNOWN_TOPIC, `find topic ${name}`)] = await this.#describe(
      [name],
      options,
    );
    if (found instanceof KafkaError) throw found;
    return found;
  }

  /** Asks anew for those of these topics that exist. With no names, it gives all but Kafka's own. */
  async topics(names: readonly string[] | undefined, options: Abortable): Promise<Topic[]> {
    return (await this.#describe(names, options)).flatMap((each) => {
      if (!(each instanceof KafkaError)) return each;
      if (each.isRetriable) return [];
      throw each;
    });
  }

  async leader(of: TopicPartition, options: Abortable): Promise<Address> {
    const leader = (await this.topic(of.topic, options)).leaders[of.partition];
    if (leader) return leader;
    this.forget(of.topic);
    throw new KafkaError(LEADER_NOT_AVAILABLE, `find the leader of ${partitionName(of)}`);
  }

  /** For after a failure, which may mean that a leader has moved. */
  forget(topic: string): void {
    this.#topics.delete(topic);
  }

  /** Makes one attempt at `work` with the coordinator, which is looked up anew after a failure. */
  async withCoordinator<T>(
    { type, key }: Coordinated,
    work: (connection: BrokerConnection) => Promise<T>,
    options: Abortable,
  ): Promise<T> {
    const name = `${type} ${key}`;
    const find = async (connection: BrokerConnection): Promise<Address> => {
      const answer = await connection.call(findCoordinatorV2.api, [COORDINATOR_TYPES[type], [key]], options);
      const found = answer.coordinators[0] as findCoordinatorV2.FindCoordinatorResponseCoordinator;
      checkAnswer(found, `find the coordinator of ${name}`);
      return this.#intern(found);
    };
    const coordinator = this.#coordinators.get(name) ?? (await this.withAnyBroker(find, options));
    this.#coordinators.set(name, coordinator);
    try {
      return await work(this.connection(coordinator, "coordinator"));
    } catch (error) {
      if (!isKafkaError(error, "CONCURRENT_TRANSACTIONS")) this.#coordinators.delete(name);
      throw error;
    }
  }

  /** Tries the broker that answered last, then the others, and then the bootstrap servers. */
  async withAnyBroker<T>(ask: (connection: BrokerConnection) => Promise<T>, options: Abortable): Promise<T> {
    const tried = new Set<Address>();
    let failure: unknown;
    for await (const broker of this.#candidates(options)) {
      if (tried.has(broker)) continue;
      tried.add(broker);
      try {
        const answer = await ask(this.connection(broker, "metadata"));
        this.#lastAnswered = broker;
        return answer;
      } catch (error) {
        options.signal?.throwIfAborted();
        if (error instanceof KafkaError) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  close(): void {
    this.#isClosed = true;
    for (const connection of this.#connections.values()) connection.close();
  }

  async #describe(names: readonly string[] | undefined, options: Abortable): Promise<(Topic | KafkaError)[]> {
    const { createsTopics, metadataMaxAgeMs } = this.options;
    const answer = await this.withAnyBroker(async (connection) => {
      const { api } = (await connection.supports(metadataV10.api, options)) ? metadataV10 : metadataV7;
      const asked = names ? [...names] : null;
      return connection.call(api as typeof metadataV7.api, [asked, createsTopics || !names], options);
    }, options);
    const brokers = new Map(answer.brokers.map((broker) => [broker.nodeId, this.#intern(broker)]));
    this.#brokers = [...brokers.values()];
    this.#id = answer.clusterId ?? "";
    const now = performance.now();
    for (const [name, { expiresAt }] of this.#topics) if (expiresAt <= now) this.#topics.delete(name);
    return answer.topics
      .filter(({ isInternal }) => names || !isInternal)
      .map(({ name, errorCode, topicId, partitions }) => {
        if (errorCode !== 0 || partitions.length === 0)
          return new KafkaError(errorCode || LEADER_NOT_AVAILABLE, `find topic ${name}`);
        const leaders = partitions
          .sort((a, b) => a.partitionIndex - b.partitionIndex)
          .map(({ leaderId }) => brokers.get(leaderId));
        const topic = { name, id: /[^0-]/.test(topicId ?? "") ? topicId : undefined, leaders };
        this.#topics.set(name, { topic, expiresAt: now + metadataMaxAgeMs });
        return topic;
      });
  }

  async *#candidates(options: Abortable): AsyncGenerator<Address> {
    const { bootstrap, protocol } = this.options;
    if (this.#lastAnswered) yield this.#lastAnswered;
    yield* this.#brokers;
    const first = "servers" in bootstrap ? await brokersInZooKeeper(bootstrap, protocol, options) : bootstrap;
    yield* first.map((address) => this.#intern(address));
  }

  #intern({ host, port }: Address): Address {
    const name = formatAddress({ host, port });
    const address = this.#addresses.get(name) ?? { host, port };
    this.#addresses.set(name, address);
    return address;
  }
}
