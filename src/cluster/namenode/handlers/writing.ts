import { CreateFlag } from "../../../hdfs/flags.ts";
import {
  type AddBlockRequest,
  type CompleteRequest,
  type CreateRequest,
  CreateResponse,
} from "../../../hdfs/proto/client-namenode.gen.ts";
import type { ExtendedBlock, LocatedBlock } from "../../../hdfs/proto/hdfs.gen.ts";
import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import { refusal } from "../../refusals.ts";
import { uuidsOf } from "../blocks/datanodes.ts";
import { blockOn, extendedBlock } from "../blocks/located.ts";
import type { State } from "../state.ts";
import { type Caller, WRITE } from "../tree/caller.ts";
import { type Block, type File, type Folder, type Inode, isBeingWritten, lengthOf } from "../tree/inodes.ts";
import { requireReplication } from "./attributes.ts";
import { statusOf } from "./statuses.ts";
import { addInode, removeInode } from "./tree-changes.ts";

/** The calls of a client that writes a file. */
export function writing(state: State): Handlers<typeof ClientProtocol> {
  return {
    create: state.changing(
      (request, caller) => ({ fs: statusOf(create(state, caller, request)) }),
      CreateResponse,
    ),
    addBlock: state.changing((request) => ({ block: addBlock(state, request) })),

    abandonBlock: state.changing(({ b, src, holder, fileId }) => {
      const file = heldFile(state, src, fileId, holder);
      if (isSame(file.blocks.at(-1), b)) state.log.make({ dropLastBlock: { file: file.id } });
      return {};
    }),

    fsync: state.changing(({ src, client, lastBlockLength = -1, fileId }) => {
      const file = heldFile(state, src, fileId, client);
      // A pipeline recovery may have overtaken this call with a greater length.
      if (lastBlockLength > (file.blocks.at(-1)?.length ?? 0) && !file.tail?.isEnded)
        setLastLength(state, file, lastBlockLength);
      return {};
    }),

    complete: state.changing((request) => {
      complete(state, request);
      return { result: true };
    }),

    renewLease({ clientName }) {
      state.leases.renew(clientName);
      return {};
    },
  };
}

function create(state: State, caller: Caller, request: CreateRequest): Inode {
  const { src, clientName, createFlag, createParent, replication, blockSize } = request;
  requireReplication(src, replication);
  if (blockSize < 1) throw refusal("io", `The block size of ${src} must be positive, and not ${blockSize}.`);
  if (request.ecPolicyName)
    throw refusal("io", `This NameNode has no erasure coding, which ${src} asks for.`);
  const { inode, reached } = caller.locateNew(src);
  caller.require(inode?.parent ?? reached, WRITE);
  if (inode?.children) throw refusal("exists", `${src} already exists as a directory`);
  if (!inode) {
    if (!(createFlag & CreateFlag.CREATE)) throw refusal("notFound", `Can't overwrite non-existent ${src}`);
  } else if (createFlag & CreateFlag.OVERWRITE) {
    caller.require(inode, WRITE);
    // The name is used again, so only a folder that is over its quota refuses, and must do so first.
    state.namespace.quotas.requireRoom(inode.parent as Folder, { names: 1, space: 0 }, 1);
    removeInode(state, inode);
  } else {
    state.leases.requireClosed(inode, "CREATE_FILE", clientName);
    throw refusal("exists", `${src} for client ${clientName} already exists`);
  }
  state.leases.renew(clientName);
  const live = state.datanodes.live.length;
  if (live > 0 && replication > Math.max(live, state.settings.replication))
    state.settings.onTooFewNodes?.(replication, live);
  const file = { replication, blockSize, blocks: [], writer: clientName };
  return addInode(state, caller, state.locate(src), { mode: request.masked.perm, createParent, file });
}

