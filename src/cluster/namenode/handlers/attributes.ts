import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import type { UpdateInode } from "../../proto/edits.gen.ts";
import { refusal } from "../../refusals.ts";
import type { State } from "../state.ts";
import { WRITE } from "../tree/caller.ts";
import type { Folder, Inode } from "../tree/inodes.ts";
import { existing } from "../tree/paths.ts";
import { spaceOf } from "../tree/quotas.ts";
import { MODE_BITS } from "./tree-changes.ts";

const MAX_REPLICATION = 512;
const UNCHANGED = -1;

/** The calls that relabel a file or folder. */
export function attributes(state: State): Handlers<typeof ClientProtocol> {
  function update({ id }: Inode, values: Omit<UpdateInode, "id">): object {
    state.log.make({ update: { id, ...values } });
    return {};
  }

  return {
    setPermission: state.changing(({ src, permission }, caller) => {
      const inode = existing(caller.locate(src));
      caller.requireOwner(inode);
      return update(inode, { mode: permission.perm & MODE_BITS });
    }),

    setOwner: state.changing(({ src, username: owner, groupname: group }, caller) => {
      const inode = existing(caller.locate(src));
      const { user, isSuperuser } = caller;
      caller.requireOwner(inode);
      if (!isSuperuser && owner !== undefined && owner !== user) {
        throw refusal("denied", `User ${user} is not a super user (non-super user cannot change owner).`);
      }
      if (!isSuperuser && group !== undefined && !caller.isIn(group)) {
        throw refusal("denied", `User ${user} does not belong to ${group}`);
      }
      return update(inode, { owner, group });
    }),

    setTimes: state.changing(({ src, mtime, atime }, caller) => {
      const inode = existing(caller.locate(src));
      caller.require(inode, WRITE);
      return update(inode, {
        modified: mtime === UNCHANGED ? undefined : mtime,
        accessed: atime === UNCHANGED ? undefined : atime,
      });
    }),

    setReplication: state.changing(({ src, replication }, caller) => {
      requireReplication(src, replication);
      const { inode } = caller.locate(src);
      if (inode) caller.require(inode, WRITE);
      if (!inode || inode.children) return { result: false };
      const space = (spaceOf(inode) / inode.replication) * (replication - inode.replication);
      state.namespace.quotas.requireRoom(inode.parent as Folder, { names: 0, space });
      update(inode, { replication });
      state.replicas.unsettle(inode);
      return { result: true };
    }),
  };
}

export function requireReplication(path: string, replication: number): void {
  if (replication >= 1 && replication <= MAX_REPLICATION) return;
  throw refusal(
    "io",
    `The replication of ${path} must be from 1 to ${MAX_REPLICATION}, and not ${replication}.`,
  );
}
