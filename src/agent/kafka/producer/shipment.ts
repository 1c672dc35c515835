/**
 * Some records on their way to their partitions.
 *
 * Each partition has one batch under way at a time, and repeats it with the same sequence number until it has an
 * answer. That keeps the order, and lets a batch that is refused be halved until the record at fault stands alone.
 */

import type { Abortable } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";
import type { Address } from "../../../net/address.ts";
import type { KafkaCluster } from "../cluster.ts";
import { type PartitionBatch, produceApi } from "../data-calls.ts";
import { errorId, KafkaError } from "../errors.ts";
import type { ProducerOptions } from "../options.ts";
import { groupBy, partitionName, type TopicPartition } from "../partitions.ts";
import { countRecords, halve, type RecordRun } from "../records/run.ts";
import { type RecordBatchWriter, stampBatch } from "../records/writer.ts";
import type { Sequences } from "./sequences.ts";

/** Far below the 100 MiB that a broker reads by default. */
const MAX_REQUEST_BYTES = 16 * 1024 * 1024;
const NETWORK_EXCEPTION = 13;

/** The refusals that lie in a record, with the code and the advice for it. */
const RECORD_FAULTS: Record<string, [code: string, advice: string]> = {
  MESSAGE_TOO_LARGE: ["ERR_TOO_LARGE", "Raise the topic's max.message.bytes."],
  RECORD_LIST_TOO_LARGE: ["ERR_TOO_LARGE", "Raise the topic's segment.bytes."],
  INVALID_RECORD: ["ERR_KAFKA_RECORD", "A compacted topic needs the key header."],
  INVALID_TIMESTAMP: [
    "ERR_KAFKA_RECORD",
    "Check timestampHeader, this machine's clock and the topic's limits.",
  ],
};

export interface PartitionQueue<R> extends TopicPartition {
  /** The records of each batch that is still to be stored. */
  readonly batches: R[][];
}

interface ProducerParts {
  readonly cluster: KafkaCluster;
  readonly options: ProducerOptions;
  readonly sequences: Sequences;
  readonly writer: RecordBatchWriter;
}

export class Shipment<R extends RecordRun> {
  /** The records that can never be stored as they are, and why. The others around them are. */
  readonly refused: Map<R, HowdahError>;
  readonly partitions: readonly TopicPartition[];
  readonly #queues: readonly PartitionQueue<R>[];
  readonly #cluster: KafkaCluster;
  readonly #options: ProducerOptions;
  readonly #sequences: Sequences;
  readonly #writer: RecordBatchWriter;

  constructor(
    { queues, refused }: { queues: PartitionQueue<R>[]; refused: Map<R, HowdahError> },
    { cluster, options, sequences, writer }: ProducerParts,
  ) {
    this.refused = refused;
    this.partitions = queues;
    this.#queues = queues;
    this.#cluster = cluster;
    this.#options = options;
    this.#sequences = sequences;
    this.#writer = writer;
  }

  get isSent(): boolean {
    return this.#queues.every(({ batches }) => batches.length === 0);
  }

  /** After a failure it may be called again, and an idempotent producer then stores no record twice. */
  send({ signal }: Abortable): Promise<void> {
    const sendAll = async (): Promise<void> => {
      while (!this.isSent) await this.#sendRound({ signal });
    };
    return this.#cluster.retrying(sendAll, { signal, timeoutMs: this.#options.deliveryTimeoutMs });
  }

  async #sendRound(options: Abortable): Promise<void> {
    const leaders = new Map<PartitionQueue<R>, Address>();
    for (const queue of this.#queues)
      if (queue.batches.length > 0) leaders.set(queue, await this.#cluster.leader(queue, options));
    this.#writer.clear();
    const requests = new Map<Address, Map<PartitionQueue<R>, PartitionBatch>>();
    for (const [leader, queues] of groupBy(leaders.keys(), (queue) => leaders.get(queue) as Address))
      requests.set(leader, await this.#encode(queues, options));
    const outcomes = await Promise.allSettled(
      Array.from(requests, ([leader, batches]) => this.#produce(leader, batches, options)),
    );
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  async #encode(
    queues: PartitionQueue<R>[],
    options: Abortable,
  ): Promise<Map<PartitionQueue<R>, PartitionBatch>> {
    const batches = new Map<PartitionQueue<R>, PartitionBatch>();
    let size = 0;
    for (const queue of queues) {
      if (size >= MAX_REQUEST_BYTES) break;
      const bytes = await this.#writer.write(queue.batches[0] as R[], this.#options.codec);
      stampBatch(bytes, await this.#sequences.stampFor(queue, options));
      batches.set(queue, { topic: queue.topic, partition: queue.partition, bytes });
      size += bytes.length;
    }
    return batches;
  }

  async #produce(
    leader: Address,
    batches: Map<PartitionQueue<R>, PartitionBatch>,
    options: Abortable,
  ): Promise<void> {
    const { acks, transactionalId } = this.#options;
    const terms = { acks, transactionalId, timeoutMs: this.#cluster.options.requestTimeoutMs };
    try {
      const connection = this.#cluster.connection(leader, "produce");
      const answers = await connection.call(produceApi, [terms, [...batches.values()]], options);
      const codes = new Map(acks === 0 ? [] : answers.map((each) => [partitionName(each), each.errorCode]));
      const failures = Array.from(batches.keys(), (queue) =>
        this.#settle(queue, acks === 0 ? 0 : (codes.get(partitionName(queue)) ?? NETWORK_EXCEPTION)),
      );
      const failure = failures.find((each) => each && !each.isRetriable) ?? failures.find(Boolean);
      if (failure) throw failure;
    } catch (error) {
      for (const { topic } of batches.keys()) this.#cluster.forget(topic);
      throw error;
    }
  }

  /** Acts on the answer to a queue's first batch, and gives the failure if that batch has to be sent again. */
  #settle(queue: PartitionQueue<R>, errorCode: number): KafkaError | undefined {
    const id = errorId(errorCode);
    const runs = queue.batches[0] as R[];
    const count = countRecords(runs);
    const fault = RECORD_FAULTS[id];
    if (id === "NONE" || id === "DUPLICATE_SEQUENCE_NUMBER") {
      this.#sequences.advance(queue, count);
      queue.batches.shift();
    } else if (fault && count > 1) {
      queue.batches.splice(0, 1, ...halve(runs));
    } else if (fault) {
      this.refused.set(
        runs[0] as R,
        new HowdahError(fault[0], `Topic ${queue.topic} refuses it: ${id}. ${fault[1]}`),
      );
      queue.batches.shift();
    } else {
      // The broker has forgotten this producer, as it does when retention deletes its last records.
      const isForgotten = id === "UNKNOWN_PRODUCER_ID" || id === "OUT_OF_ORDER_SEQUENCE_NUMBER";
      const restarts = isForgotten && !this.#options.transactionalId;
      if (restarts) this.#sequences.restart(queue);
      return new KafkaError(errorCode, `store records in ${partitionName(queue)}`, restarts);
    }
    return undefined;
  }
}
