import type { IncomingMessage, ServerResponse } from "node:http";
import { finished } from "node:stream/promises";
import type { EventBatch } from "../../../flume/event-batch.ts";
import { codeOf, HowdahError, messageOf } from "../../../rpc/errors.ts";
import { FrameBudget } from "../../../rpc/frame-budget.ts";
import type { SourceContext } from "../../component.ts";
import type { OutputOptions } from "../../source-output.ts";
import { peerOf } from "../streams/connections.ts";
import { Lease, MAX_BODY_BYTES, readBody } from "./body.ts";
import type { Handler } from "./handlers.ts";

const MAX_HELD_BYTES = 2 * MAX_BODY_BYTES;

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

/** Answers requests, with 200 only once their events are in the channels. */
export class Receiver {
  readonly #handler: Handler;
  readonly #context: SourceContext;
  /** The answers to requests whose events may be stored. */
  readonly #owed = new Set<Promise<unknown>>();
  readonly #budget = new FrameBudget(MAX_HELD_BYTES);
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
      lease.hold(0);
    }
  }

  /** Stores no more, and resolves once each sender knows what became of its events. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    await Promise.all(this.#owed);
  }

  async #eventsOf(request: IncomingMessage, lease: Lease): Promise<EventBatch> {
    if (request.method !== "POST" && request.method !== "GET")
      throw new HowdahError("ERR_METHOD", "Use POST.");
    return this.#handler(request, await readBody(request, lease), this.#context.output.maxBatchSize);
  }

  async #store(
    batch: EventBatch,
    response: ServerResponse,
    { signal, origin }: OutputOptions,
  ): Promise<void> {
    const { output, report } = this.#context;
    if (this.#isStopping) throw new HowdahError("ERR_CLOSED", "The agent is stopping.");
    const settle = (): boolean => this.#owed.delete(answered);
    const answered: Promise<unknown> = finished(response).then(settle, settle);
    this.#owed.add(answered);
    report.count("AppendBatchReceivedCount");
    await output.put(batch, { signal, origin });
    report.count("AppendBatchAcceptedCount");
    report.working("Accepting events again.");
  }
}
