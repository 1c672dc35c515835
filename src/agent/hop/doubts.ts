/**
 * A batch that got no answer is in doubt: only its receiver knows whether it was stored, and only that receiver
 * would drop it as a duplicate. So it must go nowhere else, and yet must not hold up the events behind it.
 *
 * It is withheld in the channel, and sent to that receiver again until it answers. A killed sender cannot note its
 * doubts, so each batch is recorded with its receiver before it is sent, and after a restart whatever is still
 * recorded is in doubt. None of this is needed, or done, while a channel has only one place to send to.
 */
import { Condition } from "../../base/condition.ts";
import { sleep } from "../../base/deadline.ts";
import { withMayHaveRun } from "../../base/errors.ts";
import { backoffMs } from "../../net/retry.ts";
import { countOf, SpanSet } from "../common/span-set.ts";
import type { Span, Withheld } from "../contracts/cursors.ts";
import type { SinkContext } from "../contracts/sink.ts";
import { recordSent, sentIn } from "./sent-record.ts";

export const IN_DOUBT_TIMEOUT_MS = 120_000;
const RETRY = { baseMs: 50, maxMs: 1000 };
const CHECK_MS = 100;
/** After an outage that hit all receivers, the one with the doubts gets this long to follow the first one back. */
const GRACE_MS = 3000;

/** One sink's way to one receiver. */
export interface Addressee {
  readonly host: string;
  readonly context: SinkContext;
  readonly inDoubtTimeoutMs: number;
  ping(signal: AbortSignal): Promise<void>;
  /** Delivers and commits the events, or fails. */
  resend(withheld: Withheld, signal: AbortSignal): Promise<void>;
}

/** The doubts about one receiver. It gets no new batch meanwhile, so they are no more than were in flight. */
interface DoubtResolution {
  readonly host: string;
  readonly parts: { readonly span: Span; readonly withheld: Withheld }[];
  readonly ended: AbortController;
  /** Why the last attempt failed. */
  failure?: { error: unknown };
}

const byChannel = new WeakMap<SinkContext["channel"], Doubts>();

/** What all the Avro sinks of one channel share. */
export class Doubts {
  /** What some receiver has accepted. The channel offers it again if the rest of its take, or its commit, fails. */
  readonly accepted: SpanSet = new SpanSet();
  readonly #channel: SinkContext["channel"];
  readonly #addressees = new Set<Addressee>();
  readonly #inquiries = new Map<string, DoubtResolution>();
  readonly #running = new Set<Promise<void>>();
  readonly #changed = new Condition();
  #hosts = 0;
  #hasOtherSinks = false;

  private constructor(channel: SinkContext["channel"]) {
    this.#channel = channel;
  }

  /** The first to join takes up the doubts that the channel has recorded. */
  static join(addressee: Addressee): Doubts {
    const { channel, sinksOfChannel } = addressee.context;
    const doubts = byChannel.get(channel) ?? new Doubts(channel);
    const recorded = byChannel.has(channel) ? [] : sentIn(channel.cursors);
    byChannel.set(channel, doubts);
    const all = [...doubts.#addressees.add(addressee)];
    doubts.#hosts = new Set(all.map(({ host }) => host)).size;
    doubts.#hasOtherSinks = sinksOfChannel.some((name) => !all.some(({ context }) => context.name === name));
    for (const { to, start, end } of recorded) doubts.add(to, { start, end });
    return doubts;
  }

  async leave(addressee: Addressee): Promise<void> {
    this.#addressees.delete(addressee);
    if (this.#addressees.size > 0) return;
    byChannel.delete(this.#channel);
    for (const { ended } of this.#inquiries.values()) ended.abort();
    await Promise.all(this.#running);
  }

  /** Whether an event that one receiver does not take could go somewhere else. */
  get hasAlternatives(): boolean {
    return this.#hosts > 1 || this.#hasOtherSinks;
  }

  /** Whether the channel has sinks of other kinds, whose deliveries are not seen here. */
  get hasOtherSinks(): boolean {
    return this.#hasOtherSinks;
  }

  /** Keeps events for this host alone. */
  add(host: string, span: Span): void {
    const part = { span, withheld: this.#channel.withhold(span) };
    const open = this.#inquiries.get(host);
    if (open) {
      open.parts.push(part);
      return;
    }
    const inquiry = { host, parts: [part], ended: new AbortController() };
    this.#inquiries.set(host, inquiry);
    const running = this.#pursue(inquiry).finally(() => this.#running.delete(running));
    this.#running.add(running);
  }

  has(host: string): boolean {
    return this.#inquiries.has(host);
  }

  /** Waits until a host has answered for its batches in doubt, and fails as soon as an attempt has. */
  async resolved(host: string, signal: AbortSignal): Promise<void> {
    const failure = (): { error: unknown } | undefined => this.#inquiries.get(host)?.failure;
    // Each attempt has a deadline.
    await this.#changed.until(() => !this.has(host) || Boolean(failure()), { signal, timeoutMs: Infinity });
    if (failure()) throw withMayHaveRun(failure()?.error, false);
  }

  async #pursue(inquiry: DoubtResolution): Promise<void> {
    const { host, parts, ended } = inquiry;
    const { signal } = ended;
    const givingUp = this.#giveUpWhenDue(inquiry).catch(() => {});
    for (let failures = 0; parts[0] && !signal.aborted; ) {
      try {
        await sleep(backoffMs(RETRY, failures), { signal });
        const addressee = [...this.#addressees].find((each) => each.host === host);
        if (!addressee) continue;
        for (; parts[0]; parts.shift()?.withheld.release()) {
          await addressee.resend(parts[0].withheld, signal);
          delete inquiry.failure;
        }
      } catch (error) {
        failures++;
        inquiry.failure = { error };
        this.#changed.notify();
      }
    }
    this.#inquiries.delete(host);
    for (const { withheld } of parts) withheld.release();
    ended.abort();
    this.#changed.notify();
    await givingUp;
  }

  /** Giving up risks duplicates, so it waits until the events would have somewhere else to go. */
  async #giveUpWhenDue({ host, parts, ended }: DoubtResolution): Promise<void> {
    const { signal } = ended;
    const startedAt = performance.now();
    const owner = (): Addressee => {
      const all = [...this.#addressees];
      return all.find((each) => each.host === host) ?? (all[0] as Addressee);
    };
    const isDue = (): boolean =>
      performance.now() - startedAt >= owner().inDoubtTimeoutMs - grace() ||
      parts.some(({ withheld }) => withheld.isUrgent);
    const grace = (): number => Math.min(GRACE_MS, owner().inDoubtTimeoutMs / 2);
    do await sleep(CHECK_MS, { signal });
    while (!isDue());
    while (!(await this.#hasWayRound(host, signal))) await sleep(RETRY.maxMs, { signal });
    await sleep(grace(), { signal });
    ended.abort();
    const spans = parts.flatMap(({ span }) => this.accepted.missingFrom(span));
    const { report } = owner().context;
    report.count("PossibleDuplicateCount", countOf(spans));
    report.warn(
      `${countOf(spans)} events that ${host} may have stored go to another receiver, as possible duplicates: it did not answer for them in ${Math.round(performance.now() - startedAt)} ms. To wait longer, raise in-doubt-timeout.`,
    );
    await this.#channel.setCursors(recordSent(spans));
  }

  async #hasWayRound(host: string, signal: AbortSignal): Promise<boolean> {
    if (this.#hasOtherSinks) return true;
    const others = [...this.#addressees].filter((each) => each.host !== host);
    return Promise.any(others.map((other) => other.ping(signal))).then(
      () => true,
      () => false,
    );
  }
}
