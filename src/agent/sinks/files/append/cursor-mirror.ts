/**
 * A memory channel's cursors die with the process, and a file's name does not say whose it is or whether its writer
 * lives. So the sink copies its cursors into a locked folder on this machine. A folder that nobody has locked is a
 * dead sink's, and the next sink with the same destination inherits its files.
 */
import { createHash, randomBytes } from "node:crypto";
import { type FileHandle, mkdir, open, readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, HowdahError } from "../../../../base/errors.ts";
import { FolderLock } from "../../../../journal/folder-lock.ts";
import { type Reporter, sentence } from "../../../contracts/reporter.ts";
import { OWNER_ONLY } from "../stores/store.ts";

const LOG_NAME = "cursors";
const COMPACT_AFTER_BYTES = 1024 * 1024;

/** Nothing is synced. The page cache survives a kill, and after a power cut a stale cursor truncates nothing. */
export class CursorMirror {
  readonly #parent: string;
  readonly #prefix: string;
  readonly #folder: string;
  readonly #report: Reporter;
  /** By path. */
  readonly #cursors = new Map<string, string>();
  readonly #changed = new Set<string>();
  #lock: FolderLock | undefined;
  #log: FileHandle | undefined;
  #roomBytes = 0;
  #lastWrite: Promise<void> = Promise.resolve();
  #nextWrite: Promise<void> | undefined;
  #hasWarned = false;

  /** `destination` is equal for sinks that may finish each other's files. */
  constructor(parent: string, destination: string, report: Reporter) {
    this.#parent = parent;
    this.#prefix = `${createHash("sha256").update(destination).digest("hex").slice(0, 16)}-`;
    this.#folder = join(parent, this.#prefix + randomBytes(6).toString("hex"));
    this.#report = report;
  }

  /** Hands over the cursors of each dead sink, and then deletes its folder. */
  async inherit(adopt: (cursors: Map<string, string>) => Promise<void>): Promise<void> {
    const names = await readdir(this.#parent).catch(() => []);
    for (const name of names.filter((each) => each.startsWith(this.#prefix))) {
      const folder = join(this.#parent, name);
      let lock: FolderLock | undefined;
      try {
        // A sink writes its log only once it has the lock, which must not be taken from under it.
        if (!(await readdir(folder)).includes(LOG_NAME)) continue;
        lock = await FolderLock.acquire(folder);
        await adopt(parseLog(await readFile(join(folder, LOG_NAME), "utf8")));
        await rm(folder, { recursive: true, force: true });
      } catch (error) {
        if (codeOf(error) === "ERR_LOCKED" || codeOf(error) === "ENOENT") continue;
        this.#report.warn(`Cannot finish the files that ${folder} lists. ${sentence(error)}`);
      } finally {
        await lock?.release();
      }
    }
  }

  /** Never fails: a memory channel must go on working on a disk that is full or read-only. */
  save(path: string, cursor: string | undefined): Promise<void> {
    if (cursor === undefined) this.#cursors.delete(path);
    else this.#cursors.set(path, cursor);
    this.#changed.add(path);
    this.#nextWrite ??= this.#lastWrite.then(() => {
      this.#nextWrite = undefined;
      return this.#write().catch((error: unknown) => this.#failed(error));
    });
    this.#lastWrite = this.#nextWrite;
    return this.#lastWrite;
  }

  async close(): Promise<void> {
    await this.#lastWrite;
    await this.#log?.close();
    if (this.#lock && this.#cursors.size === 0) await rm(this.#folder, { recursive: true, force: true });
    await this.#lock?.release();
  }

  async #write(): Promise<void> {
    const lines = this.#linesOf(this.#changed);
    this.#changed.clear();
    this.#roomBytes -= lines.length;
    if (this.#log && this.#roomBytes > 0) await this.#log.writeFile(lines);
    else await this.#rewrite();
  }

  async #rewrite(): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    this.#lock ??= await FolderLock.acquire(this.#folder);
    await this.#log?.close();
    const path = join(this.#folder, LOG_NAME);
    const lines = this.#linesOf(this.#cursors.keys());
    this.#log = await open(`${path}.tmp`, "w", OWNER_ONLY);
    await this.#log.writeFile(lines);
    await rename(`${path}.tmp`, path);
    this.#roomBytes = COMPACT_AFTER_BYTES + lines.length;
  }

  #linesOf(paths: Iterable<string>): string {
    return Array.from(paths, (path) => `${JSON.stringify([path, this.#cursors.get(path)])}\n`).join("");
  }

  #failed(error: unknown): void {
    this.#roomBytes = 0;
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    this.#report.warn(
      `Cannot record its open files, so a kill would leave them unfinished. Set hdfs.recoveryDir to a folder that it can write. ${sentence(error)}`,
    );
  }
}

/** Each line is a path and its cursor, or null once it is finished. The last may be torn. */
export function parseLog(text: string): Map<string, string> {
  const cursors = new Map<string, string>();
  for (const [index, line] of text.split("\n").slice(0, -1).entries()) {
    const [path, cursor] = parseLine(line, index + 1);
    if (cursor === null) cursors.delete(path);
    else cursors.set(path, cursor);
  }
  return cursors;
}

function parseLine(line: string, number: number): [string, string | null] {
  try {
    const [path, cursor] = JSON.parse(line);
    if (typeof path === "string" && (cursor === null || typeof cursor === "string")) return [path, cursor];
  } catch {}
  throw new HowdahError(
    "ERR_DAMAGED",
    `Line ${number} of its log is damaged. Rename those files by hand, and delete the folder.`,
  );
}
