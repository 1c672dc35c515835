import { STATUS_CODES } from "node:http";
import { sleep } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";
import type { Delivery, Sink } from "../../contracts/sink.ts";
import type { Endpoint } from "./endpoint.ts";
import { isSuccess, type StatusRule } from "./status-rules.ts";

/** With `backoff` off, Flume sends an event again with no pause and no end. Here a pause follows so many tries. */
const TRIES_WITH_NO_PAUSE = 3;
/** As in Flume, each pause in a row is a step longer. */
const PAUSE = { stepMs: 1000, maxMs: 5000 };

/** Posts one event at a time, and commits it before the next, so that a crash repeats one at most. */
export class HttpSink implements Sink {
  readonly batchSize = 1;
  readonly #endpoint: Endpoint;
  readonly #ruleOf: (status: number) => StatusRule;
  #pauseMs = 0;
  #resumesAt = 0;

  constructor(endpoint: Endpoint, ruleOf: (status: number) => StatusRule) {
    this.#endpoint = endpoint;
    this.#ruleOf = ruleOf;
  }

  async deliver(take: Delivery, signal: AbortSignal): Promise<void> {
    const body = take.batch.body(0);
    if (body.length === 0)
      return take.reject(0, new HowdahError("ERR_EMPTY_EVENT", "The event has no body to post."));
    const restMs = this.#resumesAt - performance.now();
    if (restMs > 0) await sleep(restMs, { signal });
    for (let tries = 1; ; tries++) {
      const status = await this.#endpoint.post(body, signal);
      const { rollback, backoff } = this.#ruleOf(status);
      if (rollback && !backoff && tries < TRIES_WITH_NO_PAUSE) continue;
      // The agent pauses after a delivery that fails.
      if (rollback) throw this.#refusal(status, adviceOn(status));
      if (!isSuccess(status)) take.reject(0, this.#refusal(status, "Mend the cause, and replay the event."));
      this.#pauseMs = backoff ? Math.min(this.#pauseMs + PAUSE.stepMs, PAUSE.maxMs) : 0;
      this.#resumesAt = performance.now() + this.#pauseMs;
      return;
    }
  }

  async close(): Promise<void> {
    this.#endpoint.close();
  }

  #refusal(status: number, advice: string): HowdahError {
    const answer = `${status} ${STATUS_CODES[status] ?? ""}`.trim();
    return new HowdahError("ERR_HTTP_STATUS", `${this.#endpoint.name} answered ${answer}. ${advice}`);
  }
}

function adviceOn(status: number): string {
  if (isSuccess(status)) return `Set rollback.${status} = false, or the event is posted again and again.`;
  if (status < 400) return "Set endpoint to the URL that it redirects to.";
  if (status >= 500) return "Check its log.";
  return `Check endpoint and its log. If the event is at fault, set rollback.${status} = false to set it aside.`;
}
