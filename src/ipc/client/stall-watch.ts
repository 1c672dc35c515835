import type { Address } from "../../net/address.ts";

export interface StallOptions {
  /** For how long calls may wait on a connection that makes no progress, before `shouldReplace` is asked. */
  readonly afterMs: number;
  /** True ends the connection as lost, unless it has made progress meanwhile. Otherwise it is asked again later. */
  shouldReplace(address: Address): Promise<boolean>;
}

/** Far below any link that can do work, and far above a server or proxy that only trickles. */
const LEAST_BYTES_PER_SECOND = 200;
const LOOKS_PER_STALL = 5;

/** Notices when a connection's server owes a reply, and sends neither one nor a fair part of one. */
export class StallWatch {
  readonly #timer: NodeJS.Timeout;
  readonly #leastBytes: number;
  #bytes = 0;
  /** How often the timer has fired since the last progress. Undefined if no call was made since. */
  #looks: number | undefined;
  #progress = 0;
  #isAsking = false;

  constructor(options: StallOptions, address: Address, connection: { isInUse(): boolean; replace(): void }) {
    this.#leastBytes = (LEAST_BYTES_PER_SECOND * options.afterMs) / 1000;
    const look = async (): Promise<void> => {
      if (this.#looks === undefined || ++this.#looks <= LOOKS_PER_STALL) return;
      if (this.#isAsking || !connection.isInUse()) return;
      const before = this.#progress;
      this.#isAsking = true;
      const isBad = await options.shouldReplace(address).catch(() => false);
      this.#isAsking = false;
      if (isBad && this.#progress === before) connection.replace();
      else this.#looks &&= 0;
    };
    this.#timer = setInterval(() => {
      // A call that is still waiting when another's reply comes is owed one too.
      if (connection.isInUse()) this.called();
      void look();
    }, options.afterMs / LOOKS_PER_STALL).unref();
  }

  called(): void {
    this.#looks ??= 0;
  }

  received(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes >= this.#leastBytes) this.progressed();
  }

  progressed(): void {
    this.#progress++;
    this.#bytes = 0;
    this.#looks = undefined;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
