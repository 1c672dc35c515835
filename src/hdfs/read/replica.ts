import { codeOf, HowdahError } from "../../base/errors.ts";
import type { DfsClient } from "../client.ts";
import { refusalOf } from "../datanodes.ts";
import { BlockOpResponse, ClientReadStatus } from "../proto/data-transfer.gen.ts";
import type { DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import { findCorruption } from "../transfer/checksum.ts";
import type { TransferConnection } from "../transfer/connection.ts";
import { encodeDelimited, encodeOp } from "../transfer/ops.ts";
import { type Packet, takePacket, takePackets } from "../transfer/packet.ts";
import { Recycler } from "../transfer/slabs.ts";
import { nameOf, type TransferWatch } from "../transfer/watch.ts";
import type { BlockRange } from "./block-reader.ts";

/**
 * Reads a range of one block from one DataNode. No byte is given out before its checksum has been verified.
 * Each step gives all that has arrived, since a step through each generator above costs as much as checking a packet.
 */
export async function* readReplica(
  client: DfsClient,
  block: LocatedBlock,
  node: DatanodeInfo,
  { start, end, verify, reuse, signal }: BlockRange,
  watch: TransferWatch,
): AsyncGenerator<Buffer[]> {
  const fault = (code: string, what: string): HowdahError =>
    new HowdahError(code, `The DataNode at ${nameOf(node)} ${what}.`);
  const header = { clientName: client.name, baseHeader: { block: block.b, token: block.blockToken } };
  const request = encodeOp("readBlock", { header, offset: start, len: end - start });
  watch.expect();
  const { connection, response } = await ask(client, node, block, request, watch, signal);
  const recycler = reuse ? new Recycler() : undefined;
  let isComplete = false;
  try {
    const info = response.readOpChecksumInfo;
    if (response.status !== "SUCCESS" || !info) throw refusalOf(node, response);
    if (info.chunkOffset > start || info.checksum.bytesPerChecksum <= 0) {
      throw fault("ERR_MALFORMED", "answered a read with an impossible layout");
    }

    // The DataNode widens the range to whole chunks, at both ends.
    let position = info.chunkOffset;
    const faultIn = ({ offsetInBlock, data, sums }: Packet): HowdahError | undefined => {
      if (offsetInBlock !== position || data.length === 0)
        return fault("ERR_MALFORMED", `did not send the bytes at offset ${position}`);
      const at = verify ? findCorruption(info.checksum, data, sums) : -1;
      return at < 0 ? undefined : fault("ERR_CHECKSUM", `has a checksum error at offset ${position + at}`);
    };
    let afterEnd: Packet | undefined;
    while (position < end) {
      recycler?.recycle(connection.takeSpentChunks());
      const pieces: Buffer[] = [];
      let failure: HowdahError | undefined;
      for (const packet of await connection.receive(takePackets, { signal })) {
        if (position >= end) afterEnd = packet;
        else failure = faultIn(packet);
        if (afterEnd || failure) break;
        const { data } = packet;
        const isWhole = position >= start && position + data.length <= end;
        const wanted = isWhole ? data : data.subarray(Math.max(0, start - position), end - position);
        position += data.length;
        if (wanted.length > 0) pieces.push(wanted);
      }
      watch.heard();
      yield pieces;
      watch.expect();
      if (failure) throw failure;
    }
    afterEnd ??= await connection.receive(takePacket, { signal });
    if (!afterEnd.last) return;
    connection.send(encodeDelimited(ClientReadStatus, { status: verify ? "CHECKSUM_OK" : "SUCCESS" }));
    isComplete = true;
  } finally {
    watch.connection = undefined;
    connection.stopListingSpentChunks();
    if (isComplete) client.datanodes.idle.keep(nameOf(node), connection);
    else connection.destroy();
  }
}

/** Uses a connection that an earlier read has left, if there is one. That it has gone stale is not the node's fault. */
async function ask(
  { datanodes, settings }: DfsClient,
  node: DatanodeInfo,
  { blockToken: token }: LocatedBlock,
  request: Buffer,
  watch: TransferWatch,
  signal: AbortSignal | undefined,
): Promise<{ connection: TransferConnection; response: BlockOpResponse }> {
  const options = { timeoutMs: settings.socketTimeoutMs, token, isForReading: true };
  for (;;) {
    const reused = datanodes.idle.take(nameOf(node));
    const connection = reused ?? (await datanodes.connect(node, { ...options, signal: watch.signal }));
    watch.connection = connection;
    try {
      connection.send(request);
      return { connection, response: await connection.receiveMessage(BlockOpResponse, { signal }) };
    } catch (error) {
      connection.destroy();
      if (!reused || codeOf(error) !== "ERR_CONNECTION_LOST") throw error;
    }
  }
}
