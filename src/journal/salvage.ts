/** Finds the records of a journal that are intact, and mends what lies between them. */
import { type Files, readWhole, replaceFile } from "./files.ts";
import {
  claimedSize,
  DamageError,
  decodeSegmentHeader,
  encodeGroup,
  encodeSegmentHeader,
  holdsLaterGroup,
  newSegmentHeader,
  payloadAt,
  RECORD_HEADER_BYTES,
  SEGMENT_HEADER_BYTES,
} from "./format.ts";
import { pathOf, segmentStarts } from "./journal.ts";
import type { JournalRecord } from "./segment.ts";

/** Bytes of a file that are damaged or missing. */
export interface Gap {
  readonly file: string;
  readonly offset: number;
  readonly length: number;
}

export interface JournalSurvey {
  readonly start: number;
  /** The position after the last record, or after the last gap. */
  readonly end: number;
  readonly records: readonly JournalRecord[];
  readonly gaps: readonly Gap[];
  /**
   * Fills each gap with a record of zeros, so that no position changes. The file as it was stays beside
   * it, with `.damaged` after its name.
   */
  mend(): Promise<void>;
}

/** Surveys each segment in turn, oldest first. It changes nothing. */
export async function* surveySegments(files: Files, folder: string): AsyncGenerator<JournalSurvey> {
  const starts = await segmentStarts(files, folder);
  for (const [index, start] of starts.entries()) {
    yield await survey(files, pathOf(folder, start), start, starts[index + 1]);
  }
}

async function survey(
  files: Files,
  file: string,
  start: number,
  end: number | undefined,
): Promise<JournalSurvey> {
  const bytes = await readWhole(files, file);
  const positionAt = (offset: number): number => start + offset - SEGMENT_HEADER_BYTES;
  const intactMarker = markerInHeader(bytes, file, start);
  const marker = intactMarker ?? guessMarker(bytes) ?? newSegmentHeader(start).marker;
  const records: JournalRecord[] = [];
  const holes: Gap[] = [];
  let size = end === undefined ? bytes.length : SEGMENT_HEADER_BYTES + end - start;
  let offset = SEGMENT_HEADER_BYTES;
  // Bytes that were added or removed shift the records. One can stay only where the rest can be filled.
  const recordAt = (at: number): Buffer | undefined => {
    const payload = payloadAt(bytes, at, marker);
    const rest = size - (at + RECORD_HEADER_BYTES + (payload?.length ?? 0));
    return end === undefined || rest === 0 || rest >= RECORD_HEADER_BYTES ? payload : undefined;
  };
  while (offset < size) {
    const payload = recordAt(offset);
    const next = payload
      ? offset + RECORD_HEADER_BYTES + payload.length
      : nextRecord(bytes, offset, marker, recordAt);
    if (payload?.length) records.push({ position: positionAt(offset), next: positionAt(next), payload });
    if (!payload && end === undefined && !holdsLaterGroup(bytes.subarray(offset), marker)) size = offset;
    else if (!payload) holes.push({ file, offset, length: Math.min(next, size) - offset });
    offset = next;
  }
  size = Math.max(size, SEGMENT_HEADER_BYTES);
  const gaps =
    intactMarker === undefined ? [{ file, offset: 0, length: SEGMENT_HEADER_BYTES }, ...holes] : holes;

  async function mend(): Promise<void> {
    if (gaps.length === 0) return;
    const mended = Buffer.concat([bytes], size);
    encodeSegmentHeader({ start, marker }).copy(mended);
    for (const { offset, length } of holes) {
      Buffer.concat(encodeGroup(marker, [[Buffer.alloc(length - RECORD_HEADER_BYTES)]])).copy(mended, offset);
    }
    await replaceFile(files, `${file}.damaged`, [bytes]);
    await replaceFile(files, file, [mended]);
  }
  return { start, end: positionAt(size), records, gaps, mend };
}

function markerInHeader(bytes: Buffer, file: string, start: number): number | undefined {
  try {
    const header = decodeSegmentHeader(bytes, file);
    return header.start === start ? header.marker : undefined;
  } catch (error) {
    if (error instanceof DamageError) return undefined;
    throw error;
  }
}

/** The marker of the first intact record that another follows, or the file's end; or else the first record's. */
function guessMarker(bytes: Buffer): number | undefined {
  for (let offset = SEGMENT_HEADER_BYTES; offset + RECORD_HEADER_BYTES <= bytes.length; offset++) {
    const marker = bytes.readUInt32BE(offset);
    const next = offset + (claimedSize(bytes, offset, marker) as number);
    const isFollowed = next === bytes.length || claimedSize(bytes, next, marker) !== undefined;
    if (isFollowed && payloadAt(bytes, offset, marker)) return marker;
  }
  return bytes.length >= SEGMENT_HEADER_BYTES + 4 ? bytes.readUInt32BE(SEGMENT_HEADER_BYTES) : undefined;
}

function nextRecord(bytes: Buffer, after: number, marker: number, recordAt: (at: number) => unknown): number {
  const needle = Buffer.alloc(4);
  needle.writeUInt32BE(marker);
  let offset = bytes.indexOf(needle, after + RECORD_HEADER_BYTES);
  while (offset !== -1 && !recordAt(offset)) offset = bytes.indexOf(needle, offset + 1);
  return offset === -1 ? Infinity : offset;
}
