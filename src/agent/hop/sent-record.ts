/** The cursor that says which receiver each uncommitted event was sent to. */

import { isCount, parseJsonCursor } from "../common/cursor-json.ts";
import { SpanSet } from "../common/span-set.ts";
import type { Cursors, CursorUpdate, Span } from "../contracts/cursors.ts";

const NAME = "avro sent";
const VERSION = 1;

export interface Sent extends Span {
  /** As `host:port`. */
  readonly to: string;
}

export function sentIn(cursors: Cursors): Sent[] {
  const text = cursors.get(NAME);
  if (text === undefined) return [];
  const isSent = (entry: Sent | null): boolean =>
    typeof entry?.to === "string" && isCount(entry.start) && isCount(entry.end);
  return parseJsonCursor<{ sent: Sent[] }>(
    `The cursor "${NAME}"`,
    text,
    VERSION,
    ({ sent }) => Array.isArray(sent) && sent.every(isSent),
  ).sent;
}

/** Records that these events go to `to`, or with no `to`, that no receiver need be asked about them. */
export function recordSent(spans: readonly Span[], to?: string): CursorUpdate {
  return (cursors) => {
    const changed = new SpanSet(spans);
    const others = sentIn(cursors).flatMap((entry) =>
      changed.missingFrom(entry).map((rest) => ({ ...entry, ...rest })),
    );
    const sent = to === undefined ? others : [...others, ...spans.map((span) => ({ to, ...span }))];
    if (sent.length > 0) return [[NAME, JSON.stringify({ version: VERSION, sent })]];
    return cursors.has(NAME) ? [[NAME, undefined]] : [];
  };
}
