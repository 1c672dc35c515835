/** A snapshot is state as of some position in a journal, in a file of its own laid out as a sealed segment. */
import { codeOf } from "../base/errors.ts";
import { type Files, replaceFile } from "./files.ts";
import { encodeGroup, encodeSegmentHeader, newSegmentHeader } from "./format.ts";
import { type JournalRecord, READ_BYTES, Segment } from "./segment.ts";

/** Replaces the snapshot at `path`, atomically. No record may be empty. */
export function writeSnapshot(
  files: Files,
  path: string,
  position: number,
  records: readonly Uint8Array[],
): Promise<void> {
  const header = newSegmentHeader(position);
  const payloads = [...records.map((record) => [record]), []];
  return replaceFile(files, path, [encodeSegmentHeader(header), ...encodeGroup(header.marker, payloads)]);
}

/** Hands each record to `onRecord`, and gives the snapshot's position, or undefined if there is none. */
export async function readSnapshot(
  files: Files,
  path: string,
  onRecord: (payload: Buffer) => void,
): Promise<number | undefined> {
  const segment = await Segment.open(files, path, "read").catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error;
  });
  if (!segment) return undefined;
  try {
    for (let reading = segment.read(segment.start, READ_BYTES); ; ) {
      const records = await reading;
      const { payload: last, next } = records.at(-1) as JournalRecord;
      // The disk fetches the next records while these are used.
      if (last.length > 0) reading = segment.read(next, READ_BYTES);
      reading.catch(() => {});
      for (const { payload } of records) {
        if (payload.length === 0) return segment.start;
        onRecord(payload);
      }
    }
  } finally {
    await segment.close();
  }
}
