import { type BigIntStats, type FSWatcher, statSync, watch } from "node:fs";
import { lstat, readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../../../base/errors.ts";
import type { SeenFile } from "./scene.ts";
import { type Concern, hasOnlyGrown } from "./unsettled.ts";

/** Few enough that reads and syncs do not queue behind them. */
export const CALLS_AT_ONCE = 16;

export async function inGroups<T, R>(items: readonly T[], call: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += CALLS_AT_ONCE)
    results.push(...(await Promise.all(items.slice(at, at + CALLS_AT_ONCE).map(call))));
  return results;
}

/** What a name in a folder leads to, as it was when it was last examined. */
export type Entry =
  | { readonly kind: "file"; readonly file: SeenFile }
  | { readonly kind: "folder"; readonly real: string }
  | { readonly kind: "other"; readonly problem: string };

export interface FolderListener {
  written(real: string): void;
  /** Names have come or gone. */
  rearranged(): void;
}

/** Where the kernel has no birth times, Node gives the time of the last change in their place. */
const { birthtimeNs, ctimeNs } = statSync("/", { bigint: true });
const HAS_BIRTH_TIMES = birthtimeNs !== ctimeNs;

export function seenFile(real: string, stats: BigIntStats): SeenFile {
  const ms = (nanoseconds: bigint): number => Number(nanoseconds / 1000n) / 1000;
  return {
    key: `${stats.dev}:${stats.ino}`,
    inode: String(stats.ino),
    real,
    name: undefined,
    size: Number(stats.size),
    modified: ms(stats.mtimeNs),
    changed: ms(stats.ctimeNs),
    born: HAS_BIRTH_TIMES ? ms(stats.birthtimeNs) : 0,
  };
}

/** Whether an error says that a name or an open file no longer exists. */
export const isGone = (error: unknown): boolean =>
  ["ENOENT", "ENOTDIR", "ESTALE"].includes(codeOf(error) ?? "");

/** Lists a folder, and passes on the system's word of changes. Some file systems give none. */
export class WatchedFolder {
  readonly real: string;
  readonly #listener: FolderListener;
  #entries: Map<string, Entry> | undefined;
  /** Also the names that were gone by the time that they were examined. */
  #listed = new Set<string>();
  /** The names that lead elsewhere, so that no notice tells of a change to their files. */
  #links = new Set<string>();
  #suspects = new Set<string>();
  #isRearranged = false;
  #watcher: FSWatcher | undefined;
  #identity: string | undefined;

  constructor(real: string, listener: FolderListener) {
    this.real = real;
    this.#listener = listener;
  }

  /** Unless `isThorough`, examines only links and the names that are new or were reported. */
  async list(isThorough: boolean): Promise<ReadonlyMap<string, Entry>> {
    const known = isThorough || !this.#watcher ? undefined : this.#entries;
    const suspects = new Set([...this.#suspects, ...this.#links]);
    const isRearranged = this.#isRearranged;
    if (known && suspects.size === 0) return known;
    this.#suspects = new Set();
    this.#links = new Set();
    this.#isRearranged = false;
    this.#entries = undefined;
    if (!known || isRearranged) await this.#watch();
    const entries = new Map<string, Entry>();
    const unknown: string[] = [];
    for (const name of known && !isRearranged ? known.keys() : await readdir(this.real)) {
      const entry = suspects.has(name) ? undefined : known?.get(name);
      if (entry) entries.set(name, entry);
      else unknown.push(name);
    }
    for (const [index, entry] of (await inGroups(unknown, (name) => this.#examine(name))).entries())
      if (entry) entries.set(unknown[index] as string, entry);
    this.#listed = new Set([...entries.keys(), ...unknown]);
    this.#entries = entries;
    return entries;
  }

  /** The wanted paths at which a file has come, gone or changed other than by growing, since the last listing. */
  async changesAmong({ isWanted, folders }: Concern): Promise<string[]> {
    const entries = this.#entries;
    if (!entries) return [];
    const fileOf = (entry: Entry | undefined): SeenFile | undefined =>
      entry?.kind === "file" ? entry.file : undefined;
    const pathsOf = (name: string, file = fileOf(entries.get(name))): string[] =>
      file && this.#links.has(name) ? [join(this.real, name), file.real] : [join(this.real, name)];
    const wanted = [...this.#listed].filter((name) => pathsOf(name).some(isWanted));
    if (wanted.length === 0 && !folders.has(this.real)) return [];
    const added = (await readdir(this.real)).filter((name) => !this.#listed.has(name));
    const changes = await inGroups(wanted, async (name) => {
      const [was, now] = [fileOf(entries.get(name)), fileOf(await this.#examine(name))];
      const isSame = was && now ? hasOnlyGrown(was, now) : was === now && entries.has(name);
      return isSame ? [] : [...pathsOf(name), ...pathsOf(name, now)];
    });
    return [...added.map((name) => join(this.real, name)), ...changes.flat()];
  }

  close(): void {
    this.#watcher?.close();
    this.#watcher = undefined;
  }

  async #examine(name: string): Promise<Entry | undefined> {
    let real = join(this.real, name);
    try {
      let stats = await lstat(real, { bigint: true });
      if (stats.isSymbolicLink()) {
        this.#links.add(name);
        real = await realpath(real);
        stats = await stat(real, { bigint: true });
      }
      if (stats.isDirectory()) return { kind: "folder", real };
      if (stats.isFile()) return { kind: "file", file: seenFile(real, stats) };
      return { kind: "other", problem: "is a pipe, a socket or a device" };
    } catch (error) {
      if (!this.#links.has(name)) {
        if (isGone(error)) return undefined;
        throw error;
      }
      return { kind: "other", problem: `is a link that leads to no file (${codeOf(error)})` };
    }
  }

  /** A watch is tied to the folder's inode, so a folder that was replaced needs a new one. */
  async #watch(): Promise<void> {
    const stats = await stat(this.real, { bigint: true }).catch((error: unknown) => {
      this.close();
      throw error;
    });
    const { key, born } = seenFile(this.real, stats);
    if (this.#watcher && this.#identity === `${key} ${born}`) return;
    this.close();
    this.#identity = `${key} ${born}`;
    try {
      this.#watcher = watch(this.real, (kind, name) => this.#notice(kind, name ?? ""));
      this.#watcher.on("error", () => this.close());
    } catch {
      // The system is out of watches. Thorough listings find every change all the same.
    }
  }

  #notice(kind: string, name: string): void {
    this.#suspects.add(name);
    if (kind === "change") this.#listener.written(join(this.real, name));
    else {
      this.#isRearranged = true;
      this.#listener.rearranged();
    }
  }
}
