import { Condition } from "../../base/condition.ts";
import { longLivedController, sleep } from "../../base/deadline.ts";
import { backoffMs } from "../../net/retry.ts";
import { RETRY_BACKOFF } from "../common/backoff.ts";
import type { Linger } from "../contracts/channel.ts";
import type { CursorChannel, CursorTake } from "../contracts/cursors.ts";
import type { Part, Reporter } from "../contracts/reporter.ts";
import type { Delivery, Sink } from "../contracts/sink.ts";
import type { Policy, SinkCandidate } from "../contracts/sink-processor.ts";

export interface NamedSink extends Part<Sink> {
  readonly name: string;
  /** Lets the sink reject events of a take. */
  deliveryOf(take: CursorTake, signal: AbortSignal): Delivery;
}

interface GroupMember extends NamedSink, SinkCandidate {
  lastTurn: number;
  inFlight: number;
  /** How often in a row it has failed. */
  failures: number;
  /** Set from a failure until it may have a batch again. */
  recovery?: Promise<void> | undefined;
  /** Set once its first batch after a failure has taken too long for the others of its group to wait. */
  isStalled: boolean;
}

const TRIAL_MS = 1000;

/** Has a sink deliver a take, and commits it. After a failure, the caller rolls it back. */
export async function deliverTake(
  sink: Pick<NamedSink, "report" | "deliveryOf">,
  channel: Reporter,
  take: CursorTake,
  deliver: (delivery: Delivery) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const { length } = take.batch;
  channel.count("EventTakeAttemptCount", length);
  sink.report.count("EventDrainAttemptCount", length);
  const delivery = sink.deliveryOf(take, signal);
  const { traffic } = sink.report;
  traffic.show(take.batch);
  traffic.began();
  try {
    await deliver(delivery);
    await delivery.commit();
  } catch (error) {
    traffic.failed();
    throw error;
  }
  traffic.finished();
  traffic.passed(length);
  channel.traffic.passed(length);
  channel.traffic.relieved();
  channel.count("EventTakeSuccessCount", length);
  sink.report.count("EventDrainSuccessCount", length);
}

/**
 * Feeds one sink, or a group of them, from a channel, and keeps trying while they fail. Each sink of a group fails
 * and recovers on its own, so that one that hangs holds up only the batches that it has.
 */
export class SinkRunner {
  readonly #members: readonly GroupMember[];
  readonly #channel: Part<CursorChannel>;
  readonly #policy: Policy;
  /** A batch is taken before its sink is chosen, so it must suit them all. */
  readonly #batchSize: number;
  readonly #stopping = longLivedController();
  readonly #outOfTime = longLivedController();
  readonly #settled = new Condition();
  readonly #running: Promise<void>;
  /** Aborts at a failure or a stop, after which the wait for a batch starts anew. */
  #round = new AbortController();
  #turns = 0;
  #inFlight = 0;

