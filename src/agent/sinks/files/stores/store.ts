import { HowdahError } from "../../../../base/errors.ts";

/** A place that holds a sink's files. Paths are absolute, and every call is under the sink's call timeout. */
export interface SinkStore {
  /** Such as `hdfs://namenode:8020`, or `file://`. */
  readonly uri: string;
  /** The folder that a relative path starts from. */
  readonly home: string;
  /** Does nothing if there is no such file. */
  remove(path: string): Promise<void>;
  /** Fails every call, now and later, with `reason`. */
  interrupt(reason: unknown): void;
  close(): Promise<void>;
}

/** A store whose files can be flushed while open, and read back after a crash. */
export interface StagingStore extends SinkStore {
  /** Makes a file, and the folders above it. Fails with `EEXIST` if the name is taken. */
  create(path: string, mode: number): Promise<StoreWriter>;
  /** The bytes of a file that nobody writes to, up to `end`. */
  read(path: string, end: number): AsyncIterable<Buffer>;
  /** Only where folders can be in encryption zones. */
  isEncrypted?(folder: string): Promise<boolean>;
  /** Whether a failure of `create` certainly left no file behind. */
  isRefusal(error: unknown): boolean;
  /** Gives nothing if there is no such file. */
  stat(path: string): Promise<Omit<StoredFile, "size"> | undefined>;
  /** The plain files in a folder. */
  filesIn(folder: string): Promise<{ path: string; mode: number }[]>;
  /** Closes a file whose writer is gone, and gives its length. It fails rather than risk the first `committed` bytes. */
  recover(path: string, committed: number): Promise<number>;
}

/** One whose files can also be truncated and renamed: HDFS, or this machine's disk. */
export interface AppendStore extends StagingStore {
  stat(path: string): Promise<StoredFile | undefined>;
  /** Also right for a file that is being written. */
  isEmpty(path: string): Promise<boolean>;
  truncate(path: string, length: number): Promise<void>;
  /** Copies a file's bytes from `start` on into a file that only its owner can read. */
  copyTail(path: string, start: number, to: string): Promise<void>;
  chmod(path: string, mode: number): Promise<void>;
  /** Fails with `EEXIST` if the name is taken. */
  rename(from: string, to: string): Promise<void>;
  /** How many replicas a new file in `folder` would get now. Only where files have replicas. */
  probeReplicas?(folder: string): Promise<number>;
  /** As `create`, for a file that is never flushed, and so may be erasure-coded. */
  createWhole(path: string, mode: number): Promise<Pick<StoreWriter, "write" | "close" | "abandon">>;
  /** Stores a small file in place of any that is there, and makes no folder. Only markers are written in this way. */
  overwrite(path: string, bytes: Buffer): Promise<void>;
  /** Also makes those above it. */
  makeFolder(path: string): Promise<void>;
}

/** Where the publish strategy puts files, each of which appears whole or not at all. */
export interface Destination {
  /** Fails unless a file could be put at this path, so that no events are staged for one that cannot. */
  prepare(path: string): Promise<void>;
  has(path: string): Promise<boolean>;
  /** Resolves once the file would survive a crash. Fails with `EEXIST` if the name is taken. */
  put(path: string, bytes: AsyncIterable<Buffer>, mode: number): Promise<void>;
  /** Removes what calls of `put` for this path have left half done. */
  discardAttempts(path: string): Promise<void>;
}

export interface StoredFile {
  readonly ino: number;
  readonly size: number;
  readonly mode: number;
}

export interface ReplicaCounts {
  readonly live: number;
  readonly wanted: number;
}

export interface StoreWriter {
  /** Its inode number. */
  readonly id: number;
  /** Known once something was flushed, where files have replicas. */
  readonly replicas?: ReplicaCounts | undefined;
  write(bytes: Buffer): Promise<void>;
  /** Makes what was written survive a crash (see `SinkStoreOptions.syncs`). Writes may go on meanwhile. */
  flush(): Promise<void>;
  /** Fails with `ERR_FILE_MOVED` unless the file is still at its path. A costly answer may be `maxAgeMs` old. */
  checkNotMoved(maxAgeMs?: number): Promise<void>;
  /** As `flush` and `checkNotMoved`, for the last time. */
  close(): Promise<void>;
  /** Resolves once no more bytes can come from this writer. For a file that was moved, to a path that reaches it. */
  abandon(): Promise<string | undefined>;
}

export interface SinkStoreOptions {
  /** Whether a flush also syncs to disk, as it must when the channel's events are on disk. */
  readonly syncs: boolean;
}

export const OWNER_ONLY = 0o600;
/** Less the umask. */
export const USUAL_MODE = 0o666;
/** The sticky bit, which means nothing on a file, marks one as unfinished where it has no in-use name to show that. */
export const IN_USE_BIT = 0o1000;

export function fileMoved(name: string): HowdahError {
  return new HowdahError("ERR_FILE_MOVED", `${name} is gone or was replaced, so a new file is started.`);
}
