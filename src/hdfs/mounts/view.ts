import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import type { Backend } from "../backend.ts";
import { HdfsError, type Operation } from "../errors.ts";
import { type MountedPath, type MountLink, type MountTable, through } from "./table.ts";
import type { MountTargets } from "./targets.ts";

/** Inode numbers are each NameNode's own, so a view's path to an inode names the link too, by its number. */
const INODE_PATH = /^\/\.reserved\/\.inodes\/(\d+)@(\d+)$/;

/** Leads a path of the view to the file system that stores it. */
export class View {
  readonly table: MountTable;
  readonly targets: MountTargets;

  constructor(table: MountTable, targets: MountTargets) {
    this.table = table;
    this.targets = targets;
  }

  find(path: string): MountedPath | undefined {
    const [, ino, number] = INODE_PATH.exec(path) ?? [];
    const link = ino === undefined ? undefined : this.table.allLinks[Number(number)];
    return link ? { link, path: `/.reserved/.inodes/${ino}` } : this.table.resolve(path);
  }

  inodePath(link: MountLink, ino: number): string {
    return `/.reserved/.inodes/${ino}@${this.table.allLinks.indexOf(link)}`;
  }

  require(operation: Operation): MountedPath {
    const found = this.find(operation.path);
    if (found) return found;
    if (this.table.isInternal(operation.path)) throw this.readOnly(operation);
    throw new HdfsError("ENOENT", operation);
  }

  /** For a name that is to be made, moved or removed. A mount point's name is the table's. */
  requireOwnName(operation: Operation): MountedPath {
    const found = this.find(operation.path);
    if (!found || found.link.at === operation.path) throw this.readOnly(operation);
    return found;
  }

  readOnly(operation: Operation): HdfsError {
    const reason = `The mount table ${this.table.name} is read-only. Use a path under one of its links`;
    return new HdfsError("EROFS", operation, reason);
  }

  /** Runs `call` on the target, and gives its errors the view's path. */
  async run<T>(
    path: string,
    found: MountedPath,
    options: Abortable,
    call: (target: Backend, path: string) => Promise<T>,
  ): Promise<T> {
    try {
      return await call(await this.targets.of(found.link, options), found.path);
    } catch (error) {
      throw inView(error, path, found);
    }
  }

  /** An internal folder exists in the view, but the fallback needs it too before it can hold anything. */
  async makeParent(path: string, { link }: MountedPath, { signal }: Abortable): Promise<void> {
    const parent = posix.dirname(path);
    if (link !== this.table.fallback || parent === "/" || !this.table.isInternal(parent)) return;
    await this.run(parent, through(link, parent), { signal }, (target, at) =>
      target.mkdir(at, { recursive: true, signal }),
    );
  }
}

export function inView(error: unknown, path: string, found: MountedPath): unknown {
  if (!(error instanceof HdfsError && error.path === found.path)) return error;
  return new HdfsError(error.code, { syscall: error.syscall, path }, error.reason, error.cause);
}
