import { readdir, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PatternTimeout } from "../../../formats/java/regex/pattern.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import { descend, type FileGroup, levelsAt } from "./file-group.ts";
import { rotatedFrom } from "./rotated-names.ts";
import type { MatchedName, SeenFile } from "./scene.ts";
import type { Concern } from "./unsettled.ts";
import { type Entry, type FolderListener, inGroups, isGone, WatchedFolder } from "./watched-folder.ts";

export interface ScanOptions {
  readonly groups: readonly FileGroup[];
  /** Whether a path is of the source's own state. */
  isOwn(path: string): boolean;
  sinceOf(group: FileGroup): number;
}

export interface Listing {
  /** By key. */
  readonly files: Map<string, SeenFile>;
  /** The matched names that lead to a file. */
  readonly names: ReadonlySet<string>;
  /** The folders that could not be listed, as when a volume is away. Their files may still be there. */
  readonly unlisted: ReadonlySet<string>;
}

/** What one look has found so far. */
interface Look extends Listing {
  readonly names: Set<string>;
  readonly unlisted: Set<string>;
  readonly listings: Map<string, ReadonlyMap<string, Entry>>;
  readonly isThorough: boolean;
  isInUse(file: SeenFile): boolean;
}

const NOTHING: ReadonlyMap<string, Entry> = new Map();

/** Finds the files in the groups' folders, and in the folders that their links lead to. */
export class FolderScanner {
  readonly #options: ScanOptions;
  readonly #listener: FolderListener;
  readonly #report: Reporter;
  /** By real path, so that a folder that two paths reach is listed once. */
  readonly #folders = new Map<string, WatchedFolder>();
  /** The paths that are passed over and were reported. A pattern is not tried on them twice. */
  #passed = new Map<string, "suspect" | "reported" | "slow">();
  #passing = new Map<string, "suspect" | "reported" | "slow">();
  #looks = 0;
  #listings: Look["listings"] = new Map();

  constructor(options: ScanOptions, listener: FolderListener, report: Reporter) {
    this.#options = options;
    this.#listener = listener;
    this.#report = report;
  }

