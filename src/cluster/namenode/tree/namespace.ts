import { IdTable } from "../../id-table.ts";
import type {
  AddInode,
  Counters,
  Edit,
  FileContent,
  HoldFile,
  Identity,
  JoinFiles,
  MoveInode,
  SetLastBlock,
  SetTokenRecord,
  SetXattrs,
  StoredBlock,
  StoredXattr,
  UpdateInode,
} from "../../proto/edits.gen.ts";
import {
  type Access,
  type Block,
  ENDED,
  File,
  type Folder,
  type Inode,
  newFolder,
  small,
  walk,
} from "./inodes.ts";
import { Quotas } from "./quotas.ts";
import { Replies } from "./retry-cache.ts";

/** Numbering starts where Hadoop's does, since tools show these numbers. */
const ROOT_ID = 16_385;
const FIRST_COUNTERS: Counters = { inodeId: ROOT_ID, blockId: 2 ** 30, stamp: 1000 };
const NOBODY: Block["holders"] = [];

/**
 * All that a NameNode must remember. Only `apply` changes it, so an edit has the same effect when it is
 * made, when it is replayed, and on another NameNode that follows the journal.
 */
export class Namespace {
  readonly root = newFolder(ROOT_ID, "", { owner: "", group: "", mode: 0 }, 0, 0);
  readonly counters = { ...FIRST_COUNTERS };
  readonly blocks = new IdTable<Block>();
  readonly openFiles = new Set<File>();
  readonly quotas = new Quotas();
  readonly xattrs = new Map<Inode, StoredXattr[]>();
  readonly replies = new Replies();
  /** Kept also while the cluster runs without security. */
  readonly tokenRecords = new Map<string, Uint8Array>();
  /** Undefined until the first edit. */
  identity: Identity | undefined;
  onBlockRemoved: (block: Block) => void = () => {};
  readonly #inodes = new IdTable<Inode>();
  readonly #accesses = new Map<string, Access>();
  #lastAccess = this.root.access;

  constructor() {
    this.#inodes.add(this.root);
  }

  inode(id: number): Inode | undefined {
    return this.#inodes.get(id);
  }

  apply(edit: Edit): void {
    const resized = this.quotas.isEmpty ? undefined : resizedBy(edit);
    if (resized === undefined) this.#apply(edit);
    else this.quotas.resizing(this.#existing(resized), () => this.#apply(edit));
  }

  #apply(edit: Edit): void {
    const { time } = edit;
    if (edit.add) this.#add(edit.add, time);
    else if (edit.remove) this.#remove(this.#existing(edit.remove.id), time);
    else if (edit.move) this.#move(edit.move, time);
    else if (edit.update) this.#update(edit.update);
    else if (edit.setLastBlock) this.#setLastBlock(edit.setLastBlock);
    else if (edit.dropLastBlock) this.#dropLastBlock(this.#existing(edit.dropLastBlock.file));
    else if (edit.hold) this.#hold(edit.hold);
    else if (edit.close) this.#close(this.#existing(edit.close.file), time);
    else if (edit.join) this.#join(edit.join, time);
    else if (edit.setQuota) this.quotas.set(this.#existing(edit.setQuota.id), edit.setQuota.limits);
    else if (edit.setXattrs) this.#setXattrs(edit.setXattrs);
    else if (edit.reply) this.replies.remember(edit.reply.call, edit.reply.response, edit.reply.time);
    else if (edit.setTokenRecord) this.#setTokenRecord(edit.setTokenRecord);
    else if (edit.counters) Object.assign(this.counters, edit.counters);
    else if (edit.identity) this.identity = edit.identity;
    else throw new Error("an edit is of an unknown kind");
  }

  /** The fewest edits that build this namespace from an empty one: a checkpoint. */
  *asEdits(): Generator<Edit> {
    yield { identity: this.identity };
    yield { counters: { ...this.counters } };
    let previous: Access | undefined;
    for (const inode of walk(this.root)) {
      const { id, name, parent, access, modified, accessed } = inode;
      const { mode } = access;
      const { owner, group }: Partial<Access> = access === previous ? {} : access;
      previous = access;
      const file = inode.children ? undefined : contentOf(inode);
      yield parent
        ? { add: { id, parent: parent.id, name, owner, group, mode, modified, accessed, file } }
        : { update: { id, owner, group, mode, modified, accessed } };
    }
    for (const [{ id }, limits] of this.quotas.entries()) yield { setQuota: { id, limits } };
    for (const [{ id }, xattrs] of this.xattrs) yield { setXattrs: { id, xattrs } };
    for (const [name, value] of this.tokenRecords)
      yield { setTokenRecord: { name, value: Buffer.from(value) } };
    for (const [call, result, time] of this.replies.entries()) {
      yield { reply: { call, time, response: Buffer.from(result) } };
    }
  }

  #add(added: AddInode, time: number | undefined): void {
    const { id, name, modified, accessed, file } = added;
    const { owner = this.#lastAccess.owner, group = this.#lastAccess.group, mode } = added;
    const access = this.#shared({ owner, group, mode });
    const inode = file
      ? new File(added, access, file)
      : newFolder(small(id), name, access, modified, accessed);
    if (file && !inode.children) {
      inode.blocks = file.blocks.map((block) => this.#newBlock(inode, block));
      if (file.writer !== undefined) this.openFiles.add(inode);
    }
    this.#inodes.add(inode);
    this.counters.inodeId = Math.max(this.counters.inodeId, id);
    this.#attach(inode, this.#existing(added.parent), time);
  }

  #remove(top: Inode, time: number | undefined): void {
    this.#detach(top, time);
    for (const inode of walk(top)) {
      this.#inodes.remove(inode);
      this.xattrs.delete(inode);
      if (inode.children) {
        this.quotas.set(inode, []);
        continue;
      }
      this.openFiles.delete(inode);
      for (const block of inode.blocks) this.#forget(block);
    }
  }

  #move({ id, parent, name }: MoveInode, time: number | undefined): void {
    const inode = this.#existing(id);
    this.#detach(inode, time);
    inode.name = name;
    this.#attach(inode, this.#existing(parent), time);
  }

