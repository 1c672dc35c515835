/** The namespace's objects. There are millions, so each field counts, and what repeats is shared. */
import type { AddInode, FileContent, Tail } from "../../proto/edits.gen.ts";
import type { KnownDatanode } from "../blocks/datanodes.ts";
import { Children } from "./children.ts";

/** One object serves every inode that has these values. */
export interface Access {
  readonly owner: string;
  readonly group: string;
  readonly mode: number;
}

interface Attributes {
  readonly id: number;
  name: string;
  /** Undefined for the root. */
  parent: Folder | undefined;
  access: Access;
  modified: number;
  accessed: number;
}

export interface Folder extends Attributes {
  readonly children: Children<Inode>;
}

const NO_BLOCKS: readonly Block[] = [];
const TIME_STEP = 2 ** 30;

export class File implements Attributes {
  declare readonly children?: undefined;
  readonly id: number;
  name: string;
  parent: Folder | undefined;
  access: Access;
  replication: number;
  readonly blockSize: number;
  /** Set while the file is open. */
  hold: { readonly writer: string; readonly tail: Tail | undefined } | undefined;
  /** Most files have one block, and an array around it would be a sixth of their memory. */
  #content: Block | readonly Block[] = NO_BLOCKS;
  // Each time is two small integers. As one number it would be an object of its own, for the collector to visit.
  #modifiedHigh = 0;
  #modifiedLow = 0;
  #accessedHigh = 0;
  #accessedLow = 0;

  constructor({ id, name, modified, accessed }: AddInode, access: Access, content: FileContent) {
    const { replication, blockSize, writer, tail } = content;
    this.id = small(id);
    this.name = name;
    this.access = access;
    this.modified = modified;
    this.accessed = accessed;
    this.replication = replication;
    this.blockSize = small(blockSize);
    this.hold = writer === undefined ? undefined : { writer, tail };
  }

  get modified(): number {
    return this.#modifiedHigh * TIME_STEP + this.#modifiedLow;
  }

  set modified(time: number) {
    this.#modifiedHigh = small(Math.trunc(time / TIME_STEP));
    this.#modifiedLow = (time - this.#modifiedHigh * TIME_STEP) | 0;
  }

  get accessed(): number {
    return this.#accessedHigh * TIME_STEP + this.#accessedLow;
  }

  set accessed(time: number) {
    this.#accessedHigh = small(Math.trunc(time / TIME_STEP));
    this.#accessedLow = (time - this.#accessedHigh * TIME_STEP) | 0;
  }

  get blocks(): readonly Block[] {
    return "id" in this.#content ? [this.#content] : this.#content;
  }

  set blocks(blocks: readonly Block[]) {
    this.#content = blocks.length > 1 ? blocks : (blocks[0] ?? NO_BLOCKS);
  }

  /** The client that holds the file open. */
  get writer(): string | undefined {
    return this.hold?.writer;
  }

  get tail(): Tail | undefined {
    return this.hold?.tail;
  }
}

export type Inode = File | Folder;

export interface Block {
  readonly id: number;
  /** Hadoop's generation stamp. */
  stamp: number;
  length: number;
  file: File;
  /** The DataNodes that were chosen to write it, or have reported it. Never stored. */
  holders: readonly KnownDatanode[];
}

/** The same number, in the form that V8 stores in place. One that was decoded takes 16 bytes more. */
export function small(value: number): number {
  return (value | 0) === value ? value | 0 : value;
}

export const ENDED: Tail = { pipeline: [], isEnded: true };

export function newFolder(
  id: number,
  name: string,
  access: Access,
  modified: number,
  accessed: number,
): Folder {
  return { id, name, parent: undefined, access, modified, accessed, children: new Children() };
}

export function isBeingWritten(block: Block): boolean {
  const { file } = block;
  return file.hold !== undefined && !file.hold.tail?.isEnded && file.blocks.at(-1) === block;
}

export function lengthOf(file: File): number {
  return file.blocks.reduce((sum, block) => sum + block.length, 0);
}

export function isWithin(inode: Inode, ancestor: Inode): boolean {
  let at: Inode | undefined = inode;
  while (at && at !== ancestor) at = at.parent;
  return at !== undefined;
}

/** `top` and all that is under it, each folder before its entries. Renames can nest folders past any stack. */
export function* walk(top: Inode): Generator<Inode> {
  yield top;
  const folders = top.children ? [top] : [];
  for (let folder = folders.pop(); folder; folder = folders.pop()) {
    for (const inode of folder.children) {
      yield inode;
      if (inode.children) folders.push(inode);
    }
  }
}
