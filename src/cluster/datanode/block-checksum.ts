import { createHash } from "node:crypto";
import { CRC_BYTES } from "../../formats/crc/crc.ts";
import type { OpBlockChecksum, OpBlockChecksumResponse } from "../../hdfs/proto/data-transfer.gen.ts";
import { computeSums, continueSum, sumsLength } from "../../hdfs/transfer/checksum.ts";
import type { DataNodeContext } from "./context.ts";
import { chunkEnd, chunkStart, visibleLengthOf } from "./replica.ts";
import type { ReplicaReader } from "./replica-reader.ts";

const STEP_BYTES = 1024 * 1024;
/** Only checksums are read, which are usually a 128th of this. */
const CHUNKS_PER_STEP = 65_536;

/** One block's share of `hdfs dfs -checksum`. A client asks for less than all of it by naming a shorter block. */
export function blockChecksum(
  context: DataNodeContext,
  request: OpBlockChecksum,
): Promise<OpBlockChecksumResponse> {
  const { block } = request.header;
  const blockChecksumType = request.blockChecksumOptions?.blockChecksumType ?? "MD5CRC";
  return context.read(block, async (reader, replica) => {
    const { checksum } = reader;
    const length = Math.max(0, Math.min(block.numBytes ?? 0, visibleLengthOf(replica)));
    return {
      bytesPerCrc: checksum.bytesPerChecksum,
      crcPerBlock: sumsLength(checksum, reader.length) / CRC_BYTES,
      crcType: checksum.type,
      blockChecksum: await (blockChecksumType === "MD5CRC" ? md5OfSums : crcOfData)(reader, length),
      blockChecksumOptions: { blockChecksumType },
    };
  });
}

async function md5OfSums(reader: ReplicaReader, length: number): Promise<Buffer> {
  const { checksum } = reader;
  const hash = createHash("md5");
  const whole = chunkStart(checksum, length);
  const step = CHUNKS_PER_STEP * checksum.bytesPerChecksum;
  for (let offset = 0; offset < whole; offset += step) {
    hash.update(await reader.readWholeSums(offset, Math.min(step, whole - offset)));
  }
  return hash.update(computeSums(checksum, await reader.readVerified(whole, length - whole))).digest();
}

/** What Hadoop composes from the chunks' checksums is simply the CRC of the data. */
async function crcOfData(reader: ReplicaReader, length: number): Promise<Buffer> {
  const step = chunkEnd(reader.checksum, STEP_BYTES);
  let sum: Buffer = Buffer.alloc(CRC_BYTES);
  for (let offset = 0; offset < length; offset += step) {
    sum = continueSum(
      reader.checksum,
      sum,
      await reader.readVerified(offset, Math.min(step, length - offset)),
    );
  }
  return sum;
}
