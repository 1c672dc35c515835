import { Condition } from "../../base/condition.ts";
import { type Abortable, untilAborted } from "../../base/deadline.ts";
import { TransportError } from "../../base/errors.ts";
import { type CloseOptions, DEFAULT_CLOSE_TIMEOUT_MS } from "../../net/options.ts";

const MAX_OPEN_CALLS = 10_000;

/** The calls that a client has taken and not finished: it bounds them, cancels them and waits for them. */
export class OpenCalls {
  readonly #address: string;
  readonly #settled = new Condition();
  /** A cancelled call holds its memory until its work ends, but nobody awaits it any more. */
  #unfinished = 0;
  #awaited = 0;
  #isClosed = false;

  constructor(address: string) {
    this.#address = address;
  }

  async run<Result>(start: () => Promise<Result>, { signal }: Abortable): Promise<Result> {
    signal?.throwIfAborted();
    if (this.#isClosed) throw this.#refusal("ERR_CLOSED", "is closed. Make a new one");
    if (this.#unfinished >= MAX_OPEN_CALLS) {
      throw this.#refusal(
        "ERR_TOO_LARGE",
        `has ${MAX_OPEN_CALLS} unfinished calls. Await some before making more`,
      );
    }
    const work = start();
    this.#unfinished++;
    work.then(this.#onFinished, this.#onFinished);
    this.#awaited++;
    try {
      return await untilAborted(work, signal);
    } finally {
      this.#awaited--;
      this.#settled.notify();
    }
  }

  /** Refuses new calls, and waits for the others until the timeout. */
  async close({ timeoutMs = DEFAULT_CLOSE_TIMEOUT_MS }: CloseOptions = {}): Promise<void> {
    this.#isClosed = true;
    await this.#settled.until(() => this.#awaited === 0, { timeoutMs });
  }

  readonly #onFinished = (): void => {
    this.#unfinished--;
  };

  #refusal(code: "ERR_CLOSED" | "ERR_TOO_LARGE", problem: string): TransportError {
    const address = this.#address;
    return new TransportError(code, `The client for ${address} ${problem}.`, { address, mayHaveRun: false });
  }
}