  /** Of several names for one file, one that matches wins, and then one that `isInUse`. */
  async look(isThorough: boolean, alsoIn: Iterable<string>, isInUse: Look["isInUse"]): Promise<Listing> {
    const [files, listings] = [new Map(), new Map()];
    const look: Look = { files, names: new Set(), unlisted: new Set(), listings, isThorough, isInUse };
    for (const group of this.#options.groups) {
      const real = await realpath(group.root).catch((error: unknown) => this.#fail(look, group.root, error));
      if (real) await this.#walk(look, group, group.root, real, levelsAt(group.levels, [0]), new Set());
    }
    const targets = Array.from(look.files.values(), ({ real }) => dirname(real));
    for (const folder of new Set([...targets, ...alsoIn])) await this.#list(look, folder);
    for (const [folder, entries] of look.listings) {
      for (const [name, entry] of entries) {
        if (entry.kind !== "file" || this.#options.isOwn(entry.file.real)) continue;
        if (entry.file.real === join(folder, name)) add(look, entry.file);
      }
    }
    for (const [real, folder] of this.#folders) {
      if (look.listings.has(real)) continue;
      folder.close();
      this.#folders.delete(real);
    }
    [this.#passed, this.#passing] = [this.#passing, new Map()];
    this.#looks++;
    this.#listings = listings;
    return look;
  }

  /** The names in the folders just below this one that have rotations there, and no file of their own. */
  async rotatedNamesBelow(folder: string): Promise<string[]> {
    const below = [...(this.#listings.get(folder)?.values() ?? [])].filter(
      (entry) => entry.kind === "folder",
    );
    const names = await inGroups(below, async ({ real }) => {
      const paths = new Set((await readdir(real).catch(() => [])).map((name) => join(real, name)));
      return [...new Set([...paths].flatMap(rotatedFrom))].filter((path) => !paths.has(path));
    });
    return names.flat();
  }

  /** What has changed since the last look. A folder that cannot be listed now is left to the next. */
  async changesAmong(concern: Concern): Promise<string[]> {
    const changes = await inGroups([...this.#folders.values()], (folder) =>
      folder.changesAmong(concern).catch(() => []),
    );
    return changes.flat();
  }

  close(): void {
    for (const folder of this.#folders.values()) folder.close();
  }

  /** `visited` ends the loops that links can make. */
  async #walk(
    look: Look,
    group: FileGroup,
    path: string,
    real: string,
    reached: readonly number[],
    visited: Set<string>,
  ): Promise<void> {
    const levels = reached.filter((level) => !visited.has(`${level} ${real}`));
    if (levels.length === 0) return;
    for (const level of levels) visited.add(`${level} ${real}`);
    const since = this.#options.sinceOf(group);
    const inside: [name: string, real: string][] = [];
    for (const [name, entry] of await this.#list(look, real)) {
      if (entry.kind === "folder") inside.push([name, entry.real]);
      if (entry.kind === "folder" || !levels.includes(group.levels.length)) continue;
      const matched: MatchedName = { path: join(path, name), since };
      if (this.#options.isOwn(matched.path)) continue;
      if (!this.#inTime(matched.path, () => group.names.matches(name))) continue;
      if (entry.kind === "other") this.#passOver(look, matched.path, entry.problem);
      else {
        look.names.add(matched.path);
        add(look, { ...entry.file, name: matched });
      }
    }
    // A folder goes by its own name if it can, and not by a link's.
    const isLink = ([name, target]: [string, string]): number => Number(target !== join(real, name));
    for (const [name, target] of inside.sort((a, b) => isLink(a) - isLink(b))) {
      const next = this.#inTime(join(path, name), () => descend(group.levels, levels, name));
      if (next && !this.#options.isOwn(join(path, name)))
        await this.#walk(look, group, join(path, name), target, next, visited);
    }
  }

  async #list(look: Look, real: string): Promise<ReadonlyMap<string, Entry>> {
    const listed = look.listings.get(real);
    if (listed) return listed;
    const folder = this.#folders.get(real) ?? new WatchedFolder(real, this.#listener);
    this.#folders.set(real, folder);
    const entries = await folder.list(look.isThorough).catch((error: unknown) => {
      if (!isGone(error)) this.#fail(look, real, error);
      return NOTHING;
    });
    look.listings.set(real, entries);
    return entries;
  }

  #fail(look: Look, folder: string, error: unknown): undefined {
    look.unlisted.add(folder);
    this.#report.count("EventReadFail");
    this.#report.failing(error, "It keeps looking for that folder's files.");
  }

  /** A link leads nowhere for a moment while its target rotates, so that takes a second look to count. */
  #passOver({ isThorough }: Look, path: string, problem: string): void {
    const state = this.#passed.get(path);
    const isDue = state !== "reported" && (this.#looks === 0 || (state === "suspect" && isThorough));
    this.#passing.set(path, isDue ? "reported" : (state ?? "suspect"));
    if (!isDue) return;
    this.#report.count("FileSkippedCount");
    this.#report.warn(`${path} ${problem}, and is not read.`);
  }

  /** Gives nothing if a pattern runs out of time on the path's name. */
  #inTime<T>(path: string, match: () => T): T | undefined {
    try {
      if (this.#passed.get(path) !== "slow" && this.#passing.get(path) !== "slow") return match();
    } catch (error) {
      if (!(error instanceof PatternTimeout)) throw error;
      this.#report.count("FileSkippedCount");
      this.#report.warn(`${path} is not read. ${error.message}`);
    }
    this.#passing.set(path, "slow");
    return undefined;
  }
}

function add({ files, isInUse }: Look, file: SeenFile): void {
  const rival = files.get(file.key);
  const merit = (each: SeenFile): number => (each.name ? 2 : 0) + Number(isInUse(each));
  if (!rival || merit(file) > merit(rival)) files.set(file.key, file);
}
