import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import { codeOf } from "../../base/errors.ts";
import { HdfsError } from "../errors.ts";
import type { ContentSummary, Counts } from "../namespace/usage.ts";
import { Stats } from "../stats.ts";
import { type MountedPath, through } from "./table.ts";
import { inView, type View } from "./view.ts";

const NOTHING: Counts = { directories: 0, files: 0, size: 0, spaceConsumed: 0 };

/** What a view shows: the targets' entries under the view's paths, and the folders that only the table has. */
export class ViewListing {
  readonly #view: View;
  readonly #user: string;
  readonly #showsSymlinks: boolean;
  readonly #since = Date.now();

  /** With `showsSymlinks`, a mount point is listed as a symbolic link, and its target is not asked. */
  constructor(view: View, user: string, showsSymlinks: boolean) {
    this.#view = view;
    this.#user = user;
    this.#showsSymlinks = showsSymlinks;
  }

  async find(path: string, options: Abortable): Promise<Stats | undefined> {
    const found = this.#view.find(path);
    if (!found) return this.#view.table.isInternal(path) ? this.#invent(path, "IS_DIR") : undefined;
    const stats = await this.#view.run(path, found, options, (target, at) => target.find(at, options));
    return stats && Object.assign(stats, { path });
  }

  async stat(path: string, options: Abortable): Promise<Stats> {
    const stats = await this.find(path, options);
    if (stats) return stats;
    throw new HdfsError("ENOENT", { syscall: "stat", path });
  }

  async *listPages(path: string, options: Abortable): AsyncGenerator<Stats[]> {
    if (this.#view.table.isInternal(path)) yield* this.#internalPages(path, options);
    else yield* this.#targetPages(path, this.#view.require({ syscall: "scandir", path }), options);
  }

  async contentSummary(path: string, options: Abortable): Promise<ContentSummary> {
    const view = this.#view;
    if (!view.table.isInternal(path)) {
      const found = view.require({ syscall: "contentSummary", path });
      return view.run(path, found, options, (target, at) => target.contentSummary(at, options));
    }
    let [all, snapshots] = [{ ...NOTHING, directories: 1 }, NOTHING];
    for await (const page of this.#internalPages(path, options)) {
      for (const entry of page) {
        const part = await this.contentSummary(entry.path, options);
        [all, snapshots] = [add(all, part), add(snapshots, part.snapshots)];
      }
    }
    return { ...all, snapshots, erasureCodingPolicy: "" };
  }

  async *#targetPages(path: string, found: MountedPath, options: Abortable): AsyncGenerator<Stats[]> {
    const prefix = posix.join(path, "/");
    try {
      for await (const page of (await this.#view.targets.of(found.link, options)).listPages(
        found.path,
        options,
      ))
        yield page.map((entry) => Object.assign(entry, { path: prefix + entry.name }));
    } catch (error) {
      throw inView(error, path, found);
    }
  }

  /** The table's entries are merged into the fallback's pages, in order. A mount point hides its namesake. */
  async *#internalPages(path: string, options: Abortable): AsyncGenerator<Stats[]> {
    const { table } = this.#view;
    const names = new Set(table.namesIn(path));
    const own = await Promise.all([...names].map((name) => this.#entry(posix.join(path, name), options)));
    own.sort(byName);
    try {
      for await (const page of table.fallback
        ? this.#targetPages(path, through(table.fallback, path), options)
        : []) {
        const last = page.at(-1);
        const due = own.splice(0, own.findLastIndex((entry) => last && byName(entry, last) <= 0) + 1);
        const others = page.filter(({ name }) => !names.has(name));
        const stored = (entry: Stats): Stats =>
          (table.isInternal(entry.path) &&
            page.find((one) => one.name === entry.name && one.isDirectory())) ||
          entry;
        yield due.length > 0 ? [...others, ...due.map(stored)].sort(byName) : others;
      }
    } catch (error) {
      if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") throw error;
    }
    yield own;
  }

  async #entry(path: string, options: Abortable): Promise<Stats> {
    if (this.#view.table.isInternal(path)) return this.#invent(path, "IS_DIR");
    return (
      (this.#showsSymlinks ? undefined : await this.find(path, options)) ?? this.#invent(path, "IS_SYMLINK")
    );
  }

  #invent(path: string, fileType: "IS_DIR" | "IS_SYMLINK"): Stats {
    return new Stats(path, {
      fileType,
      path: Buffer.alloc(0),
      length: 0,
      permission: { perm: 0o555 },
      owner: this.#user,
      group: this.#user,
      modificationTime: this.#since,
      accessTime: this.#since,
    });
  }
}

function byName(one: Stats, other: Stats): number {
  return Buffer.compare(Buffer.from(one.name), Buffer.from(other.name));
}

function add(one: Counts, other: Counts): Counts {
  return {
    directories: one.directories + other.directories,
    files: one.files + other.files,
    size: one.size + other.size,
    spaceConsumed: one.spaceConsumed + other.spaceConsumed,
  };
}
