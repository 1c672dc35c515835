import type { Reporter } from "../../../contracts/reporter.ts";

const COUNTER = "EventInvalidUtf8Count";

/** Gives a function that counts bodies whose bad bytes were replaced. `remedy` is a sentence on how to keep them. */
export function replacedBytesCounter(report: Reporter, remedy: string): (events: number) => void {
  let hasWarned = false;
  report.count(COUNTER, 0);
  return (events) => {
    report.count(COUNTER, events);
    if (hasWarned) return;
    hasWarned = true;
    report.warn(
      `A body is not UTF-8, and is stored with U+FFFD in place of its bad bytes. ${remedy} Others like it are counted in ${COUNTER}.`,
    );
  };
}
