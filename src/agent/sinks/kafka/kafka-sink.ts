/**
 * A channel offers a batch again after a failure or a crash, when some or all of it may be in Kafka already. This sink
 * first finds out which events are, and skips those. With transactions it reads that from the checkpoint which each of
 * them commits. Without, it finishes the interrupted shipment, whose repeats the brokers recognise; a crash loses that.
 */
import type { Abortable } from "../../../base/deadline.ts";
import type { EventId } from "../../contracts/cursors.ts";
import type { Reason } from "../../contracts/rejection.ts";
import type { Delivery, Sink, SinkContext } from "../../contracts/sink.ts";
import { KafkaCluster } from "../../kafka/cluster.ts";
import type { ClusterOptions, ProducerOptions } from "../../kafka/options.ts";
import { KafkaProducer, type OutgoingRun } from "../../kafka/producer/producer.ts";
import type { Shipment } from "../../kafka/producer/shipment.ts";
import { KafkaTransactions } from "../../kafka/producer/transactions.ts";
import { indexesOf } from "../../kafka/records/run.ts";
import { topicCursorName } from "../../kafka/topic-cursors.ts";
import { EventConverter, type RecordFormat } from "./records.ts";
import { MAX_CHECKPOINT_EVENTS, overlaps, SentEvents } from "./sent-events.ts";

export interface KafkaSinkOptions {
  readonly cluster: ClusterOptions;
  readonly producer: ProducerOptions;
  readonly batchSize: number;
  readonly format: RecordFormat;
}

/** A batch of the channel on its way. */
interface Attempt extends EventId {
  readonly count: number;
  readonly shipment: Shipment<OutgoingRun>;
  /** The events that gave no record. */
  readonly rejected: ReadonlyMap<number, Reason>;
}

export class KafkaSink implements Sink {
  readonly batchSize: number;
  readonly #context: SinkContext;
  readonly #format: RecordFormat;
  readonly #producer: KafkaProducer;
  readonly #transactions: KafkaTransactions | undefined;
  readonly #converter: EventConverter;
  #clusterId: string | undefined;
  #origin: string | undefined;
  #sent = SentEvents.none;
  #interrupted: Attempt | undefined;

  constructor(context: SinkContext, options: KafkaSinkOptions) {
    const { report, sinksOfChannel, channelName } = context;
    const { transactionalId } = options.producer;
    const cluster = new KafkaCluster(options.cluster, (error) =>
      report.failing(error, "Its events stay in the channel, and it keeps trying."),
    );
    this.batchSize = Math.min(options.batchSize, transactionalId ? MAX_CHECKPOINT_EVENTS : Infinity);
    this.#context = context;
    this.#format = options.format;
    this.#producer = new KafkaProducer(cluster, options.producer);
    this.#transactions = transactionalId ? new KafkaTransactions(this.#producer, transactionalId) : undefined;
    this.#converter = new EventConverter(options.format, (topic) => this.#isOrigin(topic));
    if (transactionalId && sinksOfChannel.length > 1)
      report.warn(
        `Channel ${channelName} has other sinks, and after a failure one of them may repeat this sink's last batch.`,
      );
  }

  async deliver(take: Delivery, signal: AbortSignal): Promise<void> {
    const start = performance.now();
    await this.#catchUp(take, { signal });
    const attempt = await this.#prepare(take, { signal });
    if (this.#transactions) {
      await this.#transactions.commit(attempt.shipment, () => String(this.#after(attempt)), { signal });
      this.#sent = this.#after(attempt);
    } else {
      await this.#send(attempt, { signal });
    }
    for (const [index, reason] of rejectionsOf(attempt)) take.reject(index, reason);
    this.#context.report.count("KafkaEventSendTimer", Math.round(performance.now() - start));
  }

  async close(): Promise<void> {
    this.#producer.cluster.close();
  }

  async #catchUp({ first, batch }: Delivery, options: Abortable): Promise<void> {
    const { cluster, options: producer } = this.#producer;
    this.#clusterId ??= await cluster.retrying(() => cluster.id(options), {
      ...options,
      timeoutMs: producer.maxBlockMs,
    });
    if (this.#transactions?.isSettled === false) {
      await this.#transactions.recover((checkpoint) => {
        this.#sent = SentEvents.parse(checkpoint);
      }, options);
    }
    const interrupted = this.#interrupted;
    if (interrupted && overlaps(interrupted, { ...first, count: batch.length }))
      await this.#send(interrupted, options);
    this.#interrupted = undefined;
  }

  async #prepare({ first, batch }: Delivery, options: Abortable): Promise<Attempt> {
    const { runs, rejected } = this.#converter.convert(batch, this.#sent.among(first, batch.length));
    const shipment = await this.#producer.prepare(runs, options);
    // A wrong defaultPartitionId is the config's fault, and not the events'.
    for (const [{ partition }, error] of shipment.refused)
      if (partition === this.#format.partition && error.code === "ERR_KAFKA_PARTITION") throw error;
    return { ...first, count: batch.length, shipment, rejected };
  }

  async #send(attempt: Attempt, options: Abortable): Promise<void> {
    this.#interrupted = attempt;
    await attempt.shipment.send(options);
    this.#sent = this.#after(attempt);
    this.#interrupted = undefined;
  }

  #after(attempt: Attempt): SentEvents {
    const { channel } = this.#context;
    return this.#sent.with(attempt, attempt.count, rejectionsOf(attempt).keys(), (epoch) =>
      channel.lowestUncommitted(epoch),
    );
  }

  #isOrigin(topic: string): boolean {
    if (topic === this.#origin) return true;
    const { channel, report } = this.#context;
    if (!channel.cursors.has(topicCursorName(this.#clusterId as string, topic))) return false;
    if (this.#origin === undefined)
      report.info(
        `The events of a Kafka source name their topic, such as ${topic}. They go to kafka.topic, and not back.`,
      );
    this.#origin = topic;
    return true;
  }
}

function rejectionsOf({ rejected, shipment }: Attempt): Map<number, Reason> {
  const refused = [...shipment.refused].flatMap(([run, reason]) =>
    indexesOf(run).map((index) => [index, reason] as const),
  );
  return new Map([...rejected, ...refused]);
}
