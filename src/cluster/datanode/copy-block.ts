import { HowdahError } from "../../base/errors.ts";
import { BlockOpResponse, type OpTransferBlock } from "../../hdfs/proto/data-transfer.gen.ts";
import { encodeOp } from "../../hdfs/transfer/ops.ts";
import { type DataNodeContext, NO_TOKEN, transferAddressOf } from "./context.ts";
import { visibleLengthOf } from "./replica.ts";
import { sendRange } from "./send-block.ts";
import { nextHop } from "./write-block.ts";

/**
 * Copies a replica to other DataNodes. A client asks for that to mend its pipeline, and waits for the copy.
 * The NameNode, whose name is empty, hears of it from the nodes that get it.
 */
export async function transferBlock(context: DataNodeContext, request: OpTransferBlock): Promise<void> {
  const { clientName, baseHeader } = request.header;
  const [target] = request.targets;
  if (!target) return;
  await context.read(baseHeader.block, async (reader, replica) => {
    const { checksum } = reader;
    const length = visibleLengthOf(replica);
    if (replica.open && !clientName) throw new HowdahError("ERR_PIPELINE", "It is being written.");
    const stage = replica.open ? "TRANSFER_RBW" : "TRANSFER_FINALIZED";
    const block = context.blockOf({ ...replica, length });
    const connection = await context.connect(request.targets, block);
    const token = baseHeader.token ?? context.guard?.writeToken(block) ?? NO_TOKEN;
    try {
      connection.send(
        encodeOp("writeBlock", {
          ...nextHop(request),
          header: { clientName, baseHeader: { block, token } },
          stage: clientName ? stage : "PIPELINE_SETUP_CREATE",
          pipelineSize: 0,
          minBytesRcvd: 0,
          maxBytesRcvd: 0,
          latestGenerationStamp: 0,
          requestedChecksum: checksum,
        }),
      );
      await sendRange(connection, reader, { offset: 0, length, checksum, verify: true });
      if (!clientName) return;
      const { status, message } = await connection.receiveMessage(BlockOpResponse);
      if (status !== "SUCCESS") {
        throw new HowdahError("ERR_PIPELINE", message ?? `${transferAddressOf(target)} answered ${status}.`);
      }
    } finally {
      connection.end();
    }
  });
}
