import type { IncomingMessage, ServerResponse } from "node:http";
import { finished } from "node:stream/promises";
import { codeOf, HowdahError, messageOf } from "../../../base/errors.ts";
import { FrameBudget } from "../../../base/frame-budget.ts";
import type { EventBatch } from "../../../flume/events/batch.ts";
import type { OutputOptions, SourceContext } from "../../contracts/source.ts";
import { peerOf } from "../streams/connections.ts";
import { Lease, MAX_BODY_BYTES, readBody } from "./body.ts";
import type { Handler } from "./handlers.ts";

const MAX_HELD_BYTES = 2 * MAX_BODY_BYTES;
/** Once some of a request is stored, a refusal makes its sender repeat that. So the rest waits longer for room. */
const REST_TIMEOUT_MS = 60_000;

const STATUSES: Record<string, number> = {
  ERR_BAD_REQUEST: 400,
  ERR_INVALID_EVENT: 400,
  ERR_METHOD: 405,
  ERR_TOO_LARGE: 413,
  ERR_BATCH_TOO_LARGE: 413,
  ERR_UNSUPPORTED: 415,
  ERR_BUSY: 503,
  ERR_CHANNEL_FULL: 503,
  ERR_ASIDE_FULL: 503,
  ERR_ASIDE_WRITE: 503,
  ERR_MODULE_STALLED: 503,
  ERR_CLOSED: 503,
};

const stopping = (): HowdahError => new HowdahError("ERR_CLOSED", "The agent is stopping.");

/** Answers requests, with 200 only once their events are in the channels. */
export class HttpReceiver {
  readonly #handler: Handler;
  readonly #context: SourceContext;
  /** The answers to requests whose events may be stored. */
  readonly #owed = new Set<Promise<unknown>>();
  readonly #budget = new FrameBudget(MAX_HELD_BYTES);
  readonly #storing = new Set<Lease>();
  #isStopping = false;

  constructor(handler: Handler, context: SourceContext) {
    this.#handler = handler;
    this.#context = context;
  }

  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { report } = this.#context;
    const origin = { sender: peerOf(request.socket) };
    const lease = new Lease(this.#budget);
    try {
      const batch = await this.#eventsOf(request, lease).catch((error: unknown) => {
        report.count("EventReadFail");
        throw error;
      });
      this.#storing.add(lease);
      await this.#store(batch, response, { signal: lease.signal, origin });
      response.end();
    } catch (error) {
      const status = STATUSES[codeOf(error) ?? ""] ?? 500;
      if (request.complete && status >= 413) report.refused(error, "The sender's events were not accepted.");
      response.writeHead(status, {
        "content-type": "text/plain; charset=utf-8",
        "x-content-type-options": "nosniff",
        ...(status === 405 && { allow: "GET, POST" }),
      });
      response.end(`${messageOf(error)}\n`);
      request.resume();
    } finally {
      this.#storing.delete(lease);
      lease.hold(0);
    }
  }

  /** Stores no more, and resolves once each sender knows what became of its events. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    await Promise.all(this.#owed);
  }

  /** Waits for room no longer. */
  close(): void {
    for (const lease of this.#storing) lease.evict(stopping());
  }

  async #eventsOf(request: IncomingMessage, lease: Lease): Promise<EventBatch> {
    if (request.method !== "POST" && request.method !== "GET")
      throw new HowdahError("ERR_METHOD", "Use POST.");
    return this.#handler(request, await readBody(request, lease), this.#context.output.maxBatchSize);
  }

  async #store(batch: EventBatch, response: ServerResponse, options: OutputOptions): Promise<void> {
    const { report } = this.#context;
    if (this.#isStopping) throw stopping();
    report.count("AppendBatchReceivedCount");
    const stored = this.#put(batch, options);
    const answered: Promise<unknown> = Promise.allSettled([stored, finished(response)]).then(() =>
      this.#owed.delete(answered),
    );
    this.#owed.add(answered);
    await stored;
    report.count("AppendBatchAcceptedCount");
    report.working("Accepting events again.");
  }

  /** Lines may be more than a transaction takes, or than a channel holds. */
  async #put(batch: EventBatch, options: OutputOptions): Promise<void> {
    const { output } = this.#context;
    const size = output.maxBatchSize;
    await output.put(batch.length > size ? batch.slice(0, size) : batch, options);
    for (let at = size; at < batch.length; at += size)
      await output.put(batch.slice(at, at + size), { ...options, timeoutMs: REST_TIMEOUT_MS });
  }
}
