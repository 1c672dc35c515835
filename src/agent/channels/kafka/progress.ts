import { overlap, SpanSet } from "../../common/span-set.ts";
import type { Span } from "../../contracts/cursors.ts";
import type { PartitionCheckpoint } from "./checkpoints.ts";
import type { FetchedEvents } from "./records.ts";

/** Events that were offered together: their sequence numbers, and where they lie in their partition. */
interface Offer extends Span {
  readonly events: Pick<FetchedEvents, "from" | "end" | "offsets" | "time">;
  readonly delivered: SpanSet;
  uncommitted: number;
}

/** Numbers the fetched events of all partitions in one sequence, and turns commits of those numbers back into offsets. */
export class ShareProgress {
  /** By partition, every offset that needs no delivery, from 0. */
  readonly #delivered = new Map<number, SpanSet>();
  readonly #offers = new Set<Offer>();
  #nextSequence = 0;
  #size = 0;

  get nextSequence(): number {
    return this.#nextSequence;
  }

  /** How many events are offered and not committed. */
  get size(): number {
    return this.#size;
  }

  /** About when the oldest of those was produced. */
  get oldestTime(): number | undefined {
    const [oldest] = this.#offers;
    return oldest && oldest.events.time > 0 ? oldest.events.time : undefined;
  }

  /** How many delivered spans lie past the partitions' offsets. */
  get spansAhead(): number {
    return [...this.#delivered.keys()].reduce(
      (sum, partition) => sum + this.of(partition).delivered.length,
      0,
    );
  }

  /** Forgets what it knew of the partition. The commits of its earlier events no longer count. */
  start({
    partition,
    offset,
    delivered,
  }: Pick<PartitionCheckpoint, "partition" | "offset" | "delivered">): void {
    this.#delivered.set(partition, new SpanSet([{ start: 0, end: offset }, ...delivered]));
  }

  /** The first offset that is not delivered, and the spans after it that are. */
  of(partition: number): Pick<PartitionCheckpoint, "offset" | "delivered"> {
    const { firstMissing: offset, spans } = this.#delivered.get(partition) as SpanSet;
    return { offset, delivered: spans.filter(({ start }) => start > offset) };
  }

  /** Notes offsets that need no delivery, though events before them still do. */
  skip(partition: number, spans: readonly Span[]): void {
    for (const span of spans) this.#delivered.get(partition)?.add(span);
  }

  /** Gives the first event's sequence number. Offsets with no events at all count as delivered at once. */
  offer(partition: number, { from, end, offsets, time }: Offer["events"]): number {
    const delivered = this.#delivered.get(partition) as SpanSet;
    const [start, count] = [this.#nextSequence, offsets.length];
    if (count === 0) delivered.add({ start: from, end });
    else
      this.#offers.add({
        start,
        end: start + count,
        events: { from, end, offsets, time },
        delivered,
        uncommitted: count,
      });
    this.#nextSequence += count;
    this.#size += count;
    return start;
  }

  /** An event's commit also covers the offsets up to the next event: markers, dead letters and compacted records. */
  commit(sequences: Span): void {
    for (const offer of this.#offers) {
      if (offer.start >= sequences.end) break;
      const part = overlap(offer, sequences);
      if (!part) continue;
      const { from, end, offsets } = offer.events;
      const offsetOf = (sequence: number): number =>
        sequence === offer.start ? from : (offsets[sequence - offer.start] ?? end);
      offer.delivered.add({ start: offsetOf(part.start), end: offsetOf(part.end) });
      offer.uncommitted -= part.end - part.start;
      this.#size -= part.end - part.start;
      if (offer.uncommitted === 0) this.#offers.delete(offer);
    }
  }
}
