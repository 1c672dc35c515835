import type { EventBatch } from "../../flume/events/batch.ts";
import type { Texts } from "../../formats/java/regex/budget.ts";
import { type JavaPattern, PatternTimeout } from "../../formats/java/regex/pattern.ts";
import type { Interceptor } from "../contracts/interceptor.ts";
import type { HeaderEdit } from "./edit.ts";

interface BodySearch<T> {
  readonly pattern: Pick<JavaPattern, "each">;
  /** The default reads UTF-8. */
  decode?(body: Buffer): string;
  /** Uses the pattern, and changes nothing: it may be cut off, and run again. */
  search(text: string): T;
  /** Whether an event with this result goes on. By default, each does. */
  keeps?(result: T): boolean;
  /** Gives the events for which `isKept` holds. It must ask that once for each event, in order. */
  apply(
    batch: EventBatch,
    isKept: (index: number) => boolean,
    results: readonly T[],
    outcomes: Pick<HeaderEdit, "remove" | "changed"> & { failed(index: number): void },
  ): EventBatch;
}

/** An interceptor that runs a pattern on each body, and rejects the events on which that runs out of time. */
export function searchingBodies<T>(options: BodySearch<T>): Interceptor {
  const { pattern, decode, search, keeps, apply } = options;
  return (batch, remove, changed, failed) => {
    const texts: Texts = {
      length: batch.length,
      at: (index) => (decode ? decode(batch.body(index)) : batch.bodyText(index)),
      sizeAt: (index) => batch.bodyLength(index),
    };
    const finish = (results: (T | PatternTimeout)[]): EventBatch => {
      const isKept = (index: number): boolean => {
        const result = results[index] as T | PatternTimeout;
        if (result instanceof PatternTimeout) remove(index, result);
        else if (keeps && !keeps(result)) remove(index);
        else return true;
        return false;
      };
      return apply(batch, isKept, results as T[], { remove, changed, failed });
    };
    const results = pattern.each(texts, search);
    return results instanceof Promise ? results.then(finish) : finish(results);
  };
}
