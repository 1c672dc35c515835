import { CreateFlag } from "../../../hdfs/flags.ts";
import {
  type AppendRequest,
  AppendResponse,
  type ConcatRequest,
  ConcatResponse,
  type TruncateRequest,
} from "../../../hdfs/proto/client-namenode.gen.ts";
import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import { refusal } from "../../refusals.ts";
import { uuidsOf } from "../blocks/datanodes.ts";
import type { State } from "../state.ts";
import { type Caller, READ, WRITE } from "../tree/caller.ts";
import { ENDED, type Folder, lengthOf } from "../tree/inodes.ts";
import { locatedBlock, statusOf } from "./statuses.ts";

/** The calls that go back to a file that was written before. */
export function reopening(state: State): Handlers<typeof ClientProtocol> {
  return {
    append: state.changing((request, caller) => append(state, caller, request), AppendResponse),
    truncate: state.changing((request, caller) => ({ result: truncate(state, caller, request) })),
    recoverLease: state.changing(({ src }, caller) => ({
      result: state.leases.recover(caller.file(src, WRITE)),
    })),
    concat: state.changing((request, caller) => {
      concat(state, caller, request);
      return {};
    }, ConcatResponse),
  };
}

function append(state: State, caller: Caller, { src, clientName, flag = 0 }: AppendRequest): AppendResponse {
  const { inode: file } = caller.locate(src);
  if (!file)
    throw refusal("notFound", `Failed to append to non-existent file ${src} for client ${clientName}`);
  if (file.children)
    throw refusal("exists", `Cannot append to directory ${src}; already exists as a directory.`);
  caller.require(file, WRITE);
  state.leases.requireClosed(file, "APPEND_FILE", clientName);
  const last = file.blocks.at(-1);
  const wantsNewBlock = (flag & CreateFlag.NEW_BLOCK) !== 0;
  const goesOn = last && !wantsNewBlock && last.length < file.blockSize;
  if (goesOn && !last.holders.some((node) => node.isLive)) {
    throw refusal("io", `Cannot append to ${src}: no DataNode has its last block. Start the one that does.`);
  }
  const space = goesOn ? (file.blockSize - last.length) * file.replication : 0;
  state.namespace.quotas.requireRoom(file.parent as Folder, { names: 0, space });
  state.leases.renew(clientName);
  state.log.make({
    hold: { file: file.id, writer: clientName, tail: goesOn ? { pipeline: uuidsOf(last.holders) } : ENDED },
  });
  const block =
    last && (goesOn || wantsNewBlock) ? locatedBlock(state, last, lengthOf(file) - last.length) : undefined;
  return { block, stat: statusOf(file) };
}

/** True if the file is ready for writing again, and false while the DataNodes cut its last block. */
function truncate(state: State, caller: Caller, { src, newLength, clientName }: TruncateRequest): boolean {
  if (newLength < 0)
    throw refusal("illegalArgument", `Cannot truncate to a negative file size: ${newLength}.`);
  const file = caller.file(src, WRITE);
  if (file.tail?.isTruncated && lengthOf(file) === newLength) return false;
  state.leases.requireClosed(file, "TRUNCATE_FILE", clientName);
  let length = lengthOf(file);
  if (newLength > length) {
    throw refusal(
      "illegalArgument",
      `Cannot truncate to a larger file size. Current size: ${length}, truncate size: ${newLength}.`,
    );
  }
  if (newLength === length) return true;
  state.log.make({ update: { id: file.id, modified: Date.now() } });
  for (let last = file.blocks.at(-1); last && length > newLength; last = file.blocks.at(-1)) {
    length -= last.length;
    if (length < newLength) state.leases.truncate(last, newLength - length);
    else state.log.make({ dropLastBlock: { file: file.id } });
  }
  return file.writer === undefined;
}

function concat(state: State, caller: Caller, { trg, srcs }: ConcatRequest): void {
  const refuse = (problem: string): Error => refusal("illegalArgument", `concat: ${problem}`);
  if (srcs.length === 0) throw refuse("no sources given");
  const target = caller.file(trg, WRITE);
  if (target.writer !== undefined) throw refuse(`target file ${trg} is under construction`);
  const sources = srcs.map((src) => {
    const source = caller.file(src, READ);
    caller.requireRemovable(caller.locate(src));
    if (source.parent !== target.parent)
      throw refuse(`source file ${src} is not in the same directory as ${trg}`);
    if (source === target) throw refuse(`source file ${src} is the target`);
    if (source.writer !== undefined || source.blocks.length === 0)
      throw refuse(`source file ${src} is empty or under construction`);
    if (source.blockSize > target.blockSize)
      throw refuse(`source file ${src} has a larger block size than ${trg}`);
    return source;
  });
  if (new Set(sources).size < sources.length) throw refuse("at least two of the source files are the same");
  const space = sources.reduce(
    (sum, source) => sum + lengthOf(source) * (target.replication - source.replication),
    0,
  );
  state.namespace.quotas.requireRoom(target.parent as Folder, { names: 0, space });
  state.log.make({ time: Date.now(), join: { target: target.id, sources: sources.map(({ id }) => id) } });
  state.replicas.unsettle(target);
}
