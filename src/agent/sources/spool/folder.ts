import type { BigIntStats } from "node:fs";
import { access, constants, lstat, readdir, readFile, rename, stat, unlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { requireVersion } from "../../../journal/format.ts";
import { codeOf, HowdahError, messageOf } from "../../../rpc/errors.ts";
import { replaceText } from "../files/position-store.ts";

const MARKER_VERSION = 1;

export interface SpoolRules {
  /** Both folders' paths are absolute. */
  readonly spoolDir: string;
  readonly trackerDir: string;
  readonly fileSuffix: string;
  readonly deletePolicy: "never" | "immediate";
  readonly trackingPolicy: "rename" | "tracker_dir";
  readonly includePattern: Pick<RegExp, "test">;
  readonly ignorePattern: Pick<RegExp, "test">;
  readonly consumeOrder: "oldest" | "youngest" | "random";
  readonly recursiveDirectorySearch: boolean;
}

export interface SpooledFile {
  /** Its inode and path. */
  readonly id: string;
  readonly path: string;
  readonly size: number;
  readonly modifiedMs: number;
  /** Its size and time. */
  readonly stamp: string;
}

export function spooledFile(path: string, { ino, size, mtimeNs, mtimeMs }: BigIntStats): SpooledFile {
  return {
    id: `${ino}@${path}`,
    path,
    size: Number(size),
    modifiedMs: Number(mtimeMs),
    stamp: `${size}:${mtimeNs}`,
  };
}

export function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT") throw error;
}

/** The folder of a `spooldir` source: which files wait in it, and how one is marked as read. */
export class SpoolFolder {
  readonly #rules: SpoolRules;
  readonly #usesMarkers: boolean;

  constructor(rules: SpoolRules) {
    this.#rules = rules;
    this.#usesMarkers = rules.deletePolicy === "never" && rules.trackingPolicy === "tracker_dir";
  }

  /** A file that could be read but not marked would be sent again at each start. */
  async checkAccess(): Promise<void> {
    const [mode, verbs] = this.#usesMarkers ? [0, "read"] : [constants.W_OK, "read and write"];
    try {
      await access(`${this.#rules.spoolDir}/`, constants.R_OK | constants.X_OK | mode);
    } catch (cause) {
      const message = `spoolDir must be a folder that this user can ${verbs} (${messageOf(cause)}).`;
      throw new HowdahError("ERR_SPOOL_DIR", message, { cause });
    }
  }

  /** The files to read, in order. Equal times go by name. `onError` is told of each that cannot be examined. */
  async list(onError: (path: string, error: unknown) => void): Promise<SpooledFile[]> {
    const { spoolDir, consumeOrder } = this.#rules;
    const files: SpooledFile[] = [];
    await this.#collect(spoolDir, files, onError);
    const direction = consumeOrder === "youngest" ? -1 : 1;
    return files
      .map((file) => ({
        file,
        turn: consumeOrder === "random" ? Math.random() : direction * file.modifiedMs,
      }))
      .sort((a, b) => a.turn - b.turn || (a.file.path < b.file.path ? -1 : 1))
      .map(({ file }) => file);
  }

  /** Gives the folder that must be synced for the mark to outlive a power cut. */
  async markAsRead({ path, stamp }: SpooledFile): Promise<string> {
    const { deletePolicy, fileSuffix } = this.#rules;
    if (this.#usesMarkers) {
      await replaceText(this.#markerOf(path), markerText(stamp));
      return dirname(this.#markerOf(path));
    }
    if (deletePolicy === "immediate") await unlink(path);
    else {
      // A name may be used again, and the earlier file of that name is not ours to overwrite.
      let target = path + fileSuffix;
      for (let copy = 1; await lstat(target).catch(unlessMissing); copy++)
        target = `${path}.${copy}${fileSuffix}`;
      await rename(path, target);
    }
    return dirname(path);
  }

  async #collect(
    folder: string,
    files: SpooledFile[],
    onError: (path: string, error: unknown) => void,
  ): Promise<void> {
    const { fileSuffix, includePattern, ignorePattern, recursiveDirectorySearch, trackerDir } = this.#rules;
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      const { name } = entry;
      const path = join(folder, name);
      if (name.startsWith(".") || ignorePattern.test(name) || path === trackerDir) continue;
      try {
        if (entry.isDirectory()) {
          if (recursiveDirectorySearch) await this.#collect(path, files, onError);
        } else if (!name.endsWith(fileSuffix) && includePattern.test(name)) {
          const stats = await stat(path, { bigint: true });
          const file = spooledFile(path, stats);
          if (stats.isFile() && !(await this.#hasMarker(file))) files.push(file);
        }
      } catch (error) {
        // A name that is not UTF-8 cannot be found again, and neither can the target of a broken link.
        const hasGone = codeOf(error) === "ENOENT" && !entry.isSymbolicLink() && !name.includes("\ufffd");
        if (!hasGone) onError(path, error);
      }
    }
  }

  /** Flume's markers are empty, and stand for any file of that name. */
  async #hasMarker({ path, stamp }: SpooledFile): Promise<boolean> {
    if (!this.#usesMarkers) return false;
    const text = await readFile(this.#markerOf(path), "utf8").catch(unlessMissing);
    const version = text?.match(/^\{"version":(\d+)/)?.[1];
    if (version) requireVersion(this.#markerOf(path), Number(version), MARKER_VERSION);
    return text === "" || text === markerText(stamp);
  }

  #markerOf(path: string): string {
    const { spoolDir, trackerDir, fileSuffix } = this.#rules;
    return join(trackerDir, relative(spoolDir, path) + fileSuffix);
  }
}

const markerText = (stamp: string): string => `${JSON.stringify({ version: MARKER_VERSION, stamp })}\n`;
