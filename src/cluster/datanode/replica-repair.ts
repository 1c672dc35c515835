import { CRC_BYTES } from "../../formats/crc/crc.ts";
import type { Checksum } from "../../hdfs/proto/data-transfer.gen.ts";
import { computeSums, findCorruption, sumsLength } from "../../hdfs/transfer/checksum.ts";
import { chunkStart } from "./replica.ts";
import type { Chunks, ReplicaFiles } from "./replica-files.ts";

const STEP_BYTES = 1024 * 1024;
/** The search below is quadratic in the size of a chunk, which is 512 bytes unless a client asks otherwise. */
const MAX_SEARCHED_BYTES = 16 * 1024;

/** Cuts a replica that a crash left open back to where data and checksums agree, and gives its length. */
export async function repairOpenReplica(opened: ReplicaFiles): Promise<number> {
  const { checksum, syncedLength, claim } = await opened.readHeader();
  const step = chunkStart(checksum, STEP_BYTES) + checksum.bytesPerChecksum;
  let length = chunkStart(checksum, syncedLength);
  for (let intact = step; intact === step; length += intact) {
    intact = intactLength(checksum, await opened.readUpTo(checksum, length, step));
  }
  // A later checksum may have reached the disk ahead of its data, and replaced that of synced bytes.
  if (length < claim.length && length >= chunkStart(checksum, claim.length)) {
    const tail = await readTail(opened, checksum, claim.length);
    if (tail && claim.tailSum?.equals(computeSums(checksum, tail))) length = claim.length;
  }
  length = Math.max(length, syncedLength);
  const start = chunkStart(checksum, length);
  const { data } = await opened.readExactly(checksum, start, length - start);
  await opened.cut(checksum, length, computeSums(checksum, data));
  return length;
}

async function readTail(opened: ReplicaFiles, checksum: Checksum, end: number): Promise<Buffer | undefined> {
  const start = chunkStart(checksum, end);
  const tail = await opened.data.read(start, end - start);
  return tail.length === end - start ? tail : undefined;
}

function intactLength(checksum: Checksum, { data, sums }: Chunks): number {
  if (checksum.type === "CHECKSUM_NULL") return data.length;
  const covered = data.subarray(0, Math.floor(sums.length / CRC_BYTES) * checksum.bytesPerChecksum);
  const start = findCorruption(checksum, covered, sums);
  if (start === -1) return covered.length;
  // The data may be ahead of the checksum, which then matches only the start of the chunk.
  const chunk = covered.subarray(start, start + Math.min(checksum.bytesPerChecksum, MAX_SEARCHED_BYTES));
  const sum = sums.subarray(sumsLength(checksum, start));
  let length = chunk.length;
  while (length > 0 && findCorruption(checksum, chunk.subarray(0, length), sum) !== -1) length--;
  return start + length;
}
