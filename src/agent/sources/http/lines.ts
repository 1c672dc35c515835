/** What log shippers send: an event to a line, whose body is the line as it was written. */
import { BatchBuilder, type EventBatch, encodeHeaders } from "../../../flume/events/batch.ts";
import { LineScanner } from "../../framing/lines.ts";
import { JsonScanner } from "./json-scanner.ts";
import { requireEventCount, requireEventSize } from "./refusals.ts";

const NO_HEADERS = encodeHeaders();
const LINES_AT_ONCE = 1024;

export function textLines(text: Buffer): EventBatch {
  return linesOf(text, () => true);
}

/** Each line must be one JSON value. Blank ones are passed over. */
export function jsonLines(text: Buffer): EventBatch {
  const json = new JsonScanner(text, { isLenient: false });
  return linesOf(text, (start, end) => {
    json.select(start, end);
    if (json.peek() === "end") return false;
    json.skip();
    json.finish();
    return true;
  });
}

function linesOf(text: Buffer, isEvent: (start: number, end: number) => boolean): EventBatch {
  const ranges: number[] = [];
  const scanner = new LineScanner(text, { lineEnd: "crlf", maxBytes: Infinity }, { isLast: true });
  for (
    let lines = scanner.take(LINES_AT_ONCE);
    lines.ranges.length > 0;
    lines = scanner.take(LINES_AT_ONCE)
  ) {
    for (let at = 0; at < lines.ranges.length; at += 2) {
      const start = lines.ranges[at] as number;
      const end = lines.ranges[at + 1] as number;
      if (!isEvent(start, end)) continue;
      requireEventCount(ranges.push(start, end) / 2);
      requireEventSize(NO_HEADERS, end - start);
    }
  }
  const events = new BatchBuilder();
  events.appendRanges(NO_HEADERS, text, ranges);
  return events.build();
}
