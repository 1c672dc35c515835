import { initProducerIdV1 } from "#kafka-library";
import type { Abortable } from "../../../base/deadline.ts";
import type { KafkaCluster } from "../cluster.ts";
import type { BrokerConnection } from "../connection.ts";
import { checkAnswer } from "../errors.ts";
import type { ProducerOptions } from "../options.ts";
import { partitionName, type TopicPartition } from "../partitions.ts";
import { type BatchStamp, NO_STAMP } from "../records/writer.ts";

export interface ProducerId {
  readonly producerId: bigint;
  readonly producerEpoch: number;
}

/** A producer's id, and its next sequence number in each partition. By these a broker stores a repeated batch once. */
export class Sequences {
  readonly #cluster: KafkaCluster;
  readonly #options: ProducerOptions;
  readonly #next = new Map<string, BatchStamp>();
  #id: ProducerId | undefined;

  constructor(cluster: KafkaCluster, options: ProducerOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  /** A new id for a transactional producer fences the old one, and settles the transaction that it left open. */
  async id(options: Abortable): Promise<ProducerId> {
    const { transactionalId: key, transactionTimeoutMs } = this.#options;
    const init = async (connection: BrokerConnection): Promise<ProducerId> => {
      const answer = await connection.call(
        initProducerIdV1.api,
        [key, transactionTimeoutMs, -1n, -1],
        options,
      );
      checkAnswer(answer, key ? `start the transactions of ${key}` : "give out a producer id");
      return { producerId: answer.producerId, producerEpoch: answer.producerEpoch };
    };
    this.#id ??= await (key
      ? this.#cluster.withCoordinator({ type: "transaction", key }, init, options)
      : this.#cluster.withAnyBroker(init, options));
    return this.#id;
  }

  /** It stays the same until `advance`. */
  async stampFor(to: TopicPartition, options: Abortable): Promise<BatchStamp> {
    if (!this.#options.isIdempotent) return NO_STAMP;
    const isTransactional = this.#options.transactionalId !== undefined;
    const stamp = this.#next.get(partitionName(to)) ?? {
      ...(await this.id(options)),
      sequence: 0,
      isTransactional,
    };
    this.#next.set(partitionName(to), stamp);
    return stamp;
  }

  advance(to: TopicPartition, records: number): void {
    const stamp = this.#next.get(partitionName(to));
    if (stamp)
      this.#next.set(partitionName(to), { ...stamp, sequence: (stamp.sequence + records) % 2 ** 31 });
  }

  /** Gives one partition a new id. The others keep theirs, since they may have a batch in doubt. */
  restart(to: TopicPartition): void {
    this.#id = undefined;
    this.#next.delete(partitionName(to));
  }

  reset(): void {
    this.#id = undefined;
    this.#next.clear();
  }
}
