import type { Limit } from "../../proto/edits.gen.ts";
import { refusal } from "../../refusals.ts";
import { type File, type Folder, type Inode, isBeingWritten, isWithin, lengthOf, walk } from "./inodes.ts";
import { pathOf } from "./paths.ts";

export interface Usage {
  /** Files and folders, the topmost included. */
  names: number;
  /** Bytes, times their replication. */
  space: number;
}

/** The folders that have limits, and a running total of what each holds. With none, it costs nothing. */
export class Quotas {
  readonly #byFolder = new Map<Inode, { limits: Limit[]; used: Usage }>();

  get isEmpty(): boolean {
    return this.#byFolder.size === 0;
  }

  *entries(): Generator<[Inode, Limit[]]> {
    for (const [folder, { limits }] of this.#byFolder) yield [folder, limits];
  }

  limitsOf(inode: Inode): Limit[] {
    return this.#byFolder.get(inode)?.limits ?? [];
  }

  usageOf(top: Inode): Usage {
    const known = this.#byFolder.get(top);
    if (known) return { ...known.used };
    const used = { names: 0, space: 0 };
    for (const inode of walk(top)) {
      used.names++;
      if (!inode.children) used.space += spaceOf(inode);
    }
    return used;
  }

  set(folder: Folder, limits: Limit[]): void {
    if (limits.length === 0) this.#byFolder.delete(folder);
    else this.#byFolder.set(folder, { limits, used: this.usageOf(folder) });
  }

  /** Counts an inode that has entered its folder, or with -1 is leaving it. */
  charge(inode: Inode, sign: 1 | -1): void {
    if (this.isEmpty) return;
    let usage: Usage | undefined;
    for (const { used } of this.#over(inode.parent)) {
      usage ??= this.usageOf(inode);
      used.names += sign * usage.names;
      used.space += sign * usage.space;
    }
  }

  /** Counts what `change` does to a file's space. */
  resizing(file: File, change: () => void): void {
    const quotas = [...this.#over(file.parent)];
    const before = quotas.length > 0 ? spaceOf(file) : 0;
    change();
    for (const { used } of quotas) used.space += spaceOf(file) - before;
  }

  /** Refuses to add `more` to a folder if a limit forbids it, once `freedNames` are gone. */
  requireRoom(folder: Folder, more: Usage, freedNames = 0): void {
    if (this.isEmpty) return;
    for (const quota of this.#over(folder))
      requireWithin({ ...quota, used: { ...quota.used, names: quota.used.names - freedNames } }, more);
  }

  requireRoomToMove(inode: Inode, to: Folder, replaced?: Inode): void {
    const entered = [...this.#over(to)].filter(({ folder }) => !isWithin(inode, folder));
    if (entered.length === 0) return;
    const { names, space } = this.usageOf(inode);
    const freed = replaced ? this.usageOf(replaced) : { names: 0, space: 0 };
    for (const quota of entered)
      requireWithin(quota, { names: names - freed.names, space: space - freed.space });
  }

  /** The quotas of a folder and those above it, innermost first. */
  *#over(start: Folder | undefined): Generator<FolderQuota> {
    for (let folder = start; folder; folder = folder.parent) {
      const quota = this.#byFolder.get(folder);
      if (quota) yield { folder, ...quota };
    }
  }
}

interface FolderQuota {
  folder: Folder;
  limits: Limit[];
  used: Usage;
}

/** A block that is being written counts as full. */
export function spaceOf(file: File): number {
  const last = file.blocks.at(-1);
  const reserved = last && isBeingWritten(last) ? Math.max(0, file.blockSize - last.length) : 0;
  return (lengthOf(file) + reserved) * file.replication;
}

function requireWithin({ folder, limits, used }: FolderQuota, more: Usage): void {
  const names = used.names + more.names;
  const space = used.space + more.space;
  for (const { kind, value } of limits) {
    if (kind === "names" && more.names > 0 && names > value) {
      throw refusal(
        "nameQuota",
        `The NameSpace quota (directories and files) of directory ${pathOf(folder)} is exceeded: quota=${value} file count=${names}`,
      );
    }
    if (kind === "space" && more.space > 0 && space > value) {
      throw refusal(
        "spaceQuota",
        `The DiskSpace quota of ${pathOf(folder)} is exceeded: quota = ${value} B but diskspace consumed = ${space} B`,
      );
    }
  }
}
