/**
 * WebHDFS as a store of whole files. It has appends and truncates, but they cannot keep events exactly once: an append
 * that timed out may land after the truncate that was to undo it, and there is no lease recovery to shut it out.
 *
 * So every upload goes to a hidden name that is used only once, and a rename that replaces nothing makes it a file.
 * An upload that lands late is never renamed, and a rename that lands late finds its source gone or its target taken.
 */
import { posix } from "node:path";
import type { Abortable } from "../../../../base/deadline.ts";
import { codeOf } from "../../../../base/errors.ts";
import type { FileSystem, Stats } from "../../../../hdfs/index.ts";
import { attemptPrefix, newAttempt } from "./destinations.ts";
import type { ObjectStore, StoredObject } from "./object-store.ts";
import { type SinkStoreOptions, USUAL_MODE } from "./store.ts";
import type { StoreCalls } from "./store-calls.ts";

const SLICE_BYTES = 256 * 1024;

export class WebHdfsStore implements ObjectStore {
  readonly uri: string;
  readonly home: string;
  readonly #fs: FileSystem;
  readonly #calls: StoreCalls;
  readonly #syncs: boolean;

  constructor(fs: FileSystem, calls: StoreCalls, { syncs }: SinkStoreOptions) {
    this.uri = fs.uri;
    this.home = fs.home;
    this.#fs = fs;
    this.#calls = calls;
    this.#syncs = syncs;
  }

  async create(
    path: string,
    bytes: Buffer | AsyncIterable<Buffer>,
    mode: number = USUAL_MODE,
  ): Promise<void> {
    const attempt = newAttempt(path);
    try {
      await this.#upload(attempt, bytes, mode);
      await this.#call("rename", attempt, ({ signal }) =>
        this.#fs.rename(attempt, path, { overwrite: false, signal }),
      );
    } catch (error) {
      await this.remove(attempt).catch(() => {});
      throw error;
    }
  }

  exists(path: string): Promise<boolean> {
    return this.#call("look at", path, (options) => this.#fs.stat(path, options)).then(
      () => true,
      ifMissing(false),
    );
  }

  async isEncrypted(folder: string): Promise<boolean> {
    const look = this.#call("look at", folder, (options) => this.#fs.stat(folder, options));
    const stats = await look.catch(ifMissing(undefined));
    return stats?.isEncrypted ?? (folder !== "/" && this.isEncrypted(posix.dirname(folder)));
  }

  async abortUploads(path: string): Promise<void> {
    for (const entry of await this.#entriesOf(posix.dirname(path)))
      if (entry.path.startsWith(attemptPrefix(path))) await this.remove(entry.path);
  }

  overwrite(path: string, bytes: Buffer): Promise<void> {
    return this.#call("write", path, ({ signal }) =>
      this.#fs.writeFile(path, bytes, { createParents: true, signal }),
    );
  }

  read(path: string): Promise<Buffer> {
    return this.#call("read", path, (options) => this.#fs.readFile(path, options));
  }

  async list(prefix: string): Promise<StoredObject[]> {
    const found: StoredObject[][] = [];
    for (const entry of await this.#entriesOf(prefix.replace(/[^/]*$/, ""))) {
      if (entry.path.startsWith(prefix))
        found.push(entry.isDirectory() ? await this.list(`${entry.path}/`) : [entry]);
    }
    return found.flat().sort((one, other) => (one.path < other.path ? -1 : 1));
  }

  remove(path: string): Promise<void> {
    return this.#call("delete", path, ({ signal }) => this.#fs.rm(path, { force: true, signal }));
  }

  removeFolder(path: string): Promise<void> {
    return this.#call("delete", path, ({ signal }) =>
      this.#fs.rm(path, { recursive: true, force: true, signal }),
    );
  }

  interrupt(reason: unknown): void {
    this.#calls.interrupt(reason);
  }

  close(): Promise<void> {
    return this.#fs.close();
  }

  async #upload(path: string, bytes: Buffer | AsyncIterable<Buffer>, mode: number): Promise<void> {
    const file = await this.#call("create", path, ({ signal }) =>
      this.#fs.open(path, "wx", {
        mode,
        replicated: false,
        createParents: true,
        syncBlocks: this.#syncs,
        signal,
      }),
    );
    try {
      for await (const chunk of Buffer.isBuffer(bytes) ? [bytes] : bytes) {
        // The time limit is for each slice, so a slow link is not taken for a dead one.
        for (let at = 0; at < chunk.length; at += SLICE_BYTES)
          await this.#calls.wait(
            `write ${this.uri}${path}`,
            file.write(chunk.subarray(at, at + SLICE_BYTES)),
          );
      }
      await this.#calls.wait(`close ${this.uri}${path}`, file.close());
    } finally {
      file.abandon();
    }
  }

  #entriesOf(folder: string): Promise<Stats[]> {
    const listing = ({ signal }: Abortable): Promise<Stats[]> =>
      this.#fs.readdir(folder, { withFileTypes: true, signal });
    return this.#call("list", folder, listing).catch(ifMissing([]));
  }

  #call<T>(verb: string, path: string, call: (options: Abortable) => Promise<T>): Promise<T> {
    return this.#calls.run(`${verb} ${this.uri}${path}`, call);
  }
}

function ifMissing<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (codeOf(error) !== "ENOENT") throw error;
    return value;
  };
}
