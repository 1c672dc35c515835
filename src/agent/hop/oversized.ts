/**
 * Finds the events that a receiver will never take. Flume refuses one that is too large for its memory just as it
 * refuses any event while its channel is full, and an outage must not empty a channel into the dead letters.
 *
 * So a large event that is refused on its own is withheld, and the events behind it go ahead. If those are refused
 * too, the receiver is full, and it gets its place back. That a few are taken proves nothing, as they may fit in
 * the last of the room. A refusal counts only once the receiver has taken more bytes than it had no room for,
 * which shows that it is draining. After three such refusals, the event is set aside.
 */

import { Condition } from "../../base/condition.ts";
import { sleep } from "../../base/deadline.ts";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { mayHaveRun, StatusError } from "../../flume/errors.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import type { Span, Withheld } from "../contracts/cursors.ts";
import type { Reason } from "../contracts/rejection.ts";
import type { SinkContext } from "../contracts/sink.ts";

/** No receiver that is of any use has a limit below this. */
export const MIN_OVERSIZED_BYTES = 8 * 1024;
/** So many in a row are not bad events, but a receiver with too little memory. */
const MAX_SUSPECTS = 100;
const REFUSALS = 3;
const PAUSE_MS = 250;
const IDLE_RETRY_MS = 5000;
/** A quiet flow may never bring enough bytes. After this long, any later event that was taken is evidence. */
const PATIENCE_MS = 3_600_000;

export function tooLarge(bytes: number, problem: string): Reason {
  return new HowdahError("ERR_TOO_LARGE", `The event has ${bytes} bytes, and ${problem}`);
}

/** An event's lone call failed in a way that its size could explain. */
export class SuspectError extends HowdahError {
  readonly span: Span;
  readonly bytes: number;
  readonly mayHaveRun: boolean;

  constructor(span: Span, bytes: number, cause: HowdahError) {
    super(cause.code, `${cause.message} The call's one event, of ${bytes} bytes, may be too large for it.`, {
      cause,
    });
    this.name = "SuspectError";
    this.span = span;
    this.bytes = bytes;
    this.mayHaveRun = !(cause instanceof StatusError);
  }
}

/** The receiver that refused the events. */
export interface Refuser {
  readonly context: SinkContext;
  /** Gives a way to ask later whether the channel's events have gone elsewhere since. */
  watchAlternatives(): () => boolean;
  /** Delivers withheld events, or with a reason, sets them aside. */
  settle(withheld: Withheld, signal: AbortSignal, reason?: Reason): Promise<void>;
  /** Keeps events that it may have stored from going elsewhere. */
  keepInDoubt(span: Span): boolean;
}

interface Suspect {
  readonly span: Span;
  readonly withheld: Withheld;
  readonly bytes: number;
  readonly withheldAt: number;
  /** What the receiver had accepted when the event was withheld. */
  readonly acceptedBefore: number;
  /** A refusal counts once the receiver has accepted this much. */
  countsFrom: number;
  refusals: number;
  isInDoubt: boolean;
}

export class OversizedEvents {
  readonly #receiver: Refuser;
  readonly #suspects = new Set<Suspect>();
  readonly #changed = new Condition();
  #trials: { ended: AbortController; done: Promise<void> } | undefined;
  /** What the receiver has accepted while there were suspects: bodies alone, as Flume counts them. */
  #acceptedBytes = 0;

  constructor(receiver: Refuser) {
    this.#receiver = receiver;
  }

  /** Says whether it took the event on. */
  add({ span, bytes, mayHaveRun: isInDoubt }: SuspectError): boolean {
    if (this.#suspects.size >= MAX_SUSPECTS) return false;
    this.#suspects.add({
      span,
      withheld: this.#receiver.context.channel.withhold(span),
      bytes,
      withheldAt: performance.now(),
      acceptedBefore: this.#acceptedBytes,
      countsFrom: this.#acceptedBytes + bytes,
      refusals: 0,
      isInDoubt,
    });
    if (this.#trials) return true;
    const ended = new AbortController();
    this.#trials = { ended, done: this.#keepTrying(ended.signal).catch(() => {}) };
    return true;
  }

  otherAccepted(batch: EventBatch): void {
    if (this.#suspects.size === 0) return;
    this.#acceptedBytes += batch.bodyBytes;
    this.#changed.notify();
  }

  /** Gives the suspects back to the channel. */
  async release(): Promise<void> {
    const trials = this.#trials;
    this.#trials = undefined;
    trials?.ended.abort();
    for (const { span, withheld, isInDoubt } of this.#suspects) {
      if (isInDoubt) this.#receiver.keepInDoubt(span);
      withheld.release();
    }
    this.#suspects.clear();
    await trials?.done;
  }

  async #keepTrying(signal: AbortSignal): Promise<void> {
    let hasEvidence = true;
    while (this.#suspects.size > 0) {
      const acceptedBytes = this.#acceptedBytes;
      await sleep(PAUSE_MS, { signal });
      const goElsewhere = this.#receiver.watchAlternatives();
      hasEvidence ||= await this.#changed.until(
        () => [...this.#suspects].some((suspect) => this.#wouldRefusalCount(suspect)),
        { signal, timeoutMs: IDLE_RETRY_MS },
      );
      // A standby may never get other events to compare with.
      if (!hasEvidence && this.#acceptedBytes === acceptedBytes && goElsewhere()) return void this.release();
      hasEvidence = false;
      for (const suspect of [...this.#suspects])
        hasEvidence = (await this.#try(suspect, signal)) || hasEvidence;
    }
    this.#trials = undefined;
  }

  #wouldRefusalCount({ withheld, withheldAt, acceptedBefore, countsFrom }: Suspect): boolean {
    // A memory channel that is stopping would lose the event.
    const cannotWait = withheld.isUrgent || performance.now() - withheldAt >= PATIENCE_MS;
    return cannotWait ? this.#acceptedBytes > acceptedBefore : this.#acceptedBytes >= countsFrom;
  }

  /** Says whether the attempt showed anything about the event. */
  async #try(suspect: Suspect, signal: AbortSignal): Promise<boolean> {
    const { withheld } = suspect;
    const counts = this.#wouldRefusalCount(suspect);
    try {
      await this.#receiver.settle(withheld, signal);
    } catch (error) {
      signal.throwIfAborted();
      suspect.isInDoubt ||= mayHaveRun(error);
      if (!(error instanceof SuspectError)) {
        suspect.refusals = 0;
        suspect.countsFrom = this.#acceptedBytes + suspect.bytes;
        return false;
      }
      // A full channel answers. A receiver that hangs up on this event, just after a ping, needs no other proof.
      if (!counts && !error.mayHaveRun) return false;
      suspect.countsFrom = this.#acceptedBytes + suspect.bytes;
      if (++suspect.refusals < REFUSALS) return error.mayHaveRun;
      const problem = `its receiver keeps refusing it. Give the receiver more memory, or a larger byteCapacity. ${messageOf(error.cause)}`;
      const isAside = await this.#receiver.settle(withheld, signal, tooLarge(error.bytes, problem)).then(
        () => true,
        () => false,
      );
      if (!isAside) return false;
    }
    signal.throwIfAborted();
    this.#suspects.delete(suspect);
    withheld.release();
    return true;
  }
}
