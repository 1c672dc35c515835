import { HowdahError } from "../base/errors.ts";

let chains = 0;

/**
 * Ties calls together so that none takes effect after an earlier one has failed. Without it, a call that was
 * already on its way would overtake the retry of the one before it. A chain that broke stays broken.
 */
export class CallChain {
  /** @internal Names the chain to a server, which keeps the names of each connection apart. */
  readonly id: Uint8Array = Buffer.from(String(++chains));
  #isBroken = false;

  get isBroken(): boolean {
    return this.#isBroken;
  }

  /** @internal Skips the calls that have not been sent. */
  break(): void {
    this.#isBroken = true;
  }
}

/** A call that did not run because an earlier one of its chain failed. */
export class SkippedError extends HowdahError {
  readonly mayHaveRun = false;

  constructor() {
    super("ERR_SKIPPED", "The call was skipped, since an earlier one of its chain failed. Send both again.");
    this.name = "SkippedError";
  }
}

/** A client has few chains with calls on their way, and sends no more for one that it knows to be broken. */
const MAX_BROKEN_CHAINS = 1024;
const MAX_ID_BYTES = 32;

/** A running call's place in its chain. The next call waits until this one ends or hands over. */
export interface ChainLink {
  /** What the call before handed over with, if it is still running. It may yet fail. */
  readonly predecessor: unknown;
  /** Lets the next call start, whose handler must then take no effect unless the call with this token does. */
  handOver(token: unknown): void;
}

/** The server's half: what it knows of the chains of one connection. */
export class ServedChains {
  readonly #broken = new Set<string>();
  /** For each chain, the token of the last running call that has handed over. */
  readonly #tokens = new Map<string, unknown>();
  readonly #onHandOver: () => void;
  #handedOver = 0;
  #isHolding = false;

  constructor(onHandOver: () => void) {
    this.#onHandOver = onHandOver;
  }

  /** Nothing starts behind a call of a chain, since whether the next one runs depends on how this one ends. */
  get isHolding(): boolean {
    return this.#isHolding;
  }

  /** How many running calls have handed over. */
  get handedOver(): number {
    return this.#handedOver;
  }

  /** Runs a call, or gives nothing if its chain is broken. */
  async run<Ending extends { readonly hasFailed: boolean }>(
    chain: Buffer,
    call: (link: ChainLink) => Promise<Ending>,
  ): Promise<Ending | undefined> {
    const id = chain.toString("latin1", 0, MAX_ID_BYTES);
    if (this.#broken.has(id)) return undefined;
    let own: { token: unknown } | undefined;
    const handOver = (token: unknown): void => {
      own = { token };
      this.#tokens.set(id, token);
      this.#handedOver++;
      this.#isHolding = false;
      queueMicrotask(this.#onHandOver);
    };
    this.#isHolding = true;
    const ending = await call({ predecessor: this.#tokens.get(id), handOver });
    if (ending.hasFailed) this.#break(id);
    if (own) this.#handedOver--;
    else this.#isHolding = false;
    if (own && this.#tokens.get(id) === own.token) this.#tokens.delete(id);
    return ending;
  }

  #break(id: string): void {
    const [oldest] = this.#broken.add(id);
    if (this.#broken.size > MAX_BROKEN_CHAINS) this.#broken.delete(oldest as string);
  }
}
