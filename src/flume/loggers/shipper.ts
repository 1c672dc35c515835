/**
 * Sends an application's log lines to an agent. A logger cannot wait and must not fail, so the lines wait here, in a
 * bounded buffer, for as long as the agent is away. Each has an identity, so a howdah agent drops the repeats of a retry.
 */
import { randomBytes } from "node:crypto";
import { writeSync } from "node:fs";
import { Condition } from "../../base/condition.ts";
import { sleep } from "../../base/deadline.ts";
import { messageOf } from "../../base/errors.ts";
import { Fifo } from "../../base/fifo.ts";
import { limitsOf } from "../../net/options.ts";
import { backoffMs } from "../../net/retry.ts";
import type { RpcClientOptions } from "../client/options.ts";
import { createRpcClient, type RpcClient } from "../client/rpc-client.ts";
import { BatchBuilder, EventBatch } from "../events/batch.ts";
import { encodeHeaders, isWithinEventLimit } from "../events/event.ts";
import { catchUpSizeIn, encodeIdentities } from "../identities.ts";

/** They are passed to a worker thread, and so hold no function. */
export interface LogTransportOptions
  extends Omit<RpcClientOptions, "onFailover" | "onConnection" | "hostSelector"> {
  hostSelector?: "round_robin" | "random" | undefined;
  /** Set on every event, beside `timestamp`. */
  headers?: Readonly<Record<string, string>> | undefined;
  /** How much may wait for the agent. Further lines are dropped and counted. Default: 64 MiB. */
  maxBufferBytes?: number | undefined;
  /** How long a flush, or the end of the process, waits for the last lines. Default: 8,000. */
  exitTimeoutMs?: number | undefined;
}

/** pino waits ten seconds for a transport to end. */
export const DEFAULT_LIMITS = { maxBufferBytes: 64 * 1024 * 1024, exitTimeoutMs: 8000 };

const RETRY_BACKOFF = { baseMs: 50, maxMs: 1000 };
const MAX_CALL_BYTES = 1024 * 1024;
/** Lines that come one by one are joined up to this size, as each batch has a cost of its own in memory. */
const JOINED_BYTES = 64 * 1024;

export class LogShipper {
  readonly #client: RpcClient;
  readonly #limits: typeof DEFAULT_LIMITS;
  readonly #hasMetadata: boolean;
  readonly #headers: Map<string, string>;
  readonly #onDropped: (total: number) => void;
  readonly #epoch = randomBytes(16).toString("hex");
  readonly #filling = new BatchBuilder();
  readonly #waiting = new Fifo<EventBatch>();
  readonly #progress = new Condition();
  readonly #givenUp = new AbortController();
  #latest: { readonly time: number; readonly headers: Buffer } | undefined;
  #sending: Promise<void> | undefined;
  #failure: unknown;
  #callSize: number;
  #bytes = 0;
  #sequence = 0;
  #unsent = 0;
  #dropped = { total: 0, announced: 0, logged: 0, summed: 0 };

  constructor(options: LogTransportOptions, onDropped: (total: number) => void) {
    this.#client = createRpcClient({ ...options, hosts: [options.hosts ?? []].flat() });
    this.#limits = limitsOf(options, DEFAULT_LIMITS);
    this.#hasMetadata = options.thrift === undefined;
    encodeHeaders(options.headers);
    this.#headers = new Map(Object.entries(options.headers ?? {}));
    this.#onDropped = onDropped;
    this.#callSize = this.#client.batchSize;
  }

