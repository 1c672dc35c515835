import { setMaxListeners } from "node:events";
import { Condition } from "../rpc/condition.ts";
import { sleep } from "../rpc/deadline.ts";
import { backoffMs } from "../rpc/retry.ts";
import type { Delivery } from "./aside/exit.ts";
import type { Channel, Linger, Take } from "./channels/channel.ts";
import type { Sink } from "./component.ts";
import type { Part } from "./reporter.ts";
import { type Candidate, type Policy, RETRY_BACKOFF } from "./sink-groups.ts";

export interface NamedSink extends Part<Sink> {
  readonly name: string;
  /** Lets the sink reject events of a take. */
  deliveryOf(take: Take, signal: AbortSignal): Delivery;
}

interface Member extends NamedSink, Candidate {
  lastTurn: number;
  inFlight: number;
  /** Rounds in a row in which it failed. */
  failures: number;
  restsUntil: number;
}

/** Feeds one sink, or a group of them, from a channel, and keeps trying while they fail. */
export class SinkRunner {
  readonly #members: readonly Member[];
  readonly #channel: Part<Channel>;
  readonly #policy: Policy;
  /** A batch is taken before its sink is chosen, so it must suit them all. */
  readonly #batchSize: number;
  readonly #stopping = new AbortController();
  readonly #outOfTime = new AbortController();
  readonly #settled = new Condition();
  readonly #running: Promise<void>;
  #turns = 0;
  #inFlight = 0;

  constructor(sinks: readonly NamedSink[], channel: Part<Channel>, policy: Policy) {
    this.#members = sinks.map((sink) => ({ ...sink, lastTurn: 0, inFlight: 0, failures: 0, restsUntil: 0 }));
    this.#channel = channel;
    this.#policy = policy;
    this.#batchSize = Math.min(...sinks.map(({ part }) => part.batchSize));
    setMaxListeners(0, this.#outOfTime.signal);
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
    await this.#running;
    outOfTime.removeEventListener("abort", giveUp);
  }

  async #run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const channelWorked = await this.#round(signal);
      const restsUntil = Math.min(...this.#members.map((member) => member.restsUntil));
      const pauseMs = channelWorked ? restsUntil - performance.now() : RETRY_BACKOFF.maxMs;
      await sleep(Math.max(pauseMs, 0) + 1, { signal }).catch(() => {});
    }
  }

  /**
   * Delivers until something fails or `stopping` aborts. It then waits for the deliveries under way, so that
   * the next round starts again from the oldest event.
   */
  async #round(stopping: AbortSignal): Promise<boolean> {
    const round = new AbortController();
    const end = (): void => round.abort();
    const wait = { signal: round.signal, timeoutMs: Infinity };
    let channelWorked = true;
    stopping.addEventListener("abort", end);
    try {
      while (this.#ready().length > 0) {
        await this.#settled.until(() => this.#choose() !== undefined, wait);
        const take = await this.#channel.part.take(this.#batchSize, { ...wait, linger: this.#linger() });
        const member = this.#choose();
        if (take && member && !round.signal.aborted) void this.#deliver(member, take, round);
        else take?.rollback();
      }
    } catch (error) {
      channelWorked = round.signal.aborted;
      if (!channelWorked) this.#channelFailed(error);
    }
    stopping.removeEventListener("abort", end);
    if (stopping.aborted) await this.#deliverLingering().catch((error) => this.#channelFailed(error));
    await this.#settled.until(() => this.#inFlight === 0, { timeoutMs: Infinity });
    return channelWorked;
  }

  /** Events that have waited for a sink to recover wait no longer. */
  #linger(): Linger | undefined {
    const member = this.#choose();
    if (!member?.part.linger || member.failures > 0) return undefined;
    const { events, ms } = member.part.linger;
    return { events: Math.min(events, this.#batchSize), ms };
  }

  /** Delivers the events that were only waiting for a fuller batch, so that a stop leaves none of them behind. */
  async #deliverLingering(): Promise<void> {
    const round = new AbortController();
    for (let left = this.#linger()?.events ?? 0; left > 0 && !round.signal.aborted; ) {
      const take = await this.#channel.part.take(left, { timeoutMs: 0 });
      const member = this.#choose();
      if (!take || !member) return take?.rollback();
      left -= take.batch.length;
      await this.#deliver(member, take, round);
    }
  }

  #ready(): Member[] {
    const now = performance.now();
    return this.#members.filter(({ restsUntil }) => restsUntil <= now);
  }

  #choose(): Member | undefined {
    // A sink that was failing proves itself with one batch before it is sent more.
    const hasRoom = ({ part, inFlight, failures }: Member): boolean =>
      inFlight < (failures > 0 ? 1 : (part.maxInFlight ?? 1));
    return this.#policy.order(this.#ready()).find(hasRoom);
  }

  async #deliver(member: Member, take: Take, round: AbortController): Promise<void> {
    const { part: sink, report } = member;
    const { length } = take.batch;
    member.lastTurn = ++this.#turns;
    member.inFlight++;
    this.#inFlight++;
    this.#channel.report.count("EventTakeAttemptCount", length);
    report.count("EventDrainAttemptCount", length);
    report.count(length < sink.batchSize ? "BatchUnderflowCount" : "BatchCompleteCount");
    try {
      const delivery = member.deliveryOf(take, this.#outOfTime.signal);
      await sink.deliver(delivery, this.#outOfTime.signal);
      await delivery.commit();
      this.#channel.report.count("EventTakeSuccessCount", length);
      report.count("EventDrainSuccessCount", length);
      if (!round.signal.aborted) {
        member.failures = 0;
        report.working("Delivering again.");
        if (this.#members.length > 1) this.#excuseStandbys(member);
      }
    } catch (error) {
      round.abort();
      this.#sinkFailed(member, error);
      take.rollback();
    }
    member.inFlight--;
    this.#inFlight--;
    this.#settled.notify();
  }

  /** A sink that gets no batch while `working` works has no way to show that it has recovered. */
  #excuseStandbys(working: Member): void {
    for (const other of this.#members) {
      if (!other.report.isFailing) continue;
      const pair = this.#members.filter((each) => each === other || each === working);
      if (!this.#policy.order(pair).includes(other)) other.report.working("Standing by.");
    }
  }

  #sinkFailed(member: Member, error: unknown): void {
    member.report.count("EventWriteFail");
    const now = performance.now();
    // Batches that fail together count once.
    if (member.restsUntil > now) return;
    member.restsUntil = now + backoffMs(this.#policy.rest, member.failures++);
    const next = this.#members.length > 1 ? "and go to another sink of its group" : "and it keeps trying";
    member.report.failing(error, `Its events stay in the channel, ${next}.`);
  }

  #channelFailed(error: unknown): void {
    this.#channel.report.count("EventTakeErrorCount");
    for (const { report } of this.#members) {
      report.count("ChannelReadFail");
      report.failing(error, "It keeps trying.");
    }
  }
}
