import type { Abortable } from "../../base/deadline.ts";
import type { Stats } from "../stats.ts";
import type { MkdirOptions, RenameOptions, RmOptions } from "./entries.ts";

/** The part of a backend on which globs and the trash are built. */
export interface Names {
  /** As `stat`, but gives undefined for a path that does not exist. */
  find(path: string, options: Abortable): Promise<Stats | undefined>;
  /** A folder's entries in the order of their names' bytes, a page at a time. A file gives `ENOTDIR`. */
  listPages(path: string, options: Abortable): AsyncIterable<Stats[]>;
  mkdir(path: string, options: MkdirOptions): Promise<void>;
  rename(from: string, to: string, options: RenameOptions): Promise<void>;
  rm(path: string, options: RmOptions): Promise<void>;
}
