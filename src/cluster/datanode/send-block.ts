import { HowdahError } from "../../base/errors.ts";
import { type Checksum, ClientReadStatus, type OpReadBlock } from "../../hdfs/proto/data-transfer.gen.ts";
import { sumsLength } from "../../hdfs/transfer/checksum.ts";
import type { TransferConnection } from "../../hdfs/transfer/connection.ts";
import { NO_BYTES } from "../../hdfs/transfer/packet.ts";
import type { DataNodeContext, Respond } from "./context.ts";
import { chunkEnd, chunkStart } from "./replica.ts";
import type { ReplicaReader } from "./replica-reader.ts";

/** One disk read feeds many packets, which are kept small because a client holds each whole. */
const READ_BYTES = 1024 * 1024;
const PACKET_BYTES = 128 * 1024;

export interface Range {
  offset: number;
  length: number;
  /** That of the replica, or none. */
  checksum: Checksum;
  /** Whether to check the data first. A client does that by itself, but a DataNode could not say who is at fault. */
  verify?: boolean;
}

/** Sends a range to a client, and waits for its word that it has it. */
export async function readBlock(
  context: DataNodeContext,
  connection: TransferConnection,
  { header, offset, len: length, sendChecksums }: OpReadBlock,
  respond: Respond,
): Promise<void> {
  const { block } = header.baseHeader;
  await context.read(block, async (reader) => {
    if (offset < 0 || length < 0 || offset + length > reader.length) {
      const message = `Block ${block.blockId} has ${reader.length} bytes here, so ${length} cannot be read from ${offset}.`;
      throw new HowdahError("ERR_OUT_OF_RANGE", message);
    }
    const stored = reader.checksum;
    const checksum = sendChecksums === false ? { ...stored, type: "CHECKSUM_NULL" as const } : stored;
    respond({ readOpChecksumInfo: { checksum, chunkOffset: chunkStart(stored, offset) } });
    await sendRange(connection, reader, { offset, length, checksum });
  });
  await connection.receiveMessage(ClientReadStatus);
}

/** Sends a range as packets, widened at both ends to whole chunks. */
export async function sendRange(
  connection: TransferConnection,
  reader: ReplicaReader,
  range: Range,
): Promise<void> {
  const { checksum } = range;
  const start = chunkStart(checksum, range.offset);
  const end = Math.min(chunkEnd(checksum, range.offset + range.length), reader.length);
  const packetBytes = chunkEnd(checksum, PACKET_BYTES);
  const readBytes = packetBytes * Math.ceil(READ_BYTES / packetBytes);
  let seqno = 0;
  const send = (offsetInBlock: number, data: Buffer, sums: Buffer): boolean =>
    connection.sendPacket({
      offsetInBlock,
      seqno: seqno++,
      last: data.length === 0,
      sync: false,
      sums,
      data,
    });

  // Two buffers take turns: the disk fills one while the socket sends the other. New ones cost page faults.
  let [spare, sending]: (Buffer | undefined)[] = [];
  for (let offset = start; offset < end; offset += readBytes) {
    const chunks = await reader.read(offset, Math.min(readBytes, end - offset), spare);
    if (range.verify) reader.verify(offset, chunks);
    await connection.drained();
    [spare, sending] = [sending, chunks.data];
    for (let at = 0; at < chunks.data.length; at += packetBytes) {
      const data = chunks.data.subarray(at, at + packetBytes);
      const sums = chunks.sums.subarray(sumsLength(checksum, at), sumsLength(checksum, at + data.length));
      send(offset + at, data, sums);
    }
  }
  send(end, NO_BYTES, NO_BYTES);
}
