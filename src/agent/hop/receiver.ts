import { codeOf, type HowdahError } from "../../base/errors.ts";
import { DEFAULT_TIMEOUT_MS, KEEPS_ORDER } from "../../flume/client/calls.ts";
import { isTimeout } from "../../flume/client/host-router.ts";
import { mayHaveRun, StatusError } from "../../flume/errors.ts";
import { EventBatch } from "../../flume/events/batch.ts";
import { MAX_EVENT_BYTES } from "../../flume/events/event.ts";
import { catchUpSizeIn, encodeIdentities, isFromAgent } from "../../flume/identities.ts";
import type { CallChain, Metadata, RpcClientOptions } from "../../flume/index.ts";
import { firstThriftCallOf } from "../../flume/thrift/call-size.ts";
import { CATCH_UP } from "../common/catch-up.ts";
import { type Run, sliceOf, spanOf } from "../common/run-queue.ts";
import { countOf, SpanSet } from "../common/span-set.ts";
import type { CursorTake, Span, Withheld } from "../contracts/cursors.ts";
import type { Reason } from "../contracts/rejection.ts";
import type { Delivery, SinkContext } from "../contracts/sink.ts";
import { CallSize } from "./call-size.ts";
import { type Addressee, Doubts } from "./doubts.ts";
import { HopConnection } from "./link.ts";
import { MIN_OVERSIZED_BYTES, OversizedEvents, type Refuser, SuspectError, tooLarge } from "./oversized.ts";
import { recordSent } from "./sent-record.ts";
import { WatermarkSender } from "./watermarks.ts";

export interface HopOptions extends RpcClientOptions {
  readonly batchSize: number;
  readonly resetMs: number;
  readonly inDoubtTimeoutMs: number;
}

/** One take on its way over one link. */
export interface SendAttempt {
  readonly take: Delivery;
  readonly chain: CallChain | undefined;
  readonly signal: AbortSignal;
  /** Set once the channel has recorded where it goes. */
  isRecorded?: boolean;
  /** Set once a call may have been stored with no answer that says so. */
  isInDoubt?: boolean;
  /** Set once some of the take is withheld, and must go to no other receiver. */
  isWithheld?: boolean;
}

/** How a receiver that is up can turn a call down. */
const REFUSALS = ["ERR_FLUME_FAILED", "ERR_AVRO_REMOTE", "ERR_THRIFT_REMOTE", "ERR_CONNECTION_LOST"];

const runOf = ({ first, batch }: CursorTake): Run => ({ ...first, batch });

/** One of a sink's receivers: the calls that go to it, and what becomes of those that fail. */
export class Receiver implements Addressee, Refuser {
  readonly host: string;
  readonly context: SinkContext;
  readonly inDoubtTimeoutMs: number;
  readonly #batchSize: number;
  readonly #isThrift: boolean;
  readonly #link: HopConnection;
  /** For withheld events, whose failures must not take other batches with them. */
  readonly #sideLink: HopConnection;
  readonly #size: CallSize;
  readonly #doubts: Doubts;
  readonly #oversized: OversizedEvents;
  readonly #watermark: WatermarkSender;
  /** The metadata of its last reply, which tells howdah from Flume. */
  #lastReply: Metadata | undefined;
  /** The sequence number of the last large event that it refused on its own. */
  #lastRefused: number | undefined;

  constructor(host: string, options: HopOptions, context: SinkContext) {
    const { requestTimeoutMs = DEFAULT_TIMEOUT_MS, connectTimeoutMs = DEFAULT_TIMEOUT_MS } = options;
    this.host = host;
    this.context = context;
    this.#batchSize = options.batchSize;
    this.#isThrift = options.thrift !== undefined;
    this.inDoubtTimeoutMs = options.inDoubtTimeoutMs;
    const onConnection: HopOptions["onConnection"] = (change) => {
      if (change === "opened") this.#size.reconnected();
      options.onConnection?.(change);
    };
    this.#link = new HopConnection(host, { ...options, onConnection }, options.resetMs);
    this.#sideLink = new HopConnection(host, options, options.resetMs);
    this.#size = new CallSize(Math.min(requestTimeoutMs, connectTimeoutMs));
    this.#oversized = new OversizedEvents(this);
    this.#watermark = new WatermarkSender(context, (signal) => this.#heartbeat(signal));
    this.#doubts = Doubts.join(this);
  }

