/**
 * The receiving end of a hop between two agents, where a batch that is sent again is deduplicated.
 *
 * A sender whose call timed out cannot know whether its batch was stored, so it sends it again. Each batch names
 * its events by an epoch and sequence numbers, and each channel keeps a receipt: a cursor that lists the numbers it
 * has stored. The invariant is that a receipt is committed in the same put as its events, so that after any crash
 * it lists an event exactly if the channel got it.
 *
 * Remembering only the highest number would lose events, since a sender's batches can fail and come again out of
 * order. A look at the receipt on arrival is not enough either: the original may still be waiting for its sync. So
 * a retry waits for its original to end, and the receipt is checked again inside the commit.
 */
import { untilAborted } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import { PartlyStoredError } from "../../flume/errors.ts";
import { type ChainLink, SkippedError } from "../../flume/event-server.ts";
import type { EventBatch } from "../../flume/events/batch.ts";
import type { Identities } from "../../flume/identities.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { overlap } from "../common/span-set.ts";
import type { CursorUpdate, Span } from "../contracts/cursors.ts";
import type { Origin } from "../contracts/rejection.ts";
import type { SourceContext } from "../contracts/source.ts";
import { type ReceiptSpans, receiptName, recording, spansIn } from "./receipts.ts";

interface IncomingCall {
  readonly signal: AbortSignal;
  readonly link?: ChainLink | undefined;
  readonly peer?: Address | undefined;
  /** The name under which an agent gives its watermark. */
  readonly sender?: string | undefined;
}

/** A batch's sequence numbers, and the name of the receipt that records them. */
interface ReceiptSpan extends Span {
  readonly name: string;
}

interface Arrival extends ReceiptSpan {
  readonly stored: Promise<void>;
}

/** A sender's next batch is started beside the last only while all senders' batches under way are within these. */
const MAX_OVERLAPPED = { batches: 64, bytes: 8 * 1024 * 1024 };

export class HopIntake {
  readonly #context: Pick<SourceContext, "name" | "output" | "report">;
  readonly #underWay = new Set<Arrival>();
  readonly #load = { batches: 0, events: 0, bytes: 0 };

  constructor(context: Pick<SourceContext, "name" | "output" | "report">) {
    this.#context = context;
  }

  async put(batch: EventBatch, identities: Identities | undefined, call: IncomingCall): Promise<void> {
    const { output } = this.#context;
    const { signal, link } = call;
    if (!identities)
      return output.put(batch, { signal, origin: originOf(call), cursors: afterPredecessor(link) });
    const { epoch, sequence, lowest } = identities;
    const name = receiptName(this.#context.name, epoch);
    const entry = { name, start: sequence, end: sequence + batch.length };
    // Whether a retry is a duplicate is known only once the original is durable, or has failed.
    for (let original = this.#originalOf(entry); original; original = this.#originalOf(entry)) {
      await untilAborted(Promise.allSettled([original.stored]), signal);
    }
    this.#count(batch, 1);
    const stored = this.#store(batch, entry, lowest, call).finally(() => {
      this.#underWay.delete(arrival);
      this.#count(batch, -1);
    });
    const arrival: Arrival = { stored, ...entry };
    this.#underWay.add(arrival);
    await stored.catch((error: unknown) => {
      // After a plain refusal, the sender would take the batch to another receiver without a word.
      const isPartlyStored = output.cursors.some((cursors) => spansIn(cursors.get(name)).hasAnyOf(entry));
      throw isPartlyStored && !signal.aborted ? new PartlyStoredError(error) : error;
    });
  }

  /** Finds a batch that is still being stored and has some of the same events. */
  #originalOf(entry: ReceiptSpan): Arrival | undefined {
    for (const arrival of this.#underWay)
      if (arrival.name === entry.name && overlap(arrival, entry)) return arrival;
    return undefined;
  }

  #count({ length, bytes }: EventBatch, sign: 1 | -1): void {
    this.#load.batches += sign;
    this.#load.events += sign * length;
    this.#load.bytes += sign * bytes.length;
  }

  /**
   * Batches that wait together share a sync. With no room, they would only use up their keep-alive together, and
   * with several channels, one that fails would leave all of them partly stored.
   */
  #mayOverlap(next: EventBatch): boolean {
    const { output } = this.#context;
    const { batches, events, bytes } = this.#load;
    const isWithinLimits = batches < MAX_OVERLAPPED.batches && bytes < MAX_OVERLAPPED.bytes;
    const hasOneFileChannel = output.groupsCommits && output.cursors.length === 1;
    return isWithinLimits && hasOneFileChannel && events + next.length <= output.room;
  }

  async #store(batch: EventBatch, entry: ReceiptSpan, lowest: number, call: IncomingCall): Promise<void> {
    const { signal, link, sender } = call;
    const { output, report } = this.#context;
    const { name, start } = entry;
    const held = output.cursors.map((cursors) => spansIn(cursors.get(name)));
    for (const piece of piecesOf(entry, held, output.maxBatchSize)) {
      const events = batch.slice(piece.start - start, piece.end - start);
      const alreadyHeld = held.map((set) => set.hasAllOf(piece));
      if (alreadyHeld.every(Boolean)) report.count("DuplicateEventCount", events.length);
      const cursors = recording(name, [{ start: 0, end: lowest }, piece], (stored, current) => {
        requirePredecessor(link, (other) => (other === name ? stored : spansIn(current.get(other))));
        // After a reload, the original may be a put that the source's former self left under way.
        if (stored.hasAnyOf(piece))
          throw new HowdahError("ERR_OUT_OF_TURN", "The batch was stored meanwhile, by an earlier call.");
      });
      const put = output.put(events, { signal, origin: originOf(call), sender, alreadyHeld, cursors });
      // The sender's next batch may start now, but only if every channel will check this one's place in the order.
      const isNew = events === batch && !alreadyHeld.includes(true);
      if (link && isNew && this.#mayOverlap(batch)) link.handOver(entry);
      await put;
    }
  }
}

function originOf({ peer }: IncomingCall): Origin | undefined {
  return peer && { sender: formatAddress(peer) };
}

/** Refuses a put at its turn in a channel, unless that channel has taken the batch that handed over to it. */
function requirePredecessor(link: ChainLink | undefined, receiptOf: (name: string) => ReceiptSpans): void {
  const entry = link?.predecessor as ReceiptSpan | undefined;
  if (entry && !receiptOf(entry.name).hasAllOf(entry)) throw new SkippedError();
}

function afterPredecessor(link: ChainLink | undefined): CursorUpdate | undefined {
  if (!link?.predecessor) return undefined;
  return (current) => {
    requirePredecessor(link, (name) => spansIn(current.get(name)));
    return [];
  };
}

/** Cuts a span into pieces of up to `maxEvents`, so that each of the sets has all of a piece, or none of it. */
function piecesOf(span: Span, sets: readonly ReceiptSpans[], maxEvents: number): Span[] {
  const edges = [span, ...sets.flatMap((set) => set.missingFrom(span))].flatMap(({ start, end }) => [
    start,
    end,
  ]);
  for (let cut = span.start + maxEvents; cut < span.end; cut += maxEvents) edges.push(cut);
  const cuts = [...new Set(edges)].sort((a, b) => a - b);
  return cuts.slice(1).map((end, index) => ({ start: cuts[index] as number, end }));
}
