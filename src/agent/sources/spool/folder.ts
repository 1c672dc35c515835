import type { BigIntStats } from "node:fs";
import { access, constants, lstat, readdir, rename, stat, unlink } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import { codeOf, HowdahError, messageOf } from "../../../base/errors.ts";
import { type JavaPattern, PatternTimeout } from "../../../formats/java/regex/pattern.ts";
import { Markers, unlessMissing } from "./markers.ts";
import { NameFilter } from "./name-filter.ts";
import { TouchedFiles } from "./touched-files.ts";

const LOOKS_AT_ONCE = 32;

export interface SpoolRules {
  /** Both folders' paths are absolute. */
  readonly spoolDir: string;
  readonly trackerDir: string;
  readonly fileSuffix: string;
  readonly deletePolicy: "never" | "immediate";
  readonly trackingPolicy: "rename" | "tracker_dir";
  readonly includePattern: JavaPattern;
  readonly ignorePattern: JavaPattern;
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

export const pathOfId = (id: string): string => id.slice(id.indexOf("@") + 1);

export interface ListingOptions {
  /** Files that are partly read, or in trouble. They are looked at whatever their markers say. */
  readonly inProgress: Iterable<string>;
  /** Is told of each path that cannot be examined now. */
  onError(path: string, error: unknown): void;
  /** Is told once of each path that is passed over for good. */
  onPassedOver(path: string, error: unknown): void;
}

interface SpoolListing extends ListingOptions {
  readonly unmarked: string[];
  readonly marked: Set<string>;
  /** The folders' times, joined. */
  times: string;
}

/** The folder of a `spooldir` source: which files wait in it, and how one is marked as read. */
export class SpoolFolder {
  readonly #rules: SpoolRules;
  readonly #markers: Markers | undefined;
  readonly #included: NameFilter;
  readonly #ignored: NameFilter;
  readonly #touched = new TouchedFiles();
  #last: { times: string; count: number } | undefined;
  #surveyor: SpoolFolder | undefined;

  constructor(rules: SpoolRules) {
    const usesMarkers = rules.deletePolicy === "never" && rules.trackingPolicy === "tracker_dir";
    this.#rules = rules;
    this.#markers = usesMarkers ? new Markers(rules) : undefined;
    this.#included = new NameFilter(rules.includePattern);
    this.#ignored = new NameFilter(rules.ignorePattern);
  }

  /** Whether another listing, made at once, could give a file that the last did not. */
  get isInDoubt(): boolean {
    return this.#markers?.isInDoubt ?? false;
  }

  /** Whether a file of that path would be read. A name that a pattern hangs on would not. */
  includes(path: string): boolean {
    const { spoolDir, recursiveDirectorySearch, includePattern, ignorePattern } = this.#rules;
    const isInside = recursiveDirectorySearch
      ? path.startsWith(join(spoolDir, sep))
      : dirname(path) === spoolDir;
    try {
      return isInside && includePattern.matches(basename(path)) && !ignorePattern.matches(basename(path));
    } catch (error) {
      if (error instanceof PatternTimeout) return false;
      throw error;
    }
  }

  /** A file that could be read but not marked would be sent again at each start. */
  async checkAccess(): Promise<void> {
    const [mode, verbs] = this.#markers ? [0, "read"] : [constants.W_OK, "read and write"];
    try {
      await access(`${this.#rules.spoolDir}/`, constants.R_OK | constants.X_OK | mode);
    } catch (cause) {
      const message = `spoolDir must be a folder that this user can ${verbs} (${messageOf(cause)}).`;
      throw new HowdahError("ERR_SPOOL_DIR", message, { cause });
    }
  }

