/**
 * A channel whose events are in a topic. Its two sides have little in common, and an agent may use either alone:
 * `put-queue.ts` produces, and `member.ts` consumes. Each connects only once it is used.
 *
 * The cursors here are those of the sources, which are kept in memory. The sinks' cursors belong to a share of the
 * partitions (`share.ts`), and are kept in Kafka.
 */
import type { Abortable } from "../../../base/deadline.ts";
import { EventBatch } from "../../../flume/events/batch.ts";
import type { ChannelContext, TakeOptions } from "../../contracts/channel.ts";
import type {
  CursorPutOptions,
  Cursors,
  CursorTake,
  CursorUpdate,
  Span,
  Withheld,
} from "../../contracts/cursors.ts";
import type { ChannelShare, ReassignedChannel, ShareListener } from "../../contracts/reassignment.ts";
import { isTopicCursorName } from "../../kafka/topic-cursors.ts";
import { ChannelMember } from "./member.ts";
import type { KafkaChannelOptions } from "./options.ts";
import { PutQueue } from "./put-queue.ts";
import { NO_SHARE } from "./share.ts";

export class KafkaChannel implements ReassignedChannel {
  readonly persistsEvents = true;
  readonly persistsCursors = false;
  readonly groupsCommits = true;
  readonly capacity: number = Infinity;
  readonly transactionCapacity: number = Infinity;
  readonly #context: ChannelContext;
  readonly #options: KafkaChannelOptions;
  readonly #puts: PutQueue;
  readonly #listeners = new Set<ShareListener>();
  #member: ChannelMember | undefined;

  constructor(context: ChannelContext, options: KafkaChannelOptions) {
    this.#context = context;
    this.#options = options;
    this.#puts = new PutQueue(context, options);
    context.report.measure("OffsetLag", async () => this.#member?.lag());
  }

  /** Only what this agent has fetched. `OffsetLag` tells what the topic holds. */
  get size(): number {
    return this.#member?.share?.size ?? 0;
  }

  get oldestTime(): number | undefined {
    return this.#member?.share?.oldestTime;
  }

  get cursors(): Cursors {
    return this.#puts.cursors;
  }

  get share(): ChannelShare {
    return this.#member?.share ?? NO_SHARE;
  }

  put(batch: EventBatch, options: CursorPutOptions = {}): Promise<void> {
    return this.#puts.put(batch, options);
  }

  async setCursors(cursors: CursorUpdate): Promise<void> {
    await this.#puts.put(EventBatch.empty, { cursors, timeoutMs: Infinity });
    await this.#passOnTopics(this.share);
  }

  take(maxEvents: number, options: TakeOptions): Promise<CursorTake | undefined> {
    return this.#joined().take(maxEvents, options);
  }

  lowestUncommitted(epoch: string): number {
    return this.share.lowestUncommitted(epoch);
  }

  withhold(span: Span): Withheld {
    return this.share.withhold(span);
  }

  /** Waits for what this agent's partitions hold now. With no sinks, it has none. */
  async emptied(options: Abortable): Promise<void> {
    if (this.#listeners.size > 0) await this.#joined().emptied(options);
  }

  addListener(listener: ShareListener): void {
    this.#listeners.add(listener);
  }

  async removeListener(listener: ShareListener): Promise<void> {
    this.#listeners.delete(listener);
    if (this.#listeners.size === 0) await this.#leave();
  }

  async close(): Promise<void> {
    this.#puts.close();
    await this.#leave();
  }

  #joined(): ChannelMember {
    this.#member ??= new ChannelMember(this.#context, this.#options, {
      assigned: async (share) => {
        await this.#passOnTopics(share);
        await Promise.all(Array.from(this.#listeners, (each) => each.assigned(share)));
      },
      revoked: async (signal) =>
        void (await Promise.all(Array.from(this.#listeners, (each) => each.revoked(signal)))),
    });
    return this.#member;
  }

  /** A Kafka sink must know which topics a Kafka source reads. If this fails, the share has ended and lends nothing. */
  async #passOnTopics(share: ChannelShare): Promise<void> {
    const missing = [...this.cursors].filter(([name]) => isTopicCursorName(name) && !share.cursors.has(name));
    if (missing.length > 0) await share.setCursors(() => missing).catch(() => {});
  }

  async #leave(): Promise<void> {
    const member = this.#member;
    this.#member = undefined;
    await member?.leave();
  }
}
