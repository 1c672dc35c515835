import type { SinkStore } from "./store.ts";

/**
 * A store whose objects appear whole, and can be neither appended to nor renamed, such as S3. A path is a slash and
 * the object's key.
 */
export interface ObjectStore extends SinkStore {
  /**
   * Stores an object, unless the path has one: that fails with `EEXIST`, also if it came from an earlier try of this
   * call. It reads `bytes` once, holds a bounded part of them in memory, and after a failure tries to abort its upload.
   * `mode` is for a store that has permissions.
   */
  create(path: string, bytes: Buffer | AsyncIterable<Buffer>, mode?: number): Promise<void>;
  exists(path: string): Promise<boolean>;
  /** Aborts the multipart uploads of this very path, such as one that a killed process left. */
  abortUploads(path: string): Promise<void>;
  /** Stores a small object in place of any that is there. Only markers are written in this way. */
  overwrite(path: string, bytes: Buffer): Promise<void>;
  /** Fails with `ENOENT` if there is no such object. */
  read(path: string): Promise<Buffer>;
  /** Every object whose path starts with `prefix`, at any depth, in the order of their paths. */
  list(prefix: string): Promise<StoredObject[]>;
  /** Only a store with real folders has this. It deletes one, with all that is in it. */
  removeFolder?(path: string): Promise<void>;
  /** Whether a folder is in an encryption zone, or will be once it is made. Only for a store that has zones. */
  isEncrypted?(folder: string): Promise<boolean>;
}

export interface StoredObject {
  readonly path: string;
  readonly size: number;
  readonly mtimeMs: number;
}
