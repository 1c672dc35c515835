import {
  DeleteResponse,
  type Rename2Request,
  Rename2Response,
  type RenameRequest,
  RenameResponse,
} from "../../../hdfs/proto/client-namenode.gen.ts";
import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import type { FileContent } from "../../proto/edits.gen.ts";
import { refusal } from "../../refusals.ts";
import type { State } from "../state.ts";
import { type Caller, WRITE } from "../tree/caller.ts";
import { type Folder, type Inode, isWithin } from "../tree/inodes.ts";
import { type ResolvedPath, roomFor } from "../tree/paths.ts";

export const MODE_BITS = 0o1777;
/** The owner can always add to, and enter, a folder that was made on the way to something else. */
const OWNER_WRITE_AND_ENTER = 0o300;

interface NewInode {
  mode: number;
  createParent: boolean;
  file?: FileContent;
}

/** Makes what is missing of a path: folders, and at its end a file if one is given. */
export function addInode(
  state: State,
  { user: owner }: Caller,
  place: ResolvedPath,
  { mode, createParent, file }: NewInode,
): Inode {
  const { folder, names } = roomFor(place);
  if (names.length > 1 && !createParent) {
    throw refusal("notFound", `Parent directory doesn't exist: ${place.path.replace(/\/[^/]+\/?$/, "")}`);
  }
  state.namespace.quotas.requireRoom(folder, { names: names.length, space: 0 });
  const time = Date.now();
  const { group } = folder.access;
  const folderMode = (file ? folder.access.mode : mode) | OWNER_WRITE_AND_ENTER;
  let parent = folder.id;
  for (const [index, name] of names.entries()) {
    const id = state.namespace.counters.inodeId + 1;
    const isLast = index === names.length - 1;
    state.log.make({
      time,
      add: {
        id,
        parent,
        name,
        owner,
        group,
        mode: (isLast ? mode : folderMode) & MODE_BITS,
        modified: time,
        accessed: isLast && file ? time : 0,
        file: isLast ? file : undefined,
      },
    });
    parent = id;
  }
  return state.namespace.inode(parent) as Inode;
}

export function removeInode(state: State, { id }: Inode): void {
  state.log.make({ time: Date.now(), remove: { id } });
}

/** The calls that make folders, and that move and remove what exists. */
export function treeChanges(state: State): Handlers<typeof ClientProtocol> {
  return {
    mkdirs: state.changing(({ src, masked, createParent }, caller) => {
      const place = caller.locateNew(src);
      if (!place.inode) {
        caller.require(place.reached, WRITE);
        addInode(state, caller, place, { mode: masked.perm, createParent });
      } else if (!place.inode.children) {
        throw refusal("exists", `Path is not a directory: ${src}`);
      }
      return { result: true };
    }),

    delete: state.changing(({ src, recursive }, caller) => {
      const place = caller.locate(src);
      const { inode } = place;
      caller.requireRemovable(place);
      if (inode) caller.requireEmptiable(inode);
      if (!recursive && inode?.children?.size)
        throw refusal("notEmpty", `\`${src} is non empty': Directory is not empty`);
      if (inode?.parent) removeInode(state, inode);
      return { result: inode?.parent !== undefined };
    }, DeleteResponse),

    rename: state.changing(
      (request, caller) => ({ result: renameIfPossible(state, caller, request) }),
      RenameResponse,
    ),

    rename2: state.changing((request, caller) => {
      rename(state, caller, request);
      return {};
    }, Rename2Response),
  };
}

/** The older rename: it moves into a folder that exists, replaces nothing, and says only whether it could. */
function renameIfPossible(state: State, caller: Caller, { src, dst }: RenameRequest): boolean {
  const source = caller.locate(src);
  const { inode } = source;
  let target = caller.locateNew(dst);
  if (!inode?.parent) return false;
  if (target.inode?.children) target = caller.locateNew(`${dst.replace(/\/$/, "")}/${inode.name}`);
  caller.requireRemovable(source);
  caller.require(target.inode?.parent ?? target.reached, WRITE);
  if (target.inode) return target.inode === inode;
  const { folder, names } = roomFor(target);
  if (names.length > 1 || isWithin(folder, inode)) return false;
  state.namespace.quotas.requireRoomToMove(inode, folder);
  move(state, inode, folder, names[0] as string);
  return true;
}

function rename(
  state: State,
  caller: Caller,
  { src, dst, overwriteDest, moveToTrash }: Rename2Request,
): void {
  const source = caller.locate(src);
  const target = caller.locateNew(dst);
  const { inode } = source;
  const replaced = target.inode;
  caller.requireRemovable(source);
  if (!inode) throw refusal("notFound", `rename source ${src} is not found.`);
  // Whoever empties the trash will delete it.
  if (moveToTrash) caller.requireEmptiable(inode);
  caller.require(replaced?.parent ?? target.reached, WRITE);
  if (!inode.parent) throw refusal("io", "rename source cannot be the root");
  if (replaced === inode) throw refusal("exists", `The source ${src} and destination ${dst} are the same`);
  if (isWithin(target.reached, inode))
    throw refusal("io", `Rename destination ${dst} is a directory or file under source ${src}`);
  if (replaced) {
    if (!replaced.parent) throw refusal("io", "rename destination cannot be the root");
    if (!replaced.children !== !inode.children)
      throw refusal("io", `Source ${src} and destination ${dst} must both be directories`);
    if (!overwriteDest) throw refusal("exists", `rename destination ${dst} already exists`);
    if (replaced.children?.size) throw refusal("io", `rename destination directory is not empty: ${dst}`);
    caller.requireRemovable(target);
    state.namespace.quotas.requireRoomToMove(inode, replaced.parent, replaced);
    removeInode(state, replaced);
    move(state, inode, replaced.parent, replaced.name);
  } else {
    const { folder, names } = roomFor(target);
    if (names.length > 1) throw refusal("notFound", `rename destination parent ${dst} not found.`);
    state.namespace.quotas.requireRoomToMove(inode, folder);
    move(state, inode, folder, names[0] as string);
  }
}

function move(state: State, { id }: Inode, folder: Folder, name: string): void {
  state.log.make({ time: Date.now(), move: { id, parent: folder.id, name } });
}
