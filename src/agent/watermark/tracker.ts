import type { EventBatch } from "../../flume/events/batch.ts";
import type { CursorChannel } from "../contracts/cursors.ts";
import type { Source } from "../contracts/source.ts";
import {
  type FollowedWatermark,
  type PutSender,
  WATERMARK_CURSOR,
  type WatermarkIntake,
  type WatermarkReading,
} from "../contracts/watermark.ts";
import { deliveredSample, earliest, type Hold, type Sample, withSample } from "./rule.ts";
import { lastEventTime, SenderTable, senderName, sendersOf } from "./senders.ts";

export interface FeedingSource {
  readonly name: string;
  readonly source: Pick<Source, "caughtUpAt">;
  readonly hasEnded: boolean;
}

export type TrackedChannel = Pick<CursorChannel, "cursors" | "setCursors" | "lowestUncommitted"> & {
  readonly nextSequence: number;
};

/** After a start, senders that are not known yet get this long to connect. Theirs retry at least every 5 s. */
const CONNECT_MS = 10_000;
/** A longer gap between two readings means that the process stood still. */
const MAX_STEP_MS = 5000;
const SAVE_MS = 5000;
const NOTHING_KNOWN: Hold = { time: -Infinity, heldBy: "the channel's backlog" };

/** Gathers what `rule.ts` needs to know of one channel, from its sources' puts. */
export class WatermarkTracker implements WatermarkIntake {
  readonly #channel: TrackedChannel;
  readonly #sources: () => readonly FeedingSource[] | undefined;
  readonly #senders: SenderTable;
  readonly #followers = new Set<{ idleMs: number }>();
  /** A put that is under way keeps the watermark where it was at the put's start. */
  readonly #puts = new Set<Hold>();
  #timeBeforePuts = -Infinity;
  #samples: Sample[] = [];
  #readAt = performance.now();
  #saveAt = 0;
  #saving: Promise<void> = Promise.resolve();

  /** `sources` gives nothing while one of the channel's sources is not running. */
  constructor(channel: TrackedChannel, sources: () => readonly FeedingSource[] | undefined) {
    this.#channel = channel;
    this.#sources = sources;
    this.#senders = new SenderTable(channel.cursors.get(WATERMARK_CURSOR));
  }

  get idleMs(): number {
    return this.#senders.idleMs;
  }

  get isFollowed(): boolean {
    return this.#followers.size > 0;
  }

  /** With several followers, the longest `idleMs` applies. */
  follow(idleMs: number): FollowedWatermark {
    const follower = { idleMs };
    const adjust = (): void => {
      if (this.isFollowed)
        this.#senders.idleMs = Math.max(...Array.from(this.#followers, (each) => each.idleMs));
    };
    this.#followers.add(follower);
    adjust();
    return {
      read: () => this.#read(),
      release: () => {
        this.#followers.delete(follower);
        adjust();
        return this.#save();
      },
    };
  }

  putting(source: string, batch: EventBatch, from: PutSender): (stored?: EventBatch) => void {
    const senders = Array.from(sendersOf(batch, from), ([name, last]) => ({
      name: senderName(source, name),
      last,
    }));
    const hold = { time: this.#timeBeforePuts, heldBy: `source ${source}` };
    this.#puts.add(hold);
    for (const { name } of senders) this.#senders.waiting(name);
    return (stored) => {
      this.#puts.delete(hold);
      for (const { name, last } of senders) {
        if (!stored) this.#senders.waiting(name, -Infinity);
        // An interceptor may have dropped events.
        else
          this.#senders.stored(
            name,
            lastEventTime(stored, stored.length === batch.length ? last : stored.length - 1, Date.now()),
          );
      }
    };
  }

  promised(source: string, sender: string, time: number): void {
    this.#senders.promised(senderName(source, sender), time);
  }

  #read(): WatermarkReading {
    const stepMs = Math.min(performance.now() - this.#readAt, MAX_STEP_MS);
    this.#readAt = performance.now();
    const lowest = this.#channel.lowestUncommitted("");
    const sources = this.#sources();
    if (sources) {
      this.#senders.uptime += stepMs;
      this.#samples = withSample(this.#samples, this.#sample(sources), lowest);
      if (this.#senders.uptime >= this.#saveAt) void this.#save();
    }
    const sample = deliveredSample(this.#samples, lowest);
    const { time, heldBy } = sample ?? NOTHING_KNOWN;
    return { time, heldBy, deliveredAsOf: sample?.takenAt ?? -Infinity };
  }

  #sample(sources: readonly FeedingSource[]): Sample {
    const now = Date.now();
    const isStarting = this.#senders.uptime < Math.min(CONNECT_MS, this.idleMs);
    const ofSources = sources.map(({ name, source, hasEnded }): Hold => {
      if (hasEnded) this.#senders.forgetSource(name);
      const time = source.caughtUpAt?.() ?? (isStarting && !hasEnded ? -Infinity : now);
      return { time, heldBy: `source ${name}` };
    });
    const beforePuts = earliest({ time: now, heldBy: "the clock" }, [...ofSources, ...this.#senders.holds()]);
    this.#timeBeforePuts = beforePuts.time;
    return { ...earliest(beforePuts, this.#puts), end: this.#channel.nextSequence, takenAt: now };
  }

  /** A channel that cannot commit says so itself, and the next save tries again. */
  #save(): Promise<void> {
    this.#saveAt = Infinity;
    this.#saving = this.#saving.then(async () => {
      const text = this.#senders.save();
      if (text !== this.#channel.cursors.get(WATERMARK_CURSOR))
        await this.#channel.setCursors(() => [[WATERMARK_CURSOR, text]]).catch(() => {});
      this.#saveAt = this.#senders.uptime + SAVE_MS;
    });
    return this.#saving;
  }
}
