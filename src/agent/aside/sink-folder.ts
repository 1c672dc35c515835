import type { BareFormat } from "./bare-events.ts";

/** A file sink's `_set-aside/`, in HDFS or on this machine. */
export interface SinkFolder {
  readonly uri: string;
  readonly bareFormat: BareFormat;
  exists(): Promise<boolean>;
  /** None if there is no such folder. */
  names(): Promise<string[]>;
  /** Whether the sink may still write to the file, or cut it. */
  isInUse(name: string): boolean;
  read(name: string): AsyncIterable<Buffer>;
  /** Atomic and durable. */
  rename(from: string, to: string): Promise<void>;
  remove(name: string): Promise<void>;
  close(): Promise<void>;
}