  add(line: string, time: number): void {
    const [headers, body] = [this.#headersAt(time), Buffer.from(line)];
    const isFull = this.#bytes + headers.length + body.length > this.#limits.maxBufferBytes;
    if (isFull || !isWithinEventLimit(headers, body.length)) this.drop(1);
    else this.#append(headers, body);
  }

  drop(count: number): void {
    const dropped = this.#dropped;
    if (dropped.total === dropped.logged) this.#warn("Log lines are being dropped, as the buffer is full.");
    if (dropped.total === dropped.announced) setImmediate(() => this.#announceDropped());
    dropped.total += count;
  }

  /** Resolves once the agent has every line so far, or the time is up. Later lines do not prolong it. */
  async flush(): Promise<void> {
    const end = this.#sequence + this.#unsent;
    await this.#progress.until(() => this.#sequence >= end, { timeoutMs: this.#limits.exitTimeoutMs });
  }

  /** Sends the lines that wait. Once the time is up it drops them, and all later ones. */
  async drain(): Promise<void> {
    const timer = setTimeout(() => this.#givenUp.abort(), this.#limits.exitTimeoutMs);
    await this.#sending;
    clearTimeout(timer);
    const dropped = this.#dropped;
    dropped.total += this.#unsent;
    this.#unsent = 0;
    this.#announceDropped();
    if (dropped.total > dropped.summed) this.#warn(`${dropped.total} log lines were dropped.`);
    dropped.summed = dropped.total;
  }

  async close(): Promise<void> {
    await this.drain();
    await this.#client.close({ timeoutMs: 0 });
  }

  #headersAt(time: number): Buffer {
    if (this.#latest?.time !== time)
      this.#latest = { time, headers: encodeHeaders(this.#headers.set("timestamp", String(time))) };
    return this.#latest.headers;
  }

  #append(headers: Buffer, body: Buffer): void {
    const before = this.#filling.byteLength;
    this.#filling.append(headers, body);
    this.#bytes += this.#filling.byteLength - before;
    this.#unsent++;
    if (this.#filling.byteLength >= JOINED_BYTES) this.#waiting.push(this.#filling.build());
    this.#sending ??= Promise.resolve().then(() => this.#sendAll());
  }

  /** One call at a time keeps the order. The lines that come meanwhile make the next batch. */
  async #sendAll(): Promise<void> {
    const { signal } = this.#givenUp;
    let batch = EventBatch.empty;
    for (let failures = 0; this.#unsent > 0 && !signal.aborted; ) {
      batch = this.#toppedUp(batch);
      const call = batch.slice(0, this.#callSize);
      try {
        await this.#send(call, signal);
        batch = batch.slice(call.length);
        failures = 0;
      } catch (error) {
        if (!signal.aborted) this.#failure = error;
        this.#callSize = this.#client.batchSize;
        await sleep(backoffMs(RETRY_BACKOFF, failures++), { signal }).catch(() => {});
      }
    }
    this.#sending = undefined;
  }

  #toppedUp(batch: EventBatch): EventBatch {
    const parts = batch.length > 0 ? [batch] : [];
    for (
      let [events, bytes] = [batch.length, batch.bytes.length];
      events < this.#callSize && bytes < MAX_CALL_BYTES;
    ) {
      const next = this.#waiting.shift() ?? this.#filling.build();
      if (next.length === 0) break;
      parts.push(next);
      events += next.length;
      bytes += next.bytes.length;
    }
    return EventBatch.concat(parts);
  }

  async #send(call: EventBatch, signal: AbortSignal): Promise<void> {
    const identities = { epoch: this.#epoch, sequence: this.#sequence, lowest: this.#sequence };
    await this.#client.appendBatch(call, {
      signal,
      metadata: this.#hasMetadata ? encodeIdentities(identities) : undefined,
      onReplyMetadata: (reply) => {
        this.#callSize = Math.max(this.#client.batchSize, catchUpSizeIn(reply));
      },
    });
    this.#failure = undefined;
    this.#sequence += call.length;
    this.#unsent -= call.length;
    this.#bytes -= call.bytes.length;
    this.#progress.notify();
    if (this.#unsent === 0) this.#logDropped();
  }

  /** Whoever reads the log learns of its gap. */
  #logDropped(): void {
    const dropped = this.#dropped.total - this.#dropped.logged;
    if (dropped === 0) return;
    this.#dropped.logged = this.#dropped.total;
    const [time, msg] = [Date.now(), `howdah dropped ${dropped} log lines before this one.`];
    this.#append(this.#headersAt(time), Buffer.from(JSON.stringify({ time, msg, dropped })));
  }

  #announceDropped(): void {
    const dropped = this.#dropped;
    if (dropped.total > dropped.announced) this.#onDropped(dropped.total);
    dropped.announced = dropped.total;
  }

  /** A worker's `console` needs the main thread, which may be waiting for this one to end. */
  #warn(message: string): void {
    const cause = this.#failure === undefined ? "" : ` ${messageOf(this.#failure)}`;
    try {
      writeSync(2, `howdah: ${message}${cause}\n`);
    } catch {
      // An application with no standard error still gets the count.
    }
  }
}
