import { randomBytes } from "node:crypto";

/** Another writer may take over a file whose lease has not been renewed for 60 s. */
export const RENEWAL_INTERVAL_MS = 20_000;

export interface LeasedFile {
  abandon(): void;
}

type Renew = (holder: string, signal: AbortSignal) => Promise<unknown>;

/**
 * Renews the leases of the files that a client is writing. A lease covers every file opened under one holder's name,
 * so a busy client would keep a file that it has given up locked for ever. That name is therefore retired: its lease
 * runs out once the other files under it are closed.
 */
export class Leases {
  readonly #holders = new Map<LeasedFile, string>();
  readonly #renew: Renew;
  #holder = newClientName();
  #timer: NodeJS.Timeout | undefined;

  constructor(renew: Renew) {
    this.#renew = renew;
  }

  /** The name under which to open the next file. */
  get holder(): string {
    return this.#holder;
  }

  add(file: LeasedFile, holder: string): void {
    this.#holders.set(file, holder);
    this.#timer ??= setInterval(() => this.#renewAll(), RENEWAL_INTERVAL_MS).unref();
  }

  remove(file: LeasedFile): void {
    this.#holders.delete(file);
    if (this.#holders.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** For when a file may have been left open under `holder`. */
  retire(holder: string): void {
    if (holder === this.#holder) this.#holder = newClientName();
  }

  abandonAll(): void {
    for (const file of this.#holders.keys()) file.abandon();
  }

  #renewAll(): void {
    for (const holder of new Set(this.#holders.values())) {
      // The next renewal is the retry. If the lease is lost, the writer's next call to the NameNode says so.
      this.#renew(holder, AbortSignal.timeout(RENEWAL_INTERVAL_MS)).catch(() => {});
    }
  }
}

export function newClientName(): string {
  return `DFSClient_howdah_${randomBytes(8).toString("hex")}`;
}