  get maxInFlight(): number {
    return this.#link.maxInFlight;
  }

  /** The most events in a call. Only an agent is sent more than `batch-size`, and only if it asks for that. */
  get callSize(): number {
    const asked = this.#link.isConnected ? catchUpSizeIn(this.#lastReply) : 0;
    return Math.max(this.#batchSize, Math.min(asked, CATCH_UP.events));
  }

  get hasAlternatives(): boolean {
    return this.#doubts.hasAlternatives;
  }

  async deliver(attempt: SendAttempt): Promise<void> {
    try {
      await this.#send(this.#link, attempt);
    } catch (error) {
      this.#afterFailure(attempt, error);
      throw error;
    }
  }

  /** Commits a take that some receiver has accepted. */
  commit(take: CursorTake): Promise<void> {
    return take.commit(recordSent([spanOf(runOf(take))]));
  }

  /** Resolves if it is ready for new batches. */
  async probe(signal: AbortSignal): Promise<void> {
    await this.#doubts.resolved(this.host, signal);
    await this.ping(signal);
  }

  ping(signal: AbortSignal): Promise<void> {
    return this.#link.ping(signal);
  }

  async resend(withheld: Withheld, signal: AbortSignal): Promise<void> {
    await this.settle(withheld, signal).catch((error: unknown) => {
      if (error instanceof SuspectError && this.#isRefusedAgain(error)) this.#oversized.add(error);
      throw error;
    });
  }

  async settle(withheld: Withheld, signal: AbortSignal, reason?: Reason): Promise<void> {
    const deliver = async (take: Delivery): Promise<void> => {
      if (reason) take.reject(0, reason);
      else await this.#send(this.#sideLink, { take, chain: undefined, signal });
      await this.commit(take);
    };
    for (let take = await withheld.take({ signal }); take; take = await withheld.take({ signal })) {
      await this.context.deliverWithheld(take, deliver, signal).finally(take.rollback);
    }
  }

  watchAlternatives(): () => boolean {
    const { count } = this.#doubts.accepted;
    return () => this.#doubts.hasOtherSinks || this.#doubts.accepted.count > count;
  }

  keepInDoubt(span: Span): boolean {
    const isKept = this.hasAlternatives && this.#mayDeduplicate;
    if (isKept) this.#doubts.add(this.host, span);
    return isKept;
  }

  async close(): Promise<void> {
    await Promise.all([this.#oversized.release(), this.#doubts.leave(this), this.#watermark.close()]);
    await Promise.all([this.#link.close(), this.#sideLink.close()]);
  }

  /** Flume and any Thrift source store all that they get, so they are no better a place for a repeat than others. */
  get #mayDeduplicate(): boolean {
    return !this.#isThrift && (this.#lastReply?.has(KEEPS_ORDER) ?? true);
  }

  #send(link: HopConnection, attempt: SendAttempt): Promise<void> {
    const run = runOf(attempt.take);
    return link.inTurn(async (turn, pass) => {
      const spans = this.#doubts.accepted.missingFrom(spanOf(run));
      if (spans.length > 0) await this.#prepare(link, spans, attempt);
      await turn;
      for (const { start, end } of spans) {
        for (let next = start; next < end; ) {
          const rest = sliceOf(run, { start: next, end: Math.min(end, next + this.callSize) });
          const most = this.#size.firstCallOf(rest.batch);
          const batch = this.#isThrift ? firstThriftCallOf(most) : most;
          const called = this.#call(link, { epoch: run.epoch, sequence: next, batch }, attempt);
          next += batch.length;
          if (next === spans.at(-1)?.end) pass();
          await called;
        }
      }
    });
  }

  async #prepare(link: HopConnection, spans: readonly Span[], attempt: SendAttempt): Promise<void> {
    const { signal } = attempt;
    const { host, hasAlternatives } = this;
    if (link === this.#link && this.#doubts.has(host)) await this.#doubts.resolved(host, signal);
    if (!link.isConnected && (hasAlternatives || link.hasFailed || link === this.#sideLink))
      await link.ping(signal);
    attempt.isRecorded = hasAlternatives && this.#mayDeduplicate;
    if (attempt.isRecorded) await this.context.channel.setCursors(recordSent(spans, host));
  }

  async #call(link: HopConnection, call: Run, attempt: SendAttempt): Promise<void> {
    const { epoch, sequence, batch } = call;
    const { take, chain, signal } = attempt;
    if (batch.bytes.length > MAX_EVENT_BYTES) {
      const problem = `the next hop takes ${MAX_EVENT_BYTES} at most. Send it to another kind of sink.`;
      return take.reject(sequence - take.first.sequence, tooLarge(batch.bytes.length, problem));
    }
    const lowest = this.context.channel.lowestUncommitted(epoch);
    const startedAt = performance.now();
    const wasConnected = link.isConnected;
    try {
      await link.send(batch, {
        signal,
        chain,
        metadata: this.#watermark.addTo(encodeIdentities({ epoch, sequence, lowest })),
        extraTimeMs: this.#size.extraTimeFor(batch),
        onReplyMetadata: this.#onReply,
      });
    } catch (error) {
      attempt.isInDoubt = mayHaveRun(error);
      if (isTimeout(error) && attempt.isInDoubt) this.#size.timedOut(batch);
      const isRefusal =
        REFUSALS.includes(codeOf(error) ?? "") &&
        (error instanceof StatusError || (wasConnected && attempt.isInDoubt));
      throw isRefusal ? this.#explainRefusal(call, error as HowdahError) : error;
    }
    this.#size.accepted(batch, performance.now() - startedAt);
    this.#doubts.accepted.add(spanOf(call));
    this.#doubts.accepted.add({ start: 0, end: lowest });
    this.#oversized.otherAccepted(batch);
  }

  readonly #onReply = (metadata: Metadata): void => {
    this.#lastReply = metadata;
    this.#watermark.onReply(metadata);
  };

  /** On the side link, so that one which times out takes no batch with it. */
  #heartbeat(signal: AbortSignal): Promise<void> {
    const onReplyMetadata = (metadata: Metadata): void => this.#watermark.onReply(metadata);
    return this.#sideLink.send(EventBatch.empty, {
      signal,
      metadata: this.#watermark.addTo(),
      onReplyMetadata,
    });
  }

  #explainRefusal(call: Run, error: HowdahError): unknown {
    const { batch } = call;
    // An agent's source takes a batch of any size, so its FAILED means that it is full.
    const isFull = error instanceof StatusError && isFromAgent(this.#lastReply);
    if (!isFull) this.#size.refused(batch);
    const isLarge = batch.bytes.length >= MIN_OVERSIZED_BYTES && this.#size.isLargerThanAnyAccepted(batch);
    if (!isFull && isLarge)
      return batch.length === 1 ? new SuspectError(spanOf(call), batch.bytes.length, error) : error;
    if (error instanceof StatusError) void this.#oversized.release();
    return error;
  }

  #isRefusedAgain({ span }: SuspectError): boolean {
    const isAgain = this.#lastRefused === span.start;
    this.#lastRefused = span.start;
    return isAgain;
  }

  #afterFailure(attempt: SendAttempt, error: unknown): void {
    const { channel, report } = this.context;
    const span = spanOf(runOf(attempt.take));
    attempt.chain?.break();
    if (this.hasAlternatives) {
      const rest = this.#doubts.accepted.missingFrom(span);
      const isKept = attempt.isInDoubt && this.keepInDoubt(span);
      if (attempt.isInDoubt && !isKept) report.count("PossibleDuplicateCount", countOf(rest));
      // What was accepted is kept too, from sinks of other kinds, until it is committed.
      const accepted = isKept ? [] : new SpanSet(rest).missingFrom(span);
      for (const part of accepted) this.#doubts.add(this.host, part);
      attempt.isWithheld = isKept || accepted.length > 0;
      // If this fails, a restart asks the receiver needlessly.
      if (!isKept && attempt.isRecorded) channel.setCursors(recordSent(rest)).catch(() => {});
    }
    if (error instanceof SuspectError && this.#isRefusedAgain(error) && this.#oversized.add(error))
      attempt.isWithheld = true;
  }
}
