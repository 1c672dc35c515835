import type { Abortable } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import type { CursorTake, CursorUpdate } from "../contracts/cursors.ts";
import type { Reason, Rejection } from "../contracts/rejection.ts";
import { type Reporter, sentence } from "../contracts/reporter.ts";
import type { Delivery } from "../contracts/sink.ts";
import { AsideAnnouncer, withoutContent } from "./announcer.ts";
import { rememberFolder } from "./known-folders.ts";
import { type AsideEntry, encodeRecord } from "./record.ts";
import type { AsideStore, CommittingChannel, Draft, DraftOptions } from "./store.ts";

/** The code of a user's module's failure on an event. */
export const MODULE_FAILED = "ERR_MODULE_FAILED";

/** One component's way to the local store. */
export class Exit {
  readonly name: string;
  readonly #store: AsideStore;
  readonly #report: Reporter;
  readonly #announcer: AsideAnnouncer;
  #hasWarned = false;

  constructor(name: string, store: AsideStore, report: Reporter) {
    this.name = name;
    this.#store = store;
    this.#report = report;
    this.#announcer = new AsideAnnouncer(report);
  }

  get maxFailuresInARow(): number {
    return this.#store.settings.maxFailuresInARow;
  }

  /** For a sink that is about to write to a `_set-aside/` of its own. The events are safe there even if this fails. */
  async remember(location: string): Promise<void> {
    const { folder } = this.#store.settings;
    await rememberFolder(folder, { sink: this.name, location }).catch((error: unknown) => {
      if (this.#hasWarned) return;
      this.#hasWarned = true;
      this.#report.warn(
        `Cannot note in ${folder} that events are set aside in ${location}: ${sentence(error)} Mend that or set aside.dir, or else give howdah aside that folder with --folder once the sink's path changes.`,
      );
    });
  }

  /** Stores records, to be settled by the commits in `channels`. The draft's `settle` never fails. */
  async draft(
    entries: readonly AsideEntry[],
    channels: readonly CommittingChannel[],
    options: Omit<DraftOptions, "onWait">,
  ): Promise<Draft> {
    const { folder } = this.#store.settings;
    let hasWaited = false;
    const onWait = (error: unknown): void => {
      hasWaited = true;
      this.#report.refused(error, "The flow waits until then.");
    };
    const records = Buffer.concat(entries.map((entry) => encodeRecord(entry)));
    const draft = await this.#store.draft(records, channels, { ...options, onWait });
    if (hasWaited) this.#report.working("Setting events aside again.");
    const settle = async (): Promise<boolean> => {
      const isKept = await draft.settle().catch((error: unknown) => {
        this.#report.warn(`${sentence(error)} The next start settles the draft that is left in ${folder}.`);
        return true;
      });
      if (isKept) for (const entry of entries) this.#announcer.announce(forLog(entry), folder);
      return isKept;
    };
    return { along: draft.along, settle };
  }

  /** For a channel's own dead letters, which no commit settles. */
  async setAside(rejections: readonly Rejection[], { signal }: Abortable): Promise<void> {
    const component = { kind: "channel", name: this.name } as const;
    const entries = rejections.map((rejection) => ({ ...rejection, component }));
    await (await this.draft(entries, [], { signal, timeoutMs: Infinity })).settle();
  }

  /**
   * Lets the sink reject events of a take from the channel of this name. Without its `part`, they are stored before the
   * commit and whatever its outcome, which is for a channel whose cursors can pass to an agent on another machine.
   */
  deliveryOf(
    take: CursorTake,
    channel: { name: string; part?: CommittingChannel["part"] | undefined },
    signal: AbortSignal,
  ): Delivery {
    const reasons = new Map<number, Reason>();
    const entryOf = ([index, reason]: [number, Reason]): AsideEntry => ({
      event: eventAt(take.batch, index),
      reason,
      origin: { channel: channel.name },
      component: { kind: "sink", name: this.name },
    });
    const commitWithRecords = async (cursors: CursorUpdate | undefined): Promise<void> => {
      const entries = [...reasons].map(entryOf);
      // Waiting here, and not failing, keeps the take's other events from being delivered again.
      const draft = await this.draft(entries, channel.part ? [{ ...channel, part: channel.part }] : [], {
        signal,
        timeoutMs: Infinity,
      });
      await take.commit(draft.along(cursors)).finally(draft.settle);
    };
    let committing: Promise<void> | undefined;
    return {
      batch: take.batch,
      first: take.first,
      reject: (index, reason) => void reasons.set(index, reason),
      commit: (cursors) =>
        (committing ??= reasons.size > 0 ? commitWithRecords(cursors) : take.commit(cursors)),
      rollback: () => take.rollback(),
    };
  }
}

export function eventAt(batch: EventBatch, index: number): { headers: Map<string, string>; body: Buffer } {
  return { headers: batch.headers(index), body: batch.body(index) };
}

export function moduleStalled(count: number, last: Pick<AsideEntry, "event" | "reason">): HowdahError {
  return new HowdahError(
    "ERR_MODULE_STALLED",
    `A module failed on ${count} events in a row, so no more are set aside. Mend it, or raise aside.maxFailuresInARow. ${sentence(forLog(last).reason.message)}`,
  );
}

/** Of a module's failure, the first line is howdah's, and the rest is the module's own error. */
function forLog<T extends Pick<AsideEntry, "event" | "reason">>(entry: T): T {
  const { event, reason } = entry;
  if (reason.code !== MODULE_FAILED) return entry;
  // Most entries are only counted, and their bodies need not be searched.
  const redacted = {
    code: reason.code,
    get message(): string {
      const [ours, ...theirs] = reason.message.split("\n");
      return `${ours} ${withoutContent(theirs.join(" "), event)}`;
    },
  };
  return { ...entry, reason: redacted };
}
