/** The cursor that says which receiver each uncommitted event was sent to. */
import { requireVersion } from "../../journal/format.ts";
import type { Cursors, CursorUpdate } from "../channels/channel.ts";
import { type Span, SpanSet } from "../channels/span-set.ts";

const NAME = "avro sent";
const VERSION = 1;

export interface Sent extends Span {
  /** As `host:port`. */
  readonly to: string;
}

export function sentIn(cursors: Cursors): Sent[] {
  const text = cursors.get(NAME);
  if (text === undefined) return [];
  const { version, sent } = JSON.parse(text) as { version: number; sent: Sent[] };
  requireVersion(`The cursor "${NAME}"`, version, VERSION);
  return sent;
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
