import { Condition } from "../../../base/condition.ts";
import { type Abortable, sleep, watchSignal } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";
import type { EventBatch } from "../../../flume/events/batch.ts";
import type { ChannelContext } from "../../contracts/channel.ts";
import type { CursorPutOptions } from "../../contracts/cursors.ts";
import type { Reason } from "../../contracts/rejection.ts";
import { KafkaCluster } from "../../kafka/cluster.ts";
import { KafkaProducer, type OutgoingRun } from "../../kafka/producer/producer.ts";
import type { Shipment } from "../../kafka/producer/shipment.ts";
import { applyCursors, changesOf, channelFull } from "../rules.ts";
import type { KafkaChannelOptions } from "./options.ts";
import { recordsOfEvents } from "./records.ts";

/** The most that waiting puts add up to in one shipment. */
const SHIPMENT_BYTES = 2 * 1024 * 1024;
/** How long a put that is under way outlasts its signal. Giving up at once would have its source repeat it. */
const GRACE_MS = 5000;

interface Put extends CursorPutOptions {
  readonly batch: EventBatch;
  /** Set once it has its place in a shipment. */
  outcome?: Promise<void>;
}

/** Produces puts in order. Those that wait together share a shipment. */
export class PutQueue {
  readonly cursors: ReadonlyMap<string, string>;
  readonly #cursors = new Map<string, string>();
  readonly #context: ChannelContext;
  readonly #options: KafkaChannelOptions;
  readonly #producer: KafkaProducer;
  readonly #waiting = new Set<Put>();
  readonly #changed = new Condition();
  /** The shipment under way, which is given up once no put waits for it. */
  #sending: { readonly puts: Set<Put>; readonly abandoned: AbortController } | undefined;

  constructor(context: ChannelContext, options: KafkaChannelOptions) {
    const cluster = new KafkaCluster(options.puts.cluster, (error) => this.#failing(error));
    this.cursors = this.#cursors;
    this.#context = context;
    this.#options = options;
    this.#producer = new KafkaProducer(cluster, options.puts.producer);
  }

  async put(batch: EventBatch, options: CursorPutOptions): Promise<void> {
    const { signal, timeoutMs = this.#options.puts.keepAliveMs } = options;
    signal?.throwIfAborted();
    const put: Put = { ...options, batch };
    this.#waiting.add(put);
    queueMicrotask(() => this.#sendNext());
    await this.#changed
      .until(() => put.outcome !== undefined, { signal, timeoutMs: Math.max(timeoutMs, 1) })
      .catch(() => {});
    if (this.#waiting.delete(put))
      throw signal?.aborted ? signal.reason : channelFull(this.#context.name, "Kafka is slow or failing.");
    let grace: NodeJS.Timeout | undefined;
    const giveUpSoon = (): void => {
      grace = setTimeout(() => this.#giveUp(put), GRACE_MS);
    };
    if (signal?.aborted) giveUpSoon();
    const unwatch = signal && watchSignal(signal, giveUpSoon);
    await put.outcome?.finally(() => {
      clearTimeout(grace);
      unwatch?.();
    });
  }

  close(): void {
    this.#sending?.abandoned.abort(new HowdahError("ERR_CLOSED", "The channel is closed."));
    this.#producer.cluster.close();
  }

  #giveUp(put: Put): void {
    const sending = this.#sending;
    if (sending?.puts.delete(put) && sending.puts.size === 0) sending.abandoned.abort(put.signal?.reason);
  }

  #sendNext(): void {
    if (this.#sending || this.#waiting.size === 0) return;
    const cursors = new Map(this.#cursors);
    const changes: ReturnType<typeof changesOf> = [];
    const puts: Put[] = [];
    let bytes = 0;
    for (const put of this.#waiting) {
      if (bytes >= SHIPMENT_BYTES) break;
      this.#waiting.delete(put);
      try {
        const own = changesOf(put.cursors, cursors);
        applyCursors(cursors, own);
        changes.push(...own);
        puts.push(put);
        bytes += put.batch.bytes.length;
      } catch (error) {
        put.outcome = Promise.reject(error);
        put.outcome.catch(() => {});
      }
    }
    const abandoned = new AbortController();
    this.#sending = { puts: new Set(puts.filter(({ batch }) => batch.length > 0)), abandoned };
    const outcome = this.#send(puts, abandoned).then(() => applyCursors(this.#cursors, changes));
    for (const put of puts) put.outcome = outcome;
    this.#changed.notify();
    void outcome
      .catch(() => {})
      .then(() => {
        this.#sending = undefined;
        this.#sendNext();
      });
  }

  /** A new shipment would repeat what this one has stored, so it is kept for as long as one of its puts would wait. */
  async #send(puts: readonly Put[], { signal }: Abortable): Promise<void> {
    const { report } = this.#context;
    const { runs, rejected } = recordsOfEvents(
      puts.map(({ batch }) => batch),
      this.#options,
    );
    if (runs.length + rejected.length === 0) return;
    const start = performance.now();
    let shipment: Shipment<OutgoingRun> | undefined;
    while (!shipment?.isSent) {
      try {
        shipment ??= await this.#prepare(runs, { signal });
        await shipment.send({ signal });
      } catch (error) {
        signal?.throwIfAborted();
        if (!puts.some(({ timeoutMs }) => timeoutMs === Infinity)) throw error;
        this.#failing(error);
        await sleep(this.#producer.cluster.options.backoff.maxMs, { signal });
      }
    }
    report.count("KafkaEventSendTimer", Math.round(performance.now() - start));
    report.working("Kafka works again.");
    const refused: [OutgoingRun, Reason][] = [...rejected, ...shipment.refused];
    if (refused.length === 0) return;
    const rejections = refused.flatMap(([{ batch, start, end }, reason]) =>
      Array.from(batch.slice(start, end), (event) => ({ event, reason })),
    );
    await this.#context.setAside(rejections, { signal });
  }

  async #prepare(runs: readonly OutgoingRun[], options: Abortable): Promise<Shipment<OutgoingRun>> {
    const shipment = await this.#producer.prepare(runs, options);
    // A wrong defaultPartitionId is the config's fault, and not the events'.
    for (const [{ partition }, error] of shipment.refused)
      if (partition === this.#options.puts.partition && error.code === "ERR_KAFKA_PARTITION") throw error;
    return shipment;
  }

  #failing(error: unknown): void {
    this.#context.report.refused(error, "Its sources wait, and it keeps trying.");
  }
}
