import { watchSignal } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import type { Linger } from "../contracts/channel.ts";
import type { ChannelShare, ReassignedChannel, ShareListener } from "../contracts/reassignment.ts";
import { type Reporter, sentence } from "../contracts/reporter.ts";
import type { Delivery, Sink } from "../contracts/sink.ts";

type OpenSink = (share: ChannelShare) => Sink | Promise<Sink>;

/** A sink that is open on one share. */
interface Opening {
  readonly sink: Sink;
  readonly epoch: string;
  readonly deliveries: Set<Promise<unknown>>;
  readonly outOfTime: AbortController;
}

/** Stands for a sink that is closed before each rebalance of its channel, and opened again after it. */
export class ReassignedSink implements Sink, ShareListener {
  readonly batchSize: number;
  readonly #channel: ReassignedChannel;
  readonly #open: OpenSink;
  readonly #report: Reporter;
  #opening: Opening | undefined;
  /** Openings and closings take turns. */
  #changing: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  /** It opens the sink at once, even with no share yet, so that one which cannot open keeps the agent from starting. */
  static async open(channel: ReassignedChannel, open: OpenSink, report: Reporter): Promise<Sink> {
    const { share } = channel;
    const reassigned = new ReassignedSink(channel, open, report, openingOf(await open(share), share));
    channel.addListener(reassigned);
    if (channel.share !== share) await reassigned.assigned(channel.share);
    return reassigned;
  }

  private constructor(channel: ReassignedChannel, open: OpenSink, report: Reporter, first: Opening) {
    this.batchSize = first.sink.batchSize;
    this.#channel = channel;
    this.#open = open;
    this.#report = report;
    this.#opening = first;
  }

  get maxInFlight(): number {
    return this.#opening?.sink.maxInFlight ?? 1;
  }

  get catchUpSize(): number | undefined {
    return this.#opening?.sink.catchUpSize;
  }

  get linger(): Linger | undefined {
    return this.#opening?.sink.linger;
  }

  async deliver(take: Delivery, signal: AbortSignal): Promise<void> {
    const opening = this.#opening;
    if (opening?.epoch !== take.first.epoch)
      throw new HowdahError("ERR_REASSIGNED", "It is not open on the partitions that this batch is of.");
    const { sink, deliveries, outOfTime } = opening;
    const unwatch = follow(signal, outOfTime);
    const delivery = sink.deliver(take, outOfTime.signal).then(() => take.commit());
    deliveries.add(delivery);
    await delivery.finally(() => {
      deliveries.delete(delivery);
      unwatch();
    });
  }

  async probe(signal: AbortSignal): Promise<void> {
    await this.#inTurn(async () => {
      if (!this.#opening) await this.#openOn(this.#channel.share);
    });
    await this.#opening?.sink.probe?.(signal);
  }

  async flush(signal: AbortSignal): Promise<void> {
    await this.#opening?.sink.flush?.(signal);
  }

  async assigned(share: ChannelShare): Promise<void> {
    await this.#inTurn(async () => {
      if (this.#opening?.epoch === share.epoch) return;
      // A sink that had no share has nothing to finish.
      await this.#shut(AbortSignal.timeout(1000)).catch(() => {});
      await this.#openOn(share);
    }).catch((error: unknown) => this.#report.failing(error, "It keeps trying."));
  }

  async revoked(signal: AbortSignal): Promise<void> {
    await this.#inTurn(() => this.#shut(signal)).catch((error: unknown) =>
      this.#report.warn(`Did not close cleanly for a rebalance: ${sentence(error)}`),
    );
  }

  async close(signal: AbortSignal): Promise<void> {
    this.#isClosed = true;
    await this.#inTurn(() => this.#shut(signal)).finally(() => this.#channel.removeListener(this));
  }

  async #openOn(share: ChannelShare): Promise<void> {
    if (!this.#isClosed) this.#opening = openingOf(await this.#open(share), share);
  }

  async #shut(signal: AbortSignal): Promise<void> {
    if (!this.#opening) return;
    const { sink, deliveries, outOfTime } = this.#opening;
    this.#opening = undefined;
    const unwatch = follow(signal, outOfTime);
    await Promise.allSettled(deliveries);
    await sink.close(outOfTime.signal).finally(unwatch);
  }

  #inTurn(change: () => Promise<void>): Promise<void> {
    const changed = this.#changing.then(change);
    this.#changing = changed.catch(() => {});
    return changed;
  }
}

function openingOf(sink: Sink, { epoch }: ChannelShare): Opening {
  return { sink, epoch, deliveries: new Set(), outOfTime: new AbortController() };
}

function follow(signal: AbortSignal, follower: AbortController): () => void {
  if (signal.aborted) follower.abort(signal.reason);
  return watchSignal(signal, () => follower.abort(signal.reason));
}