function addBlock(
  state: State,
  { src, clientName, previous, excludeNodes, fileId }: AddBlockRequest,
): LocatedBlock {
  const file = heldFile(state, src, fileId, clientName);
  const isRepeat = file.blocks.at(-1)?.length === 0 && follows(file, file.blocks.at(-2), previous);
  if (!isRepeat) requireLast(file, previous, src);
  if (!isRepeat) requireRoomForBlock(state, file, previous?.numBytes);
  const known = isRepeat ? (file.blocks.at(-1) as Block).holders : [];
  const holders =
    known.length > 0 ? known : state.datanodes.choose(file.replication, file.blockSize, excludeNodes);
  if (holders.length === 0) {
    throw refusal(
      "io",
      `No DataNode can take a block of ${src}: ${state.datanodes.live.length} running, ${excludeNodes.length} excluded by the client. Each needs ${file.blockSize} bytes of free disk.`,
    );
  }
  if (!isRepeat) {
    if (previous) setLastLength(state, file, previous.numBytes ?? 0);
    const { blockId, stamp } = state.namespace.counters;
    state.log.make({
      setLastBlock: { file: file.id, block: { id: blockId + 1, stamp: stamp + 1, length: 0 } },
    });
  }
  const block = file.blocks.at(-1) as Block;
  setPipeline(state, block, holders);
  return blockOn(extendedBlock(state, block), lengthOf(file), holders);
}

/** A block counts in full while it is written, and the one before it now counts for what it holds. */
function requireRoomForBlock(state: State, file: File, endedLength = 0): void {
  const last = file.blocks.at(-1);
  const bytes = last && isBeingWritten(last) ? endedLength : file.blockSize;
  state.namespace.quotas.requireRoom(file.parent as Folder, { names: 0, space: bytes * file.replication });
}

/** Stores which nodes an open file's last block is being written to. */
export function setPipeline(state: State, block: Block, nodes: Block["holders"]): void {
  const { id, writer } = block.file;
  state.log.make({ hold: { file: id, writer: writer as string, tail: { pipeline: uuidsOf(nodes) } } });
  state.replicas.replaceHolders(block, nodes);
}

/**
 * A client calls this once every DataNode has acknowledged the end of the last block. Hadoop also waits for
 * a DataNode's report of the same, and each time that it is late, a Java client sleeps for 400 ms.
 */
function complete(state: State, { src, clientName, last, fileId }: CompleteRequest): void {
  const inode = inodeOf(state, src, fileId);
  const isRepeat =
    inode && !inode.children && inode.writer === undefined && follows(inode, inode.blocks.at(-1), last);
  if (isRepeat) return;
  const file = heldFile(state, src, fileId, clientName);
  requireLast(file, last, src);
  if (last) setLastLength(state, file, last.numBytes ?? 0);
  state.leases.close(file);
}

/** By id where the client gives one, since an open file may have been renamed. */
function inodeOf(state: State, path: string, id: number | undefined): Inode | undefined {
  return id ? state.namespace.inode(id) : state.locate(path).inode;
}

export function heldFile(state: State, path: string, id: number | undefined, client: string): File {
  const inode = inodeOf(state, path, id);
  if (!inode || inode.children) throw refusal("notFound", `File does not exist: ${path}`);
  if (inode.writer !== client) throw refusal("leaseExpired", `${client} does not hold ${path} open.`);
  return inode;
}

function isSame(block: Block | undefined, named: ExtendedBlock | undefined): boolean {
  if (!block || !named) return !block && !named;
  return block.id === Number(named.blockId) && block.stamp === named.generationStamp;
}

/** A client that appends after a full block was never told of it, and names none. */
function follows(file: File, block: Block | undefined, named: ExtendedBlock | undefined): boolean {
  return isSame(block, named) || (!named && block?.length === file.blockSize && !isBeingWritten(block));
}

function requireLast(file: File, named: ExtendedBlock | undefined, path: string): void {
  if (!follows(file, file.blocks.at(-1), named))
    throw refusal("io", `The client is wrong about the last block of ${path}.`);
}

function setLastLength(state: State, file: File, length: number): void {
  const last = file.blocks.at(-1);
  if (!last || last.length === length) return;
  if (length < last.length)
    throw refusal("io", `Block ${last.id} has ${last.length} bytes, and cannot shrink to ${length}.`);
  state.log.make({ setLastBlock: { file: file.id, block: { id: last.id, stamp: last.stamp, length } } });
}
