/**
 * Carries a channel's watermark over a hop, since only the sending agent knows whether it is behind. Each call names
 * its sender. A receiver that keeps a watermark says so in its replies, and only then does the sender keep one too.
 * It gives that with each call, and in a call with no events while it has nothing to send.
 */
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { sleep } from "../../base/deadline.ts";
import type { BatchContext } from "../../flume/event-server.ts";
import type { Metadata } from "../../flume/index.ts";
import { sentence } from "../contracts/reporter.ts";
import type { SinkContext } from "../contracts/sink.ts";
import type { SourceContext } from "../contracts/source.ts";

/** In a call: the sender's name, and its watermark if it has one yet. In a reply: the receiver's idle timeout. */
const KEY = "howdah.watermark.1";
const MIN_IDLE_MS = 1000;
const READ_MS = 1000;
const HEARTBEAT_MS = 5000;
const VALUE = /^([\w.-]{1,80})(?: (\d{1,16}))?$/;

/** Passes a call's watermark on to the source's channels, and gives its sender's name if it has one. */
export function noteWatermark(call: BatchContext, { name, output }: SourceContext): string | undefined {
  const value = call.metadata.get(KEY);
  if (!value) return undefined;
  const [, sender, time] = VALUE.exec(value.toString("latin1", 0, 100)) ?? [];
  const { watermarks } = output;
  if (sender === undefined || watermarks.length === 0) return sender;
  for (const each of watermarks) each.promised(name, sender, time ? Number(time) : -Infinity);
  call.replyMetadata.set(KEY, Buffer.from(String(Math.max(...watermarks.map(({ idleMs }) => idleMs)))));
  return sender;
}

/** Keeps one receiver up to date. */
export class WatermarkSender {
  readonly #context: SinkContext;
  readonly #heartbeat: (signal: AbortSignal) => Promise<void>;
  readonly #name = `${hostname()
    .replace(/[^\w.-]/g, "")
    .slice(0, 60)}.${randomBytes(6).toString("hex")}`;
  #value = Buffer.from(this.#name);
  #calledAt = 0;
  #isBeating = false;
  #idleMs: number | undefined;
  #stopping = new AbortController();
  #following: Promise<void> = Promise.resolve();
  #isClosed = false;

  /** `heartbeat` makes a call with no events. */
  constructor(context: SinkContext, heartbeat: (signal: AbortSignal) => Promise<void>) {
    this.#context = context;
    this.#heartbeat = heartbeat;
  }

  /** The metadata for a call that is about to be made. */
  addTo(metadata: Metadata = new Map()): Metadata {
    this.#calledAt = performance.now();
    return new Map(metadata).set(KEY, this.#value);
  }

  onReply(metadata: Metadata): void {
    const asked = metadata.get(KEY);
    const idleMs = asked && Math.max(Number(Buffer.from(asked).toString()) || 0, MIN_IDLE_MS);
    if (idleMs === this.#idleMs || this.#isClosed) return;
    this.#idleMs = idleMs;
    this.#stopping.abort();
    this.#stopping = new AbortController();
    const { signal } = this.#stopping;
    if (idleMs) this.#following = this.#following.then(() => this.#follow(idleMs, signal));
  }

  close(): Promise<void> {
    this.#isClosed = true;
    this.#stopping.abort();
    return this.#following;
  }

  async #follow(idleMs: number, signal: AbortSignal): Promise<void> {
    const watermark = await this.#context.followWatermark(idleMs).catch((error: unknown) => {
      this.#context.report.warn(`Cannot tell its receiver whether it is behind. ${sentence(error)}`);
    });
    // With none, the receiver goes by the times of the events alone.
    if (!watermark) return this.#set(Number.MAX_SAFE_INTEGER);
    while (!signal.aborted) {
      this.#set(watermark.read().time);
      if (performance.now() - this.#calledAt >= Math.min(idleMs / 4, HEARTBEAT_MS)) void this.#beat(signal);
      await sleep(Math.min(idleMs / 8, READ_MS), { signal }).catch(() => {});
    }
    this.#set(-Infinity);
    await watermark.release();
  }

  #set(time: number): void {
    this.#value = Buffer.from(time > 0 ? `${this.#name} ${Math.floor(time)}` : this.#name);
  }

  /** A receiver that is away is reported by the next batch. */
  async #beat(signal: AbortSignal): Promise<void> {
    if (this.#isBeating) return;
    this.#isBeating = true;
    await this.#heartbeat(signal).catch(() => {});
    this.#isBeating = false;
  }
}
