import type { Span } from "../contracts/cursors.ts";

/** A set of sequence numbers. It stays small while they come in long runs. */
export class SpanSet {
  /** Sorted, and never touching. */
  #spans: Span[] = [];

  constructor(spans: Iterable<Span> = []) {
    // Spans that come sorted, as those of a stored set do, need no search.
    for (const span of spans) {
      if (span.start < span.end && span.start > (this.#spans.at(-1)?.end ?? -1)) this.#spans.push(span);
      else this.add(span);
    }
  }

  get spans(): readonly Span[] {
    return this.#spans;
  }

  get count(): number {
    return countOf(this.#spans);
  }

  /** The lowest number that is not in the set. */
  get firstMissing(): number {
    return this.#spans[0]?.start === 0 ? this.#spans[0].end : 0;
  }

  hasAnyOf(span: Span): boolean {
    return this.#spans.some((own) => overlap(own, span));
  }

  hasAllOf(span: Span): boolean {
    return this.missingFrom(span).length === 0;
  }

  add({ start, end }: Span): void {
    if (end <= start) return;
    const before = this.#spans.filter((span) => span.end < start);
    const after = this.#spans.filter((span) => span.start > end);
    const touching = this.#spans.slice(before.length, this.#spans.length - after.length);
    const merged = {
      start: Math.min(start, touching[0]?.start ?? start),
      end: Math.max(end, touching.at(-1)?.end ?? end),
    };
    this.#spans = [...before, merged, ...after];
  }

  /** The parts of `span` that are not in the set, rising. */
  missingFrom({ start, end }: Span): Span[] {
    const missing: Span[] = [];
    let next = start;
    for (const span of this.#spans) {
      if (span.start >= end) break;
      if (span.start > next) missing.push({ start: next, end: span.start });
      next = Math.max(next, span.end);
    }
    if (next < end) missing.push({ start: next, end });
    return missing;
  }
}

export function countOf(spans: readonly Span[]): number {
  return spans.reduce((sum, { start, end }) => sum + end - start, 0);
}

/** The numbers that two spans share, if any. */
export function overlap(a: Span, b: Span): Span | undefined {
  const shared = { start: Math.max(a.start, b.start), end: Math.min(a.end, b.end) };
  return shared.start < shared.end ? shared : undefined;
}
