/** Which bytes of which internal blocks it takes to read a part of one stripe. */
import { indicesOf, internalLength } from "./layout.ts";
import { type ErasureCodingPolicy, isCodable } from "./policy.ts";

/** The bytes of the internal block at `index`, from the offset `start` up to `end`, all in one cell. */
export interface Span {
  readonly index: number;
  readonly start: number;
  readonly end: number;
}

export interface StripePlan {
  /** In the file's order. */
  readonly wanted: readonly Span[];
  /** What to get from DataNodes. */
  readonly fetched: readonly Span[];
  /** What to decode: the same offsets of each block that is wanted and cannot be read. */
  readonly lost: readonly Span[];
  /** What to decode it from. These are the same offsets too, as far as each block goes. */
  readonly sources: readonly Span[];
}

/** The spans of a group's bytes from `start` up to `end`, or up to the end of that stripe. */
export function wantedSpans(policy: ErasureCodingPolicy, start: number, end: number): Span[] {
  const stripeSize = policy.dataUnits * policy.cellSize;
  const until = Math.min(end, start - (start % stripeSize) + stripeSize);
  return Array.from({ length: policy.dataUnits }, (_, index) => ({
    index,
    start: internalLength(policy, start, index),
    end: internalLength(policy, until, index),
  })).filter(hasBytes);
}

/** Undefined if too few blocks can be read. */
export function planStripe(
  policy: ErasureCodingPolicy,
  groupLength: number,
  wanted: readonly Span[],
  canRead: (index: number) => boolean,
): StripePlan | undefined {
  const missing = wanted.filter(({ index }) => !canRead(index));
  if (missing.length === 0) return { wanted, fetched: wanted, lost: [], sources: [] };
  if (!isCodable(policy)) return undefined;
  const { start, end } = covering(missing);
  const sources = indicesOf(policy)
    .map((index) => {
      const length = internalLength(policy, groupLength, index);
      return { index, start, end: Math.max(start, Math.min(end, length)) };
    })
    // Past its end a block is known to be zeros, and so counts although it cannot be read.
    .filter((span) => canRead(span.index) || !hasBytes(span))
    .slice(0, policy.dataUnits);
  if (sources.length < policy.dataUnits) return undefined;
  const fetched = sources
    .map((source) => [source, ...wanted.filter(({ index }) => index === source.index)].filter(hasBytes))
    .filter((spans) => spans.length > 0)
    .map(covering);
  return { wanted, fetched, lost: missing.map(({ index }) => ({ index, start, end })), sources };
}

function hasBytes({ start, end }: Span): boolean {
  return start < end;
}

function covering(spans: readonly Span[]): Span {
  return spans.reduce((all, { start, end }) => ({
    index: all.index,
    start: Math.min(all.start, start),
    end: Math.max(all.end, end),
  }));
}
