import { setMaxListeners } from "node:events";
import { sleep, untilAborted } from "../../base/deadline.ts";
import { backoffMs } from "../../net/retry.ts";
import { RETRY_BACKOFF } from "../common/backoff.ts";
import type { Reporter } from "../contracts/reporter.ts";
import type { Source } from "../contracts/source.ts";

/** Keeps a source reading, and starts it again when it fails. */
export class SourceRunner {
  readonly source: Source;
  readonly #report: Reporter;
  readonly #stopping = new AbortController();
  #reading: Promise<void> | undefined;
  #hasEnded = false;

  constructor(source: Source, report: Reporter) {
    this.source = source;
    this.#report = report;
    setMaxListeners(0, this.#stopping.signal);
  }

  /** Whether it fetches its events, and has no more to fetch. */
  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** Whether it was stopped while it had more to fetch, or could have been sent more. */
  get isCutShort(): boolean {
    return this.#stopping.signal.aborted && !this.#hasEnded;
  }

  /** Begins to read, unless it has. It resolves once the source has no more to fetch. */
  read(): Promise<void> {
    this.#reading ??= this.#keepReading();
    return this.#reading;
  }

  async stop(outOfTime: AbortSignal): Promise<void> {
    this.#stopping.abort();
    await untilAborted(Promise.all([this.#reading, this.source.stop?.()]), outOfTime);
  }

  async #keepReading(): Promise<void> {
    const { signal } = this.#stopping;
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        await this.source.run?.(signal);
        this.#hasEnded = this.source.run !== undefined && !signal.aborted;
        return;
      } catch (error) {
        if (signal.aborted) return;
        if (!this.#report.isFailing) failures = 0;
        this.#report.count("EventReadFail");
        this.#report.failing(error, "It keeps trying.");
        await sleep(backoffMs(RETRY_BACKOFF, failures), { signal }).catch(() => {});
      }
    }
  }
}
