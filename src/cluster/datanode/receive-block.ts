import { sleep } from "../../base/deadline.ts";
import { codeOf, HowdahError } from "../../base/errors.ts";
import { type Checksum, PipelineAck, type Status } from "../../hdfs/proto/data-transfer.gen.ts";
import { findCorruption, sumsLength } from "../../hdfs/transfer/checksum.ts";
import type { TransferConnection } from "../../hdfs/transfer/connection.ts";
import { freeBuffers } from "../../hdfs/transfer/free-buffers.ts";
import { encodeDelimited } from "../../hdfs/transfer/ops.ts";
import { OUT_OF_BAND_SEQNO, type Packet, takePackets } from "../../hdfs/transfer/packet.ts";
import type { DataNodeContext } from "./context.ts";
import type { ReplicaWriter } from "./replica-writer.ts";

const RESTART_NOTICE_MS = 100;

export interface PipelineLinks {
  upstream: TransferConnection;
  /** The next DataNode, unless this is the last. */
  downstream: TransferConnection | undefined;
  writer: ReplicaWriter;
  /** That of the packets. In an append, the replica may have another. */
  checksum: Checksum;
}

/** Stores a block's packets and passes them on. Each is acknowledged once every node from here on has it. */
export async function receiveBlock(pipeline: PipelineLinks): Promise<void> {
  const { upstream, downstream, writer } = pipeline;
  let acknowledging = Promise.resolve();
  try {
    for (let isLast = false; !isLast; ) {
      const packets = await upstream.receive(takePackets);
      isLast = packets.some((packet) => packet.last);
      for (const packet of packets) downstream?.sendPacket(packet);
      await storeForClient(pipeline, packets).catch(async (error: unknown) => {
        await acknowledging;
        sendAck(upstream, (packets[0] as Packet).seqno, [
          codeOf(error) === "ERR_CHECKSUM" ? "ERROR_CHECKSUM" : "ERROR",
        ]);
        throw error;
      });
      const ends = packets.map(({ seqno, offsetInBlock, data }) => ({
        seqno,
        end: Math.min(offsetInBlock + data.length, writer.replica.length),
      }));
      // Packets that were passed on may still be in the socket's hands.
      if (!downstream) freeBuffers([...upstream.takeSpentChunks(), ...packets.map(({ data }) => data)]);
      acknowledging = acknowledging.then(() => acknowledge(pipeline, ends));
      // The acknowledgement that says so has gone out. Closing ends this loop too.
      acknowledging.catch(() => upstream.end());
      await downstream?.drained().catch(() => acknowledging);
      await upstream.drained();
    }
    await acknowledging;
  } finally {
    downstream?.destroy();
  }
}

/** Gives the notice a moment to arrive, since a connection that is cut may lose what was last sent on it. */
export async function announceRestart(context: DataNodeContext): Promise<void> {
  context.isRestarting = true;
  for (const upstream of context.writers) sendAck(upstream, OUT_OF_BAND_SEQNO, ["OOB_RESTART"]);
  if (context.writers.size > 0) await sleep(RESTART_NOTICE_MS);
}

/** Stores the packets of a copy and passes them on. Nothing is acknowledged, so each node checks for itself. */
export async function receiveCopy(pipeline: PipelineLinks): Promise<void> {
  const { upstream, downstream } = pipeline;
  for (let isLast = false; !isLast; ) {
    const packets = await upstream.receive(takePackets);
    isLast = packets.some((packet) => packet.last);
    for (const packet of packets) downstream?.sendPacket(packet);
    await store(pipeline, packets, true);
    await downstream?.drained().catch(() => {});
  }
}

async function storeForClient(pipeline: PipelineLinks, packets: Packet[]): Promise<void> {
  // As in Hadoop, the last node checks for all: what it got has been through the others.
  await store(pipeline, packets, !pipeline.downstream);
  if (packets.some((packet) => packet.sync)) await pipeline.writer.sync();
  if (packets.some((packet) => packet.last)) await pipeline.writer.finish();
}

async function store(
  { writer, checksum }: PipelineLinks,
  packets: Packet[],
  mustCheck: boolean,
): Promise<void> {
  const isSameKind =
    checksum.type === writer.checksum.type && checksum.bytesPerChecksum === writer.checksum.bytesPerChecksum;
  for (const { data, sums, offsetInBlock } of packets) {
    // Checksums that are computed anew would hide damage on the way, so the old ones are checked first.
    const keepsSums = isSameKind && offsetInBlock % checksum.bytesPerChecksum === 0;
    const isIntact =
      sums.length === sumsLength(checksum, data.length) &&
      ((keepsSums && !mustCheck) || findCorruption(checksum, data, sums) === -1);
    if (!isIntact) {
      throw new HowdahError(
        "ERR_CHECKSUM",
        `The packet at ${offsetInBlock} of block ${writer.replica.id} fails its checksum.`,
      );
    }
    writer.stage(offsetInBlock, data, keepsSums ? sums : undefined);
  }
  await writer.flush();
  const last = packets.find((packet) => packet.last);
  if (last && last.offsetInBlock + last.data.length !== writer.replica.length) {
    const message = `Block ${writer.replica.id} was ended at ${last.offsetInBlock}, but has ${writer.replica.length} bytes.`;
    throw new HowdahError("ERR_MALFORMED", message);
  }
}

async function acknowledge(
  { upstream, downstream, writer }: PipelineLinks,
  packets: { seqno: number; end: number }[],
): Promise<void> {
  for (const { seqno, end } of packets) {
    const others = downstream ? await repliesFrom(downstream, seqno) : [];
    const isStored = others.every((status) => status === "SUCCESS");
    if (isStored) writer.acknowledge(end);
    sendAck(upstream, others.includes("OOB_RESTART") ? OUT_OF_BAND_SEQNO : seqno, ["SUCCESS", ...others]);
    if (!isStored)
      throw new HowdahError("ERR_PIPELINE", `A later DataNode failed to store block ${writer.replica.id}.`);
  }
}

async function repliesFrom(downstream: TransferConnection, seqno: number): Promise<Status[]> {
  const ack = await downstream.receiveMessage(PipelineAck).catch(() => undefined);
  // An error may come under another number, and still says which node failed.
  const isUsable = ack && (ack.seqno === seqno || ack.reply.some((status) => status !== "SUCCESS"));
  return isUsable ? ack.reply : ["ERROR"];
}

function sendAck(upstream: TransferConnection, seqno: number, reply: Status[]): void {
  upstream.send(encodeDelimited(PipelineAck, { seqno, reply, flag: [] }));
}
