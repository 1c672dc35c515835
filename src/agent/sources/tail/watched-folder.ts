import { type BigIntStats, type FSWatcher, statSync, watch } from "node:fs";
import { lstat, readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../../../base/errors.ts";
import type { SeenFile } from "./scene.ts";

/** Few enough that reads and syncs do not queue behind them. */
export const CALLS_AT_ONCE = 16;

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
    for (let at = 0; at < unknown.length; at += CALLS_AT_ONCE) {
      const names = unknown.slice(at, at + CALLS_AT_ONCE);
      for (const [index, entry] of (await Promise.all(names.map((name) => this.#examine(name)))).entries())
        if (entry) entries.set(names[index] as string, entry);
    }
    this.#entries = entries;
    return entries;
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
