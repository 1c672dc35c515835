/**
 * Splits what a fetch gave for one partition into the batches that a reader may see.
 *
 * A broker sends aborted records even to `read_committed`, along with a list of where each aborted transaction began.
 * From there on that producer's transactional batches are left out, up to its next control batch, which is the abort.
 */
import { crc32c } from "../../../formats/crc/crc.ts";
import type { AbortedTransaction } from "../data-calls.ts";
import { decompress } from "./codecs.ts";
import { At, Attribute, MAGIC, readLong } from "./layout.ts";
import { isIntactMessage, MIN_MESSAGE_BYTES, readMessage } from "./legacy.ts";
import { cursorOver, type RecordCursor, readRecords } from "./record.ts";

export interface FetchedBatch {
  readonly bytes: Buffer;
  /** The offset after its last. */
  readonly end: number;
}

export interface SplitFetch {
  /** The first may have records from before the offset that was asked for. */
  readonly batches: readonly FetchedBatch[];
  /** Where to fetch next. */
  readonly end: number;
  /** Whether the batch at `end` fails its CRC. */
  readonly isDamaged: boolean;
}

export function splitFetch(bytes: Buffer, from: number, aborted: readonly AbortedTransaction[]): SplitFetch {
  const upcoming = [...aborted].sort((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint>();
  function isVisible(batch: Buffer, batchEnd: number): boolean {
    const attributes = batch[At.magic] === MAGIC ? batch.readInt16BE(At.attributes) : 0;
    if (!(attributes & (Attribute.transactional | Attribute.control))) return true;
    while ((upcoming.at(-1)?.firstOffset ?? Infinity) < batchEnd)
      aborting.add((upcoming.pop() as AbortedTransaction).producerId);
    const producerId = batch.readBigInt64BE(At.producerId);
    if (!(attributes & Attribute.control)) return !aborting.has(producerId);
    aborting.delete(producerId);
    return false;
  }

  const batches: FetchedBatch[] = [];
  let [at, end] = [0, from];
  while (at + At.leaderEpoch <= bytes.length) {
    const next = at + At.leaderEpoch + bytes.readUInt32BE(at + At.length);
    if (next > bytes.length) break;
    const batch = bytes.subarray(at, next);
    if (!isIntact(batch)) return { batches, end, isDamaged: true };
    const lastDelta = batch[At.magic] === MAGIC ? batch.readInt32BE(At.lastOffsetDelta) : 0;
    const batchEnd = readLong(batch, At.baseOffset) + lastDelta + 1;
    if (isVisible(batch, batchEnd) && batchEnd > end) batches.push({ bytes: batch, end: batchEnd });
    [at, end] = [next, Math.max(end, batchEnd)];
  }
  // A broker cuts a partition's first batch short only if its length is damaged: otherwise it sends all or none.
  return { batches, end, isDamaged: at === 0 && bytes.length > 0 };
}

function isIntact(batch: Buffer): boolean {
  if (batch[At.magic] !== MAGIC) return batch.length >= MIN_MESSAGE_BYTES && isIntactMessage(batch);
  return batch.length >= At.records && crc32c(batch.subarray(At.attributes)) === batch.readUInt32BE(At.crc);
}

/** Fails with `ERR_MALFORMED` for a batch that was written wrongly, since its CRC was right. */
export async function recordsOf({ bytes }: FetchedBatch): Promise<RecordCursor> {
  if (bytes[At.magic] !== MAGIC) return cursorOver(await readMessage(bytes));
  const codec = bytes.readInt16BE(At.attributes) & Attribute.codec;
  const body = bytes.subarray(At.records);
  return readRecords(bytes, codec === 0 ? body : await decompress(codec, body));
}
