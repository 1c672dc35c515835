/** A record of a channel's journal: the length of a `Change` as a u32, the `Change`, and the events of a put. */
import { EventBatch } from "../../../flume/events/batch.ts";
import { requireVersion } from "../../../journal/format.ts";
import type { Span } from "../../contracts/cursors.ts";
import { Change } from "../../proto/channel.gen.ts";

export const VERSION = 1;
const LENGTH_BYTES = 4;

/** What a repair leaves in place of damage is all zeros, and so has a change of no length. */
const NO_CHANGE: Change = { version: VERSION, cursors: [] };

export function encodeRecord(change: Change, events: EventBatch): Uint8Array[] {
  const encoded = Change.encode(change);
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32BE(encoded.length);
  return [length, encoded, events.bytes];
}

export function changeIn(record: Buffer, folder: string): Change {
  const length = record.readUInt32BE(0);
  if (length === 0) return NO_CHANGE;
  const change = Change.decode(record.subarray(LENGTH_BYTES, LENGTH_BYTES + length));
  requireVersion(folder, change.version, VERSION);
  return change;
}

export function eventsIn(record: Buffer, { start, end }: Span): EventBatch {
  return EventBatch.fromBytes(record.subarray(LENGTH_BYTES + record.readUInt32BE(0)), end - start);
}
