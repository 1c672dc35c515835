/**
 * Sends each shipment in a transaction, together with a checkpoint: a short text that becomes visible if and only if
 * the records do. Kafka has one place for such a text, the metadata of a group's offset, so the checkpoints go to a group
 * that nothing else uses. The offset counts them, which tells the newest when they lie under several topics.
 *
 * After any failure the outcome is unknown. Taking a new producer id settles it, and only then is the checkpoint read.
 */
import { addOffsetsToTxnV1, addPartitionsToTxnV1, endTxnV1, txnOffsetCommitV2 } from "#kafka-library";
import type { Abortable } from "../../../base/deadline.ts";
import { TransportError } from "../../../base/errors.ts";
import type { Coordinated } from "../cluster.ts";
import type { BrokerConnection } from "../connection.ts";
import { fetchCommitted, toCommit } from "../consumer/offsets.ts";
import { NONE } from "../data-calls.ts";
import { checkAnswer, errorId } from "../errors.ts";
import { byTopic, flatten, partitionName } from "../partitions.ts";
import type { RecordRun } from "../records/run.ts";
import type { KafkaProducer } from "./producer.ts";
import type { Shipment } from "./shipment.ts";

export class KafkaTransactions {
  readonly #producer: KafkaProducer;
  readonly #id: string;
  readonly #group: string;
  #count = 0;
  #isSettled = false;

  constructor(producer: KafkaProducer, transactionalId: string) {
    this.#producer = producer;
    this.#id = transactionalId;
    this.#group = `howdah-checkpoint-${transactionalId}`;
  }

  /** False at first and after a failure, until `recover`. */
  get isSettled(): boolean {
    return this.#isSettled;
  }

  /** Fences any earlier producer, and calls `restore` with the last checkpoint that was committed, if there is one. */
  async recover(restore: (checkpoint: string) => void, { signal }: Abortable): Promise<void> {
    const { cluster, sequences, options } = this.#producer;
    const deadline = { signal, timeoutMs: options.maxBlockMs };
    sequences.reset();
    await cluster.retrying(() => sequences.id({ signal }), deadline);
    const all = await cluster.retrying(() => fetchCommitted(cluster, this.#group, { signal }), deadline);
    const [last] = [...all.values()].sort((a, b) => b.offset - a.offset);
    this.#count = last?.offset ?? 0;
    if (last) restore(last.metadata);
    this.#isSettled = true;
  }

  /** `checkpoint` is called once the shipment's refusals are known. */
  async commit(shipment: Shipment<RecordRun>, checkpoint: () => string, options: Abortable): Promise<void> {
    const [first] = shipment.partitions;
    if (!first) return;
    const { cluster, sequences } = this.#producer;
    const { producerId, producerEpoch } = await sequences.id(options);
    const [id, group] = [this.#id, this.#group];
    const transaction = { type: "transaction", key: id } as const;
    let isAnswered = true;
    const step = (to: Coordinated, work: (connection: BrokerConnection) => Promise<void>): Promise<void> => {
      const attempt = (): Promise<void> =>
        cluster.withCoordinator(to, work, options).catch((error: unknown) => {
          isAnswered &&= !(error instanceof TransportError);
          throw error;
        });
      return cluster.retrying(attempt, { ...options, timeoutMs: this.#producer.options.deliveryTimeoutMs });
    };
    this.#isSettled = false;

    await step(transaction, async (connection) => {
      const topics = byTopic(shipment.partitions, ({ partition }) => partition);
      const added = [{ transactionalId: id, producerId, producerEpoch, verifyOnly: false, topics }];
      const { resultsByTransaction } = await connection.call(addPartitionsToTxnV1.api, [added], options);
      for (const { name, resultsByPartition } of resultsByTransaction.flatMap((each) => each.topicResults)) {
        for (const { partitionIndex: partition, partitionErrorCode: errorCode } of resultsByPartition)
          if (errorId(errorCode) !== "OPERATION_NOT_ATTEMPTED")
            checkAnswer({ errorCode }, `add ${partitionName({ topic: name, partition })} to a transaction`);
      }
    });
    await shipment.send(options);
    await step(transaction, async (connection) => {
      const answer = await connection.call(
        addOffsetsToTxnV1.api,
        [id, producerId, producerEpoch, group],
        options,
      );
      checkAnswer(answer, `add group ${group} to a transaction`);
    });
    const offsets = toCommit([
      { topic: first.topic, partition: 0, offset: ++this.#count, metadata: checkpoint() },
    ]);
    await step({ type: "group", key: group }, async (connection) => {
      const { topics } = await connection.call(
        txnOffsetCommitV2.api,
        [id, group, producerId, producerEpoch, NONE, "", null, offsets],
        options,
      );
      for (const each of flatten(topics))
        checkAnswer(each, `commit an offset of ${each.topic} for group ${group}`);
    });
    await step(transaction, async (connection) => {
      const answer = await connection.call(endTxnV1.api, [id, producerId, producerEpoch, true], options);
      checkAnswer(answer, `commit a transaction of ${id}`);
    });
    // A call that got no answer may still arrive, and would act on the next transaction unless its producer is fenced.
    this.#isSettled = isAnswered;
  }
}
