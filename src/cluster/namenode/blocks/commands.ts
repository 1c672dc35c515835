import type { Block } from "../../../hdfs/proto/hdfs.gen.ts";
import type { BlockCommand, DatanodeCommand } from "../../proto/datanode.gen.ts";
import type { KnownDatanode } from "./datanodes.ts";

const MAX_DELETES_PER_HEARTBEAT = 10_000;

/** Takes the work that waits for a DataNode, as the answer to its heartbeat. */
export function takeCommands(
  { toRecover, toDelete, toCopy, toCheck }: KnownDatanode,
  blockPoolId: string,
): DatanodeCommand[] {
  const commands: DatanodeCommand[] = [];
  function order(action: BlockCommand["action"], blocks: Block[], targets: KnownDatanode[]): void {
    if (blocks.length === 0) return;
    const blkCmd: BlockCommand = {
      action,
      blockPoolId,
      blocks,
      targets: targets.map((node) => ({ datanodes: [node.info] })),
      targetStorageUuids: targets.map((node) => ({ storageUuids: [node.storageId] })),
      targetStorageTypes: targets.map(() => ({ storageTypes: ["DISK"] })),
    };
    commands.push({ cmdType: "BlockCommand", blkCmd });
  }

  if (toRecover.size > 0) {
    commands.push({ cmdType: "BlockRecoveryCommand", recoveryCmd: { blocks: [...toRecover.values()] } });
    toRecover.clear();
  }
  const length = Math.min(toDelete.length, MAX_DELETES_PER_HEARTBEAT);
  order(
    "INVALIDATE",
    Array.from({ length }, () => toDelete.shift() as Block),
    [],
  );
  const copies = toCopy.splice(0);
  order(
    "TRANSFER",
    copies.map(({ block }) => block),
    copies.map(({ target }) => target),
  );
  // A copy to nowhere is a check.
  order("TRANSFER", [...toCheck.values()], []);
  toCheck.clear();
  return commands;
}
