/**
 *     | int32 length | int16 header length | header | all the checksums | all the data |
 *
 * The first length counts itself, the checksums and the data, but not the header or its length.
 */
import type { ByteQueue } from "../../base/byte-queue.ts";
import { HowdahError } from "../../base/errors.ts";
import { PacketHeader } from "../proto/data-transfer.gen.ts";

export interface Packet {
  readonly offsetInBlock: number;
  readonly seqno: number;
  /** Marks the empty packet that ends a block, or a read. */
  readonly last: boolean;
  /** Asks each DataNode to sync the block to disk before it acknowledges. */
  readonly sync: boolean;
  readonly sums: Buffer;
  readonly data: Buffer;
}

export const MAX_PACKET_BYTES = 16 * 1024 * 1024;
export const NO_BYTES: Buffer = Buffer.alloc(0);
/** The number on an ack that answers no packet, such as a DataNode's warning that it is restarting. */
export const OUT_OF_BAND_SEQNO = -2;

/** Keeps an idle pipeline open. It is acknowledged like any other packet. */
export const HEARTBEAT: Packet = {
  offsetInBlock: 0,
  seqno: -1,
  last: false,
  sync: false,
  sums: NO_BYTES,
  data: NO_BYTES,
};

const LENGTHS_BYTES = 6;

/** All of a packet but its data, which the caller sends next, so that it need not be copied. */
export function encodePacketHead({ offsetInBlock, seqno, last, sync, sums, data }: Packet): Buffer {
  const header = PacketHeader.encode({
    offsetInBlock,
    seqno,
    lastPacketInBlock: last,
    dataLen: data.length,
    // Left out when false: some readers expect a header of exactly 25 bytes.
    syncBlock: sync || undefined,
  });
  const head = Buffer.allocUnsafe(LENGTHS_BYTES + header.length + sums.length);
  head.writeInt32BE(4 + sums.length + data.length);
  head.writeUInt16BE(header.length, 4);
  head.set(header, LENGTHS_BYTES);
  head.set(sums, LENGTHS_BYTES + header.length);
  return head;
}

/** Removes one packet from the queue, or gives undefined until all of it has arrived. */
export function takePacket(queue: ByteQueue): Packet | undefined {
  if (queue.length < LENGTHS_BYTES) return undefined;
  const payloadLength = queue.peekInt32() - 4;
  const headerLength = queue.peekInt32(2) & 0xffff;
  if (payloadLength < 0) throw new HowdahError("ERR_MALFORMED", "A packet has a negative length.");
  if (payloadLength + headerLength > MAX_PACKET_BYTES) {
    throw new HowdahError("ERR_TOO_LARGE", `A packet of ${payloadLength} bytes is over the limit of 16 MiB.`);
  }
  if (queue.length < LENGTHS_BYTES + headerLength + payloadLength) return undefined;

  queue.skip(LENGTHS_BYTES);
  const header = PacketHeader.decode(queue.take(headerLength));
  if (header.dataLen < 0 || header.dataLen > payloadLength || header.offsetInBlock < 0) {
    throw new HowdahError("ERR_MALFORMED", "A packet's header does not fit its length.");
  }
  return {
    offsetInBlock: header.offsetInBlock,
    seqno: header.seqno,
    last: header.lastPacketInBlock,
    sync: header.syncBlock ?? false,
    sums: queue.take(payloadLength - header.dataLen),
    data: queue.take(header.dataLen),
  };
}

/** All the packets that have arrived, up to a block's last, so that they share a wait or a write to the disk. */
export function takePackets(queue: ByteQueue): Packet[] | undefined {
  const packets: Packet[] = [];
  for (let packet = takePacket(queue); packet; packet = packet.last ? undefined : takePacket(queue))
    packets.push(packet);
  return packets.length > 0 ? packets : undefined;
}