  /** The files to read, in order. Equal times go by name. */
  async list(options: ListingOptions): Promise<SpooledFile[]> {
    const { spoolDir, consumeOrder } = this.#rules;
    const listing: SpoolListing = { ...options, unmarked: [], marked: new Set(), times: "" };
    this.#included.startListing();
    this.#ignored.startListing();
    await this.#collect(spoolDir, listing);
    const paths = [...new Set([...listing.unmarked, ...this.#markedToLookAt(listing)])];
    const files: SpooledFile[] = [];
    for (let at = 0; at < paths.length; at += LOOKS_AT_ONCE) {
      const looks = paths.slice(at, at + LOOKS_AT_ONCE).map((path) => this.#waitingAt(path, listing));
      for (const file of await Promise.all(looks)) if (file) files.push(file);
    }
    const direction = consumeOrder === "youngest" ? -1 : 1;
    return files
      .map((file) => ({
        file,
        turn: consumeOrder === "random" ? Math.random() : direction * file.modifiedMs,
      }))
      .sort((a, b) => a.turn - b.turn || (a.file.path < b.file.path ? -1 : 1))
      .map(({ file }) => file);
  }

  /** The files that wait now, for monitoring. It leaves alone what `list` remembers from one call to the next. */
  survey(): Promise<SpooledFile[]> {
    this.#surveyor ??= new SpoolFolder(this.#rules);
    const ignore = (): void => {};
    return this.#surveyor
      .list({ inProgress: [], onError: ignore, onPassedOver: ignore })
      .finally(() => this.#surveyor?.close());
  }

  /** Gives the folder that must be synced for the mark to outlive a power cut. */
  async markAsRead({ path, stamp }: SpooledFile): Promise<string> {
    const { deletePolicy, fileSuffix } = this.#rules;
    if (this.#markers) return this.#markers.write(path, stamp);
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

  close(): void {
    this.#touched.close();
  }

  async #collect(folder: string, listing: SpoolListing): Promise<void> {
    const { fileSuffix, recursiveDirectorySearch, trackerDir } = this.#rules;
    const pathOf = (name: string): string => (folder.endsWith(sep) ? folder : folder + sep) + name;
    const passOver = (name: string, error: unknown): void => listing.onPassedOver(pathOf(name), error);
    if (this.#markers) {
      const { mtimeMs, ino } = await stat(folder);
      listing.times += `${mtimeMs} `;
      this.#touched.watch(folder, ino);
    }
    const candidates = (await readdir(folder, { withFileTypes: true })).filter(
      (entry) =>
        !entry.name.startsWith(".") &&
        (entry.isDirectory() ? recursiveDirectorySearch : !entry.name.endsWith(fileSuffix)),
    );
    const entries = await this.#ignored.select(candidates, false, passOver);
    const hasMarker = await this.#markers?.namesIn(folder);
    const files = entries.filter((entry) => !entry.isDirectory());
    for (const { name } of await this.#included.select(files, true, passOver)) {
      if (hasMarker?.(name)) listing.marked.add(pathOf(name));
      else listing.unmarked.push(pathOf(name));
    }
    for (const path of entries.filter((entry) => entry.isDirectory()).map(({ name }) => pathOf(name))) {
      if (path !== trackerDir)
        await this.#collect(path, listing).catch((error) => report(path, error, listing));
    }
  }

  #markedToLookAt({ marked, unmarked, times, inProgress }: SpoolListing): string[] {
    if (!this.#markers) return [];
    // A folder that changed and has no more or fewer names has probably had a file replaced.
    const count = marked.size + unmarked.length;
    if (times !== this.#last?.times && count === this.#last?.count) this.#markers.doubt();
    this.#last = { times, count };
    const urgent = [...inProgress, ...this.#touched.take()].filter((path) => marked.has(path));
    return [...urgent, ...this.#markers.takeTurns(marked)];
  }

  async #waitingAt(path: string, listing: SpoolListing): Promise<SpooledFile | undefined> {
    try {
      const stats = await stat(path, { bigint: true });
      const file = spooledFile(path, stats);
      const isRead = listing.marked.has(path) && (await this.#markers?.covers(path, file.stamp));
      return stats.isFile() && !isRead ? file : undefined;
    } catch (error) {
      await report(path, error, listing);
      return undefined;
    }
  }
}

/** A path that has gone is no error. A name that is not UTF-8, or the target of a broken link, only seems to have. */
async function report(path: string, error: unknown, { onError }: SpoolListing): Promise<void> {
  const hasGone =
    codeOf(error) === "ENOENT" && !path.includes("\ufffd") && !(await lstat(path).catch(() => undefined));
  if (!hasGone) onError(path, error);
}
