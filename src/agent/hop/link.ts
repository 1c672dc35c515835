import { untilAborted } from "../../base/deadline.ts";
import { TransportError, withMayHaveRun } from "../../base/errors.ts";
import type { AvroCallOptions } from "../../flume/client/calls.ts";
import { SkippedError } from "../../flume/client/calls.ts";
import type { HostSender } from "../../flume/client/sender.ts";
import { createHostSender } from "../../flume/client/senders.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import type { RpcClientOptions } from "../../flume/index.ts";
import { toAddress } from "../../net/address.ts";

/** A sink's connection to one receiver. It connects on demand, and anew after `reset-connection-interval`. */
export class HopConnection {
  readonly #open: () => HostSender;
  readonly #resetMs: number;
  #sender: HostSender;
  #resetAt: number;
  #pinging: Promise<void> | undefined;
  #hasFailed = false;
  #users = 0;
  #turn: Promise<void> = Promise.resolve();

  constructor(host: string, options: RpcClientOptions, resetMs: number) {
    this.#open = (): HostSender => createHostSender(toAddress(host), options);
    this.#resetMs = resetMs;
    this.#sender = this.#open();
    this.#resetAt = performance.now() + resetMs;
  }

  get isConnected(): boolean {
    return this.#sender.isConnected;
  }

  /** Whether its last connection was lost or timed out. */
  get hasFailed(): boolean {
    return this.#hasFailed;
  }

  /** A reset waits for a moment with nothing in flight, and this brings one about. */
  get maxInFlight(): number {
    return performance.now() >= this.#resetAt ? 1 : this.#sender.maxBatchesInFlight;
  }

  /** Asks for a sign of life, which puts no event in doubt. */
  async ping(signal: AbortSignal): Promise<void> {
    this.#pinging ??= this.#sender.ping().finally(() => {
      this.#pinging = undefined;
    });
    await untilAborted(this.#pinging, signal).catch((error: unknown) => {
      throw withMayHaveRun(error, false);
    });
    this.#hasFailed = false;
  }

  /**
   * Keeps batches in order, although each may need several steps. `work` makes no call before `turn` resolves, and
   * calls `pass` once its last is on its way.
   */
  async inTurn(work: (turn: Promise<void>, pass: () => void) => Promise<void>): Promise<void> {
    if (this.#users++ === 0 && performance.now() >= this.#resetAt) this.#reset();
    const turn = this.#turn;
    let pass = (): void => {};
    this.#turn = new Promise((resolve) => {
      pass = (): void => resolve(turn);
    });
    try {
      await work(turn, pass);
    } finally {
      pass();
      this.#users--;
    }
  }

  async send(batch: EventBatch, options: AvroCallOptions): Promise<void> {
    if (options.chain?.isBroken) throw new SkippedError();
    try {
      await this.#sender.send("appendBatch", batch, options);
    } catch (error) {
      this.#hasFailed ||= error instanceof TransportError;
      throw error;
    }
  }

  close(): Promise<void> {
    return this.#sender.close();
  }

  #reset(): void {
    void this.#sender.close();
    this.#sender = this.#open();
    this.#resetAt = performance.now() + this.#resetMs;
  }
}
