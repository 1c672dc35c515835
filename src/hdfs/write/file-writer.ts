import type { Abortable } from "../../base/deadline.ts";

/**
 * A file that is open for writing. Calls take effect in the order in which they are made, so a flush can be
 * awaited while later writes go on. Once the file has failed, every call rejects with the reason.
 */
export interface FileWriter extends AsyncDisposable {
  readonly path: string;
  /** The file's inode number, as `stat` gives it. */
  readonly ino: number;
  /** @internal A path that reaches the file wherever it is moved, if that is not `/.reserved/.inodes/INO`. */
  readonly inodePath?: string;
  /** How many replicas the file is meant to have. */
  readonly replication: number;
  /** All that `write` has been given, stored or not. */
  readonly bytesWritten: number;
  /** The length that the file will have once all is stored. After an append, that is more than `bytesWritten`. */
  readonly size: number;
  /** How much of the file every DataNode of its pipeline has stored. This still holds after a failure. */
  readonly acknowledgedLength: number;
  /** How many DataNodes the latest pipeline has. Undefined until the first bytes have gone out. */
  readonly replicas: number | undefined;
  /** @internal Set over WebHDFS, where nothing can shut out a write that is still on its way. */
  readonly isUnleased?: boolean | undefined;
  /** Copies `data` at once, then waits until there is room for more. An abort ends the wait, not the write. */
  write(data: Uint8Array | string, options?: Abortable): Promise<void>;
  /** Resolves once every DataNode has all that was written before the call, and new readers can see it. */
  hflush(options?: Abortable): Promise<void>;
  /** As `hflush`, and the DataNodes have synced the block to their disks. */
  hsync(options?: Abortable): Promise<void>;
  /** Resolves once all is stored and the NameNode has closed the file. An abort abandons the file. */
  close(options?: Abortable): Promise<void>;
  /** Stops at once. What was flushed is kept, and the file stays open until its lease runs out or is recovered. */
  abandon(): void;
}
