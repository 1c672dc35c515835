import type { AclEntry } from "../../../hdfs/index.ts";

export type Bytes = AsyncIterable<Uint8Array>;

export interface PlaceStats {
  readonly size: number;
  readonly mode: number;
  readonly atime: Date;
  readonly mtime: Date;
  isFile(): boolean;
  isDirectory(): boolean;
}

/** What a copy can keep beside the bytes. */
export interface PreservedAttributes {
  times?: { atime: Date; mtime: Date } | undefined;
  mode?: number | undefined;
  owners?: [owner: string, group: string] | undefined;
  acl?: AclEntry[] | undefined;
  xattrs?: Map<string, Buffer> | undefined;
}

/** One end of a copy: a path on this machine or in HDFS, which need not exist. */
export interface Place {
  readonly shown: string;
  readonly uri: string;
  /** Where a mount table leads `uri`. */
  readonly storedAt?: string;
  readonly path: string;
  readonly name: string;
  stat(): Promise<PlaceStats | undefined>;
  isLink(): Promise<boolean>;
  parent(): Place;
  child(name: string): Place;
  children(): AsyncIterable<Place>;
  mkdir(): Promise<unknown>;
  read(): Promise<Bytes>;
  write(bytes: Bytes): Promise<void>;
  moveTo(target: Place, overwrite: boolean): Promise<void>;
  /** Removes a file, a link or an empty folder, if it is there. */
  remove(): Promise<void>;
  owners(): Promise<[owner: string, group: string]>;
  /** Undefined where the mode says it all. */
  acl(): Promise<AclEntry[] | undefined>;
  xattrs(): Promise<Map<string, Buffer>>;
  apply(attributes: PreservedAttributes): Promise<void>;
}
