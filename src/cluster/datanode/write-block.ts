import { HowdahError, messageOf } from "../../base/errors.ts";
import { BlockOpResponse, type OpWriteBlock } from "../../hdfs/proto/data-transfer.gen.ts";
import type { TransferConnection } from "../../hdfs/transfer/connection.ts";
import { encodeOp } from "../../hdfs/transfer/ops.ts";
import { MAX_PACKET_BYTES } from "../../hdfs/transfer/packet.ts";
import type { Respond } from "./context.ts";
import { type DataNodeContext, transferAddressOf } from "./context.ts";
import { type PipelineLinks, receiveBlock, receiveCopy } from "./receive-block.ts";
import { type Replica, visibleLengthOf } from "./replica.ts";
import type { ReplicaWriter } from "./replica-writer.ts";

/** A refusal that names the DataNode at fault, so that the client can ask for a pipeline without it. */
export class BadLinkError extends HowdahError {
  readonly link: string;

  constructor(link: string, message: string) {
    super("ERR_PIPELINE", message);
    this.link = link;
  }
}

type Route = Pick<OpWriteBlock, "targets" | "targetStorageTypes" | "targetStorageIds">;

/** Takes this node's place in a pipeline: for a new block, an append, a recovery, or a copy from another node. */
export async function writeBlock(
  context: DataNodeContext,
  upstream: TransferConnection,
  request: OpWriteBlock,
  respond: Respond,
): Promise<void> {
  const { stage, header, requestedChecksum: checksum } = request;
  const id = Number(header.baseHeader.block.blockId);
  checkWrite(request, context.poolId);
  if (context.isRestarting) throw new HowdahError("ERR_CLOSED", "This DataNode is restarting.");
  const downstream = await connectDownstream(context, request);
  const writer = await context.store
    .withBlock(id, (replica) => openWriter(context, request, replica))
    .catch((error: unknown) => {
      downstream?.destroy();
      throw error;
    });
  const pipeline: PipelineLinks = { upstream, downstream, writer, checksum };
  writer.onInterrupt = () => {
    upstream.destroy();
    downstream?.destroy();
  };
  try {
    if (isCopy(request)) {
      await storeCopy(context, pipeline, request);
      if (header.clientName) respond();
    } else if (stage === "PIPELINE_CLOSE_RECOVERY") {
      await writer.finish();
      respond({ firstBadLink: "" });
    } else {
      respond({ firstBadLink: "" });
      context.writers.add(upstream);
      await receiveBlock(pipeline);
    }
  } finally {
    context.writers.delete(upstream);
    downstream?.end();
    await writer.close();
  }
}

/** What the first of the targets is told of its own storage and of the nodes after it. */
export function nextHop(route: Route): Route & Pick<OpWriteBlock, "storageType" | "storageId"> {
  const [storageType, ...targetStorageTypes] = route.targetStorageTypes;
  const [storageId, ...targetStorageIds] = route.targetStorageIds;
  return { targets: route.targets.slice(1), storageType, targetStorageTypes, storageId, targetStorageIds };
}

function isCopy({ stage, header }: OpWriteBlock): boolean {
  return header.clientName === "" || stage === "TRANSFER_RBW" || stage === "TRANSFER_FINALIZED";
}

