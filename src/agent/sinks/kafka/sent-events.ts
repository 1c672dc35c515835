/**
 * Which of a channel's events are in Kafka, of those that the channel may offer again. It is also the checkpoint of each
 * transaction, so it must fit in 4,096 characters. Forgetting a batch could repeat it, and never drops an event.
 *
 *     howdah.1 EPOCH:FIRST:COUNT:HOLES …
 *
 * The holes are a hexadecimal mask of the events that were rejected. They are set aside only with the channel's commit,
 * so after a crash before it they must be rejected again, and not skipped.
 */
import { HowdahError } from "../../../base/errors.ts";
import type { EventId } from "../../contracts/cursors.ts";

const HEAD = "howdah.1";
const MAX_LENGTH = 4096;
const MAX_BATCHES = 8;

/** The largest batch whose holes always fit. */
export const MAX_CHECKPOINT_EVENTS = 10_000;

interface SentBatch extends EventId {
  readonly count: number;
  readonly holes: bigint;
}

export class SentEvents {
  static readonly none: SentEvents = new SentEvents([]);
  /** The newest first. */
  readonly #batches: readonly SentBatch[];

  private constructor(batches: readonly SentBatch[]) {
    this.#batches = batches;
  }

  static parse(checkpoint: string): SentEvents {
    const [head, ...batches] = checkpoint.split(" ");
    const matches = batches.map((text) => /^(\w+):(\d{1,15}):(\d{1,9}):([\da-f]+)$/.exec(text));
    if (head !== HEAD || matches.includes(null))
      throw new HowdahError(
        "ERR_MALFORMED",
        "The checkpoint in Kafka is not one that this release writes. Upgrade howdah, or use another transactional.id.",
      );
    return new SentEvents(
      (matches as RegExpExecArray[]).map(([, epoch = "", sequence, count, holes]) => ({
        epoch,
        sequence: Number(sequence),
        count: Number(count),
        holes: BigInt(`0x${holes}`),
      })),
    );
  }

  /** Says for each index in a batch that starts at `first` whether its event is in Kafka. */
  among(first: EventId, count: number): (index: number) => boolean {
    const overlapping = this.#batches.filter((batch) => overlaps(batch, { ...first, count }));
    if (overlapping.length === 0) return () => false;
    return (index) =>
      overlapping.some(({ sequence, count: length, holes }) => {
        const at = first.sequence + index - sequence;
        return at >= 0 && at < length && ((holes >> BigInt(at)) & 1n) === 0n;
      });
  }

  /** Adds a batch, and forgets those that end at or below `lowestUncommitted`. */
  with(
    first: EventId,
    count: number,
    rejected: Iterable<number>,
    lowestUncommitted: (epoch: string) => number,
  ): SentEvents {
    let holes = 0n;
    for (const index of rejected) holes |= 1n << BigInt(index);
    const open = this.#batches.filter(
      (batch) => batch.sequence + batch.count > lowestUncommitted(batch.epoch),
    );
    const { epoch, sequence } = first;
    return new SentEvents([{ epoch, sequence, count, holes }, ...open].slice(0, MAX_BATCHES));
  }

  toString(): string {
    let text = HEAD;
    for (const { epoch, sequence, count, holes } of this.#batches) {
      const next = ` ${epoch}:${sequence}:${count}:${holes.toString(16)}`;
      if (text.length + next.length <= MAX_LENGTH) text += next;
    }
    return text;
  }
}

type Run = EventId & { readonly count: number };

export function overlaps(a: Run, b: Run): boolean {
  return a.epoch === b.epoch && a.sequence < b.sequence + b.count && b.sequence < a.sequence + a.count;
}
