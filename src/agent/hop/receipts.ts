/**
 * A receipt is a channel's cursor for one epoch of one sender: when it was last heard from, and the spans of
 * sequence numbers that the channel has had, as in `1700000000000 0-5000 6000-7000`.
 */

import { SpanSet } from "../common/span-set.ts";
import type { Cursors, CursorUpdate, Span } from "../contracts/cursors.ts";

const PREFIX = "hop ";
/** Forgetting can only let a duplicate through. It never drops an event. */
export const MAX_EPOCHS = 10_000;
export const MAX_IDLE_MS: number = 30 * 86_400_000;
export const MAX_SPANS = 256;

export const receiptName = (source: string, epoch: string): string => `${PREFIX}${source} ${epoch}`;

export type ReceiptSpans = Omit<SpanSet, "add">;

/** A batch looks at its receipt several times, and that is mostly the text that the batch before it wrote. */
const CACHE_SIZE = 128;
let cached = new Map<string, ReceiptSpans>();
let cachedBefore = new Map<string, ReceiptSpans>();

function cache(receipt: string, spans: ReceiptSpans): ReceiptSpans {
  if (cached.size >= CACHE_SIZE) [cachedBefore, cached] = [cached, new Map()];
  cached.set(receipt, spans);
  return spans;
}

export function spansIn(receipt = ""): ReceiptSpans {
  return cached.get(receipt) ?? cachedBefore.get(receipt) ?? cache(receipt, parse(receipt));
}

/** A span that cannot be read is forgotten. */
function parse(receipt: string): SpanSet {
  const spans = receipt
    .split(" ")
    .slice(1)
    .map((text) => ({
      start: Number.parseInt(text, 10),
      end: Number(text.slice(text.indexOf("-") + 1)),
    }));
  return new SpanSet(spans.filter(({ start, end }) => start < end));
}

/** Adds spans to a receipt. A new receipt evicts the oldest ones. `check` sees what it held before, and may refuse. */
export function recording(
  name: string,
  added: readonly Span[],
  check?: (held: ReceiptSpans, cursors: Cursors) => void,
): CursorUpdate {
  return (cursors) => {
    const now = Date.now();
    const held = spansIn(cursors.get(name));
    check?.(held, cursors);
    const set = new SpanSet([...held.spans, ...added]);
    // The first span is all that the sender has committed, and the last ones are those that it may yet repeat.
    const kept = set.spans.filter((_, index) => index === 0 || index > set.spans.length - MAX_SPANS);
    const receipt = [now, ...kept.map(({ start, end }) => `${start}-${end}`)].join(" ");
    cache(receipt, new SpanSet(kept));
    const forgotten = cursors.has(name) ? [] : outdated(cursors, now);
    return [[name, receipt], ...forgotten.map((old) => [old, undefined] as const)];
  };
}

function outdated(cursors: Cursors, now: number): string[] {
  return [...cursors]
    .filter(([name]) => name.startsWith(PREFIX))
    .map(([name, receipt]) => ({ name, time: Number.parseInt(receipt, 10) }))
    .sort((a, b) => b.time - a.time)
    .filter(({ time }, index) => index + 1 >= MAX_EPOCHS || time < now - MAX_IDLE_MS)
    .map(({ name }) => name);
}