async function openWriter(
  context: DataNodeContext,
  request: OpWriteBlock,
  present: Replica | undefined,
): Promise<ReplicaWriter> {
  const { store, recoveries } = context;
  const { stage, header, minBytesRcvd, requestedChecksum: checksum } = request;
  const { block } = header.baseHeader;
  const [id, stamp] = [Number(block.blockId), Math.max(block.generationStamp, request.latestGenerationStamp)];
  const newest = Math.max(present?.stamp ?? 0, recoveries.get(id) ?? 0);
  if (newest > stamp) {
    const message = `Block ${id} has gone on to stamp ${newest}, so a writer with stamp ${stamp} has lost it.`;
    throw new HowdahError("ERR_PIPELINE", message);
  }

  if (isCopy(request) || stage === "PIPELINE_SETUP_CREATE") {
    // A client mends its pipeline with a node that is not in it, so whatever that node holds is left over.
    const isLeftOver = isCopy(request) && (header.clientName !== "" || present?.open !== undefined);
    if (present && (present.stamp < stamp || isLeftOver)) await store.remove(present);
    return store.create({ id, stamp, checksum, isCopy: isCopy(request) });
  }

  const replica = context.find(block);
  await store.stopWriter(id);
  // What was not acknowledged may not have been checked by any node, and the client sends it again.
  const length = visibleLengthOf(replica);
  if (stage === "PIPELINE_SETUP_STREAMING_RECOVERY" ? length < minBytesRcvd : length !== minBytesRcvd) {
    const message = `Block ${id} has ${length} bytes here, and its writer expects ${minBytesRcvd}.`;
    throw new HowdahError("ERR_PIPELINE", message);
  }
  return store.reopen(replica, stamp, length);
}

async function storeCopy(
  { store }: DataNodeContext,
  pipeline: PipelineLinks,
  request: OpWriteBlock,
): Promise<void> {
  const { writer } = pipeline;
  const { replica } = writer;
  const length = request.header.baseHeader.block.numBytes ?? 0;
  try {
    await receiveCopy(pipeline);
    if (replica.length < length) {
      throw new HowdahError(
        "ERR_MALFORMED",
        `A copy of block ${replica.id} ended at ${replica.length} of ${length} bytes.`,
      );
    }
    await (request.stage === "TRANSFER_RBW" ? writer.keepOpen(length) : writer.finish());
  } catch (error) {
    await writer.close();
    await store.withBlock(replica.id, async (present) => present === replica && store.remove(replica));
    throw error;
  }
}

async function connectDownstream(
  context: DataNodeContext,
  request: OpWriteBlock,
): Promise<TransferConnection | undefined> {
  const [next] = request.targets;
  if (!next) return undefined;
  const address = transferAddressOf(next);
  let connection: TransferConnection | undefined;
  try {
    connection = await context.connect(request.targets, request.header.baseHeader.block);
    connection.send(encodeOp("writeBlock", { ...request, ...nextHop(request) }));
    if (isCopy(request)) return connection;
    const { status, firstBadLink, message } = await connection.receiveMessage(BlockOpResponse);
    if (status === "SUCCESS") return connection;
    throw new BadLinkError(firstBadLink || address, message ?? `${address} answered ${status}.`);
  } catch (error) {
    connection?.destroy();
    // One more copy is better than none, and the NameNode asks again for the rest.
    if (isCopy(request)) return undefined;
    throw error instanceof BadLinkError ? error : new BadLinkError(address, messageOf(error));
  }
}

function checkWrite(request: OpWriteBlock, poolId: string): void {
  const { stage, header, requestedChecksum, latestGenerationStamp } = request;
  if (stage === "DATA_STREAMING" || stage === "PIPELINE_CLOSE") {
    throw new HowdahError("ERR_UNSUPPORTED", `A pipeline cannot be opened at stage ${stage}.`);
  }
  const { block } = header.baseHeader;
  const numbers = [Number(block.blockId), block.generationStamp, latestGenerationStamp];
  if (block.poolId !== poolId || !numbers.every((each) => Number.isSafeInteger(each) && each >= 0)) {
    throw new HowdahError(
      "ERR_MALFORMED",
      `Block ${block.blockId} was not given out by this cluster's NameNode.`,
    );
  }
  const { bytesPerChecksum } = requestedChecksum;
  if (bytesPerChecksum < 1 || bytesPerChecksum > MAX_PACKET_BYTES / 4) {
    const message = `A checksum must cover from 1 byte to 4 MiB, and not ${bytesPerChecksum} bytes.`;
    throw new HowdahError("ERR_MALFORMED", message);
  }
}
