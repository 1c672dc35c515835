/** Files and folders as the wire shows them. */
import type { HdfsFileStatus, LocatedBlock, LocatedBlocks } from "../../../hdfs/proto/hdfs.gen.ts";
import { NO_BYTES } from "../../../hdfs/transfer/packet.ts";
import { presentFirst } from "../blocks/datanodes.ts";
import { blockOn, extendedBlock } from "../blocks/located.ts";
import type { State } from "../state.ts";
import { type Block, type File, type Inode, isBeingWritten, lengthOf } from "../tree/inodes.ts";

/** `name` is empty unless the status is part of a folder's listing. */
export function statusOf(inode: Inode, name = "", locations?: LocatedBlocks): HdfsFileStatus {
  const file = inode.children ? undefined : inode;
  return {
    fileType: file ? "IS_FILE" : "IS_DIR",
    path: name === "" ? NO_BYTES : Buffer.from(name),
    length: file ? lengthOf(file) : 0,
    permission: { perm: inode.access.mode },
    owner: inode.access.owner,
    group: inode.access.group,
    modificationTime: inode.modified,
    accessTime: inode.accessed,
    blockReplication: file?.replication ?? 0,
    blocksize: file?.blockSize ?? 0,
    locations,
    fileId: inode.id,
    childrenNum: inode.children?.size ?? 0,
    flags: 0,
  };
}

/** Nodes that have gone quiet come last. With no sound replica, a reader may still get something from a damaged one. */
export function locatedBlock(state: State, block: Block, offset: number): LocatedBlock {
  const sound = presentFirst(block.holders);
  const damaged = sound.length === 0 ? state.replicas.damagedHolders(block) : [];
  const located = blockOn(extendedBlock(state, block), offset, damaged.length > 0 ? damaged : sound);
  located.corrupt = damaged.length > 0;
  return located;
}

/** The blocks that hold `length` bytes from `offset`. The file's length leaves out a block being written. */
export function locatedBlocks(state: State, file: File, offset = 0, length = Infinity): LocatedBlocks {
  const blocks: LocatedBlock[] = [];
  let end = 0;
  for (const block of file.blocks) {
    const start = end;
    end += block.length;
    // The block at `offset` is given even for an empty range.
    if (blocks.length === 0 ? end > offset : start < offset + length)
      blocks.push(locatedBlock(state, block, start));
  }
  const last = file.blocks.at(-1);
  return {
    fileLength: last && isBeingWritten(last) ? end - last.length : end,
    blocks,
    underConstruction: file.writer !== undefined,
    lastBlock: last && locatedBlock(state, last, end - last.length),
    isLastBlockComplete: last !== undefined && !isBeingWritten(last),
  };
}