  #update(update: UpdateInode): void {
    const inode = this.#existing(update.id);
    const { owner = inode.access.owner, group = inode.access.group, mode = inode.access.mode } = update;
    inode.access = this.#shared({ owner, group, mode });
    inode.modified = update.modified ?? inode.modified;
    inode.accessed = update.accessed ?? inode.accessed;
    if (!inode.children) inode.replication = update.replication ?? inode.replication;
  }

  #setLastBlock({ file: id, block }: SetLastBlock): void {
    const file = this.#existing<File>(id);
    const last = file.blocks.at(-1);
    if (last?.id === block.id) {
      last.stamp = small(block.stamp);
      last.length = small(block.length);
      this.#count(block);
    } else {
      file.blocks = file.blocks.concat(this.#newBlock(file, block));
    }
  }

  #dropLastBlock(file: File): void {
    this.#forget(file.blocks.at(-1) as Block);
    file.blocks = file.blocks.slice(0, -1);
    file.hold &&= { ...file.hold, tail: ENDED };
  }

  #hold({ file: id, writer, tail }: HoldFile): void {
    const file = this.#existing<File>(id);
    file.hold = { writer, tail };
    this.openFiles.add(file);
    this.counters.stamp = Math.max(this.counters.stamp, tail.recoveryId ?? 0);
  }

  #close(file: File, time: number | undefined): void {
    file.hold = undefined;
    this.openFiles.delete(file);
    file.modified = time ?? file.modified;
  }

  #join({ target, sources }: JoinFiles, time: number | undefined): void {
    const file = this.#existing<File>(target);
    const moved = sources.flatMap((id) => {
      const source = this.#existing<File>(id);
      const { blocks } = source;
      this.quotas.resizing(source, () => {
        source.blocks = [];
      });
      this.#remove(source, time);
      return blocks;
    });
    for (const block of moved) block.file = file;
    file.blocks = file.blocks.concat(moved);
    file.modified = time ?? file.modified;
  }

  #setXattrs({ id, xattrs }: SetXattrs): void {
    const inode = this.#existing(id);
    // A value is a view of the whole request or record that it came in.
    const copies = xattrs.map((xattr) => ({
      ...xattr,
      value: xattr.value && Buffer.from(new Uint8Array(xattr.value).buffer),
    }));
    if (copies.length > 0) this.xattrs.set(inode, copies);
    else this.xattrs.delete(inode);
  }

  #setTokenRecord({ name, value }: SetTokenRecord): void {
    if (value) this.tokenRecords.set(name, new Uint8Array(value));
    else this.tokenRecords.delete(name);
  }

  #attach(inode: Inode, parent: Folder, time: number | undefined): void {
    inode.parent = parent;
    parent.children.add(inode);
    if (time !== undefined) parent.modified = time;
    this.quotas.charge(inode, 1);
  }

  #detach(inode: Inode, time: number | undefined): void {
    const parent = inode.parent as Folder;
    parent.children.remove(inode);
    if (time !== undefined) parent.modified = time;
    this.quotas.charge(inode, -1);
  }

  #newBlock(file: File, { id, stamp, length }: StoredBlock): Block {
    const block = { id: small(id), stamp: small(stamp), length: small(length), file, holders: NOBODY };
    this.blocks.add(block);
    this.#count(block);
    return block;
  }

  #count({ id, stamp }: StoredBlock): void {
    this.counters.blockId = Math.max(this.counters.blockId, id);
    this.counters.stamp = Math.max(this.counters.stamp, stamp);
  }

  #forget(block: Block): void {
    this.blocks.remove(block);
    this.onBlockRemoved(block);
  }

  #shared({ owner, group, mode }: Access): Access {
    const last = this.#lastAccess;
    // Neighbours mostly agree, which spares a restart a million keys.
    if (last.owner === owner && last.group === group && last.mode === mode) return last;
    const key = JSON.stringify([owner, group, mode]);
    this.#lastAccess = this.#accesses.get(key) ?? { owner, group, mode };
    this.#accesses.set(key, this.#lastAccess);
    return this.#lastAccess;
  }

  #existing<Kind extends Inode = Inode>(id: number): Kind {
    const inode = this.#inodes.get(id);
    if (!inode) throw new Error(`an edit names inode ${id}, which does not exist`);
    return inode as Kind;
  }
}

/** The file whose space an edit may change. */
function resizedBy({ setLastBlock, dropLastBlock, hold, close, join, update }: Edit): number | undefined {
  const relabelled = update?.replication === undefined ? undefined : update.id;
  return (setLastBlock ?? dropLastBlock ?? hold ?? close)?.file ?? join?.target ?? relabelled;
}

function contentOf({ replication, blockSize, blocks, writer, tail }: File): FileContent {
  return { replication, blockSize, blocks: [...blocks], writer, tail };
}
