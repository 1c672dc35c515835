import { posix } from "node:path";
import { StatusFlag } from "./flags.ts";
import type { HdfsFileStatus, HdfsFileStatusFileType } from "./proto/hdfs.gen.ts";

/** What HDFS knows about a file or folder. It serves as both `fs.Stats` and `fs.Dirent`. */
export class Stats {
  /** Absolute, with no scheme or host. */
  readonly path: string;
  /** For a file that is being written, this leaves out the last block. */
  readonly size: number;
  /** The permission bits and the sticky bit. */
  readonly mode: number;
  readonly owner: string;
  readonly group: string;
  readonly mtimeMs: number;
  readonly atimeMs: number;
  readonly ino: number;
  readonly replication: number;
  readonly blockSize: number;
  readonly hasAcl: boolean;
  readonly isErasureCoded: boolean;
  /** True for a file or folder in an encryption zone. */
  readonly isEncrypted: boolean;
  readonly #type: HdfsFileStatusFileType;
  /** A listing has it at hand, which saves cutting it from the path again. */
  readonly #name: string | undefined;

  /** @internal */
  constructor(path: string, status: HdfsFileStatus, name?: string) {
    this.#name = name;
    this.path = path;
    this.size = status.length;
    this.mode = status.permission.perm & 0o1777;
    this.owner = status.owner;
    this.group = status.group;
    this.mtimeMs = status.modificationTime;
    this.atimeMs = status.accessTime;
    this.ino = status.fileId ?? 0;
    this.replication = status.blockReplication ?? 0;
    this.blockSize = status.blocksize ?? 0;
    // Hadoop 2 has no flags, and marks an ACL with a bit above the permissions.
    this.hasAcl = Boolean((status.flags ?? 0) & StatusFlag.HAS_ACL || status.permission.perm & (1 << 12));
    this.isErasureCoded = status.ecPolicy !== undefined;
    this.isEncrypted = Boolean((status.flags ?? 0) & StatusFlag.HAS_CRYPT || status.fileEncryptionInfo);
    this.#type = status.fileType;
  }

  get name(): string {
    return this.#name ?? posix.basename(this.path);
  }

  get mtime(): Date {
    return new Date(this.mtimeMs);
  }

  get atime(): Date {
    return new Date(this.atimeMs);
  }

  isFile(): boolean {
    return this.#type === "IS_FILE";
  }

  isDirectory(): boolean {
    return this.#type === "IS_DIR";
  }

  isSymbolicLink(): boolean {
    return this.#type === "IS_SYMLINK";
  }
}
