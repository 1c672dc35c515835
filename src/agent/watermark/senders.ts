import type { EventBatch } from "../../flume/events/batch.ts";
import { parseJsonCursor } from "../common/cursor-json.ts";
import type { Origin } from "../contracts/rejection.ts";
import type { PutSender } from "../contracts/watermark.ts";
import { type Hold, type SenderState, senderTime } from "./rule.ts";

const VERSION = 1;
const MAX_SENDERS = 1000;
/** Past the limit, the senders that were last heard in the same one of this many parts of `idleMs` become one. */
const GROUPS = 8;
/** As in a sink's path, a smaller number is not in milliseconds. */
const EARLIEST_TIME = 1e11;
/** A timestamp further ahead of the clock is wrong, and shows nothing about its sender's progress. */
const MAX_AHEAD_MS = 5 * 60_000;

interface KnownSender {
  events?: SenderState["events"];
  promise?: SenderState["promise"];
  /** The uptime of its last event that had a time. */
  timedAt?: number;
}

/** JSON has no infinity: `null` is a sender that vouches for no time yet. */
type SavedSenders = { senders: [name: string, time: number | null][] };

/** The senders that hold a channel's watermark back, each under its source's name and its own. */
export class SenderTable {
  uptime = 0;
  idleMs = 0;
  readonly #senders = new Map<string, KnownSender>();

  /** Those that were `saved` count as heard just now, which gives them time to come back. */
  constructor(saved: string | undefined) {
    const isWhole = ({ senders }: Partial<SavedSenders>): boolean =>
      Array.isArray(senders) &&
      senders.every(
        (each) => typeof each?.[0] === "string" && (each[1] === null || Number.isFinite(each[1])),
      );
    const { senders } = saved
      ? parseJsonCursor("The channel's watermark", saved, VERSION, isWhole)
      : { senders: [] };
    for (const [name, time] of senders)
      this.#senders.set(name, { events: { time: time ?? -Infinity, heardAt: 0 }, timedAt: 0 });
  }

  /** Also forgets the senders that have fallen silent. */
  holds(): Hold[] {
    const holds: Hold[] = [];
    for (const [name, sender] of this.#senders) {
      const time = senderTime(sender, this.uptime, this.idleMs);
      if (time === Infinity) this.#senders.delete(name);
      else holds.push({ time, heldBy: name });
    }
    return holds;
  }

  save(): string {
    return JSON.stringify({
      version: VERSION,
      senders: this.holds().map(({ heldBy, time }) => [heldBy, time]),
    });
  }

  /** A sender whose events must wait is not silent. One that is not known yet gets `time`, if that is given. */
  waiting(name: string, time?: number): void {
    const known = this.#senders.get(name)?.events?.time ?? time;
    if (known !== undefined) this.#entry(name).events = { time: known, heardAt: this.uptime };
  }

  /** Events with no `time` leave their sender where it was, for as long as silence would. */
  stored(name: string, time: number | undefined): void {
    if (time !== undefined) {
      Object.assign(this.#entry(name), { events: { time, heardAt: this.uptime }, timedAt: this.uptime });
      return;
    }
    const sender = this.#senders.get(name);
    if (sender && this.uptime - (sender.timedAt ?? -Infinity) >= this.idleMs) sender.events = undefined;
  }

  promised(name: string, time: number): void {
    this.#entry(name).promise = { time, heardAt: this.uptime };
  }

  forgetSource(source: string): void {
    for (const name of this.#senders.keys())
      if (name.startsWith(senderName(source, ""))) this.#senders.delete(name);
  }

  #entry(name: string): KnownSender {
    const sender = this.#senders.get(name) ?? {};
    // The map is in the order in which they were last heard.
    this.#senders.delete(name);
    if (this.#senders.size >= MAX_SENDERS) this.#groupOldest();
    this.#senders.set(name, sender);
    return sender;
  }

  /** A group holds back as much as any of its members. Since it is of one period, it too falls silent. */
  #groupOldest(): void {
    for (const [name, sender] of [...this.#senders].slice(0, MAX_SENDERS / 2)) {
      const heardAt = Math.max(sender.events?.heardAt ?? 0, sender.promise?.heardAt ?? 0);
      const groupName = `one of many senders (${Math.floor((heardAt * GROUPS) / this.idleMs)})`;
      this.#senders.delete(name);
      const { events = { time: Infinity, heardAt } } = this.#senders.get(groupName) ?? {};
      const time = Math.min(events.time, senderTime(sender, this.uptime, this.idleMs));
      this.#senders.set(groupName, { events: { time, heardAt: Math.max(events.heardAt, heardAt) } });
    }
  }
}

export function senderName(source: string, name: string): string {
  return `source ${source}'s sender ${name}`;
}

/** Each sender of a batch, with the index of its last event. Only a batch of datagrams has several. */
export function sendersOf(batch: EventBatch, { sender, origin }: PutSender): Map<string, number> {
  const last = batch.length - 1;
  if (last < 0) return new Map();
  const originAt = typeof origin === "function" ? origin : (): Origin | undefined => origin;
  const lastOrigin = originAt(last);
  if (sender || typeof origin !== "function" || !lastOrigin || !("sender" in lastOrigin))
    return new Map([[sender ?? nameOf(lastOrigin), last]]);
  return new Map(Array.from({ length: batch.length }, (_, index) => [nameOf(origin(index)), index]));
}

function nameOf(origin: Origin | undefined): string {
  if (!origin || "channel" in origin) return "(unnamed)";
  if ("file" in origin) return origin.file;
  return "topic" in origin ? `${origin.topic}-${origin.partition}` : origin.sender;
}

/** The time of the last event up to `last` that has a believable one. */
export function lastEventTime(batch: EventBatch, last: number, now: number): number | undefined {
  for (let index = last; index >= 0; index--) {
    const time = Number(batch.headers(index).get("timestamp"));
    if (time >= EARLIEST_TIME && time <= now + MAX_AHEAD_MS) return time;
    while (index > 0 && batch.sameHeadersAsPrevious(index)) index--;
  }
  return undefined;
}