  constructor(sinks: readonly NamedSink[], channel: Part<CursorChannel>, policy: Policy) {
    this.#members = sinks.map((sink) => ({
      ...sink,
      lastTurn: 0,
      inFlight: 0,
      failures: 0,
      isStalled: false,
    }));
    this.#channel = channel;
    this.#policy = policy;
    this.#batchSize = Math.min(...sinks.map(({ part }) => part.batchSize));
    this.#running = this.#run(this.#stopping.signal);
  }

  /** Finishes the batches in hand, and first what the channel holds until `emptiesUntil`. It leaves the sinks open. */
  async stop(outOfTime: AbortSignal, emptiesUntil: AbortSignal | undefined): Promise<void> {
    const { part: channel, report } = this.#channel;
    const giveUp = (): void => this.#outOfTime.abort(outOfTime.reason);
    if (outOfTime.aborted) giveUp();
    outOfTime.addEventListener("abort", giveUp);
    if (emptiesUntil && channel.size > 0) {
      if (this.#members.every((member) => member.failures > 0))
        report.info(`Waiting for its sinks to take the ${channel.size} events that it has only in memory.`);
      await channel.emptied({ signal: emptiesUntil }).catch(() => {});
    }
    this.#stopping.abort();
    this.#round.abort();
    await this.#running;
    outOfTime.removeEventListener("abort", giveUp);
  }

  async #run(stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      this.#round = longLivedController();
      const { signal } = this.#round;
      try {
        await this.#feed(signal);
      } catch (error) {
        if (signal.aborted) continue;
        this.#channelFailed(error);
        await sleep(RETRY_BACKOFF.maxMs, { signal: stopping }).catch(() => {});
      }
    }
    await this.#deliverLingering().catch((error) => this.#channelFailed(error));
    // Every delivery ends once the stop is out of time, which aborts its signal.
    await this.#settled.until(() => this.#inFlight === 0, { timeoutMs: Infinity });
    await Promise.all(this.#members.map(({ recovery }) => recovery));
  }

  async #feed(signal: AbortSignal): Promise<void> {
    // An idle sink waits for events for as long as the agent runs.
    const timeoutMs = Infinity;
    const hasRoom = (): boolean => this.#choose() !== undefined;
    while (!signal.aborted) {
      if (!hasRoom()) await this.#settled.until(hasRoom, { signal, timeoutMs });
      const options = { signal, timeoutMs, linger: this.#linger(), catchUpSize: this.#catchUpSize() };
      const take = await this.#channel.part.take(this.#batchSize, options);
      const member = this.#choose();
      if (take && member && !signal.aborted) void this.#deliver(member, take);
      else take?.rollback();
    }
  }

  /** The batch may go to any sink of the group. One that has failed proves itself with a batch of the usual size. */
  #catchUpSize(): number {
    if (this.#members.some(({ part }) => part.catchUpSize === undefined)) return 0;
    const member = this.#choose();
    return member?.failures === 0 ? (member.part.catchUpSize ?? 0) : 0;
  }

  /** Events that have waited for a sink to recover wait no longer. */
  #linger(): Linger | undefined {
    if (!this.#members.some(({ part }) => part.linger)) return undefined;
    const member = this.#choose();
    if (!member?.part.linger || member.failures > 0) return undefined;
    const { events, ms } = member.part.linger;
    return { events: Math.min(events, this.#batchSize), ms };
  }

  /** Delivers the events that were only waiting for a fuller batch, so that a stop leaves none of them behind. */
  async #deliverLingering(): Promise<void> {
    this.#round = new AbortController();
    for (let left = this.#linger()?.events ?? 0; left > 0 && !this.#round.signal.aborted; ) {
      const take = await this.#channel.part.take(left, { timeoutMs: 0 });
      const member = this.#choose();
      if (!take || !member) return take?.rollback();
      left -= take.batch.length;
      await this.#deliver(member, take);
    }
  }

  #choose(): GroupMember | undefined {
    // A sink that was failing proves itself with one batch before it is sent more.
    const hasRoom = ({ part, inFlight, failures }: GroupMember): boolean =>
      inFlight < (failures > 0 ? 1 : (part.maxInFlight ?? 1));
    return this.#policy
      .order(this.#members.filter(({ recovery, isStalled }) => !recovery && !isStalled))
      .find(hasRoom);
  }

  async #deliver(member: GroupMember, take: CursorTake): Promise<void> {
    const { part: sink, report } = member;
    const { signal } = this.#outOfTime;
    member.lastTurn = ++this.#turns;
    member.inFlight++;
    this.#inFlight++;
    report.count(take.batch.length < sink.batchSize ? "BatchUnderflowCount" : "BatchCompleteCount");
    const trial = member.failures > 0 ? setTimeout(() => this.#stall(member), TRIAL_MS) : undefined;
    try {
      await deliverTake(member, this.#channel.report, take, (each) => sink.deliver(each, signal), signal);
      if (!member.recovery) {
        member.failures = 0;
        report.working("Delivering again.");
        if (this.#members.length > 1) this.#excuseStandbys(member);
      }
    } catch (error) {
      this.#round.abort();
      this.#sinkFailed(member, error);
      take.rollback();
    }
    clearTimeout(trial);
    member.isStalled = false;
    member.inFlight--;
    this.#inFlight--;
    this.#settled.notify();
  }

  #stall(member: GroupMember): void {
    member.isStalled = true;
    this.#settled.notify();
  }

  /** A sink that gets no batch while `working` works has no way to show that it has recovered. */
  #excuseStandbys(working: GroupMember): void {
    for (const other of this.#members) {
      if (!other.report.isFailing) continue;
      const pair = this.#members.filter((each) => each === other || each === working);
      if (!this.#policy.order(pair).includes(other)) other.report.working("Standing by.");
    }
  }

  #sinkFailed(member: GroupMember, error: unknown): void {
    member.report.count("EventWriteFail");
    // Batches that fail together count once.
    if (member.recovery) return;
    member.recovery = this.#recover(member, this.#stopping.signal);
    const next = this.#members.length > 1 ? "and go to another sink of its group" : "and it keeps trying";
    member.report.failing(error, `Its events stay in the channel, ${next}.`);
  }

  /** Its other batches end first, so that it starts again from the oldest event. A stop leaves it resting. */
  async #recover(member: GroupMember, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        await sleep(backoffMs(this.#policy.rest, member.failures++), { signal });
        // Only built-in sinks overlap their deliveries, and each of theirs has a deadline.
        await this.#settled.until(() => member.inFlight === 0, { signal, timeoutMs: Infinity });
        await member.part.probe?.(signal);
        member.recovery = undefined;
        return this.#settled.notify();
      } catch {
        // The failure that began this has been reported, and still stands.
      }
    }
  }

  #channelFailed(error: unknown): void {
    this.#channel.report.count("EventTakeErrorCount");
    for (const { report } of this.#members) {
      report.count("ChannelReadFail");
      report.failing(error, "It keeps trying.");
    }
  }
}
