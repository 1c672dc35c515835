import { createReadStream } from "node:fs";
import {
  chmod,
  type FileHandle,
  open,
  readdir,
  readlink,
  rename,
  rm,
  stat,
  writeFile,
} from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf, HowdahError } from "../../../../base/errors.ts";
import { Semaphore } from "../../../../base/semaphore.ts";
import { diskFiles } from "../../../../journal/files.ts";
import { type AppendStore, fileMoved, OWNER_ONLY, type SinkStoreOptions, type StoreWriter } from "./store.ts";
import type { StoreCalls } from "./store-calls.ts";

type LocalFile = { ino: number; mode: number; size: number };

/** Thousands of files may be finished at once, and some steps hold a descriptor. */
const STEPS_AT_ONCE = 16;
const READ_BYTES = 1024 * 1024;

export class LocalStore implements AppendStore {
  readonly uri = "file://";
  readonly home = process.cwd();
  readonly #calls: StoreCalls;
  readonly #syncs: boolean;
  readonly #steps = new Semaphore(STEPS_AT_ONCE);
  #lastRename: Promise<unknown> = Promise.resolve();

  constructor(calls: StoreCalls, { syncs }: SinkStoreOptions) {
    this.#calls = calls;
    this.#syncs = syncs;
  }

  create(path: string, mode: number): Promise<StoreWriter> {
    return this.#calls.run(`create ${path}`, async ({ signal }) => {
      const handle = await open(path, "ax", mode).catch(async (error: unknown) => {
        if (codeOf(error) !== "ENOENT") throw error;
        await diskFiles.makeFolder(dirname(path));
        return open(path, "ax", mode);
      });
      try {
        const { ino } = await handle.stat();
        await this.#syncName(path);
        signal.throwIfAborted();
        return this.#writerOf(handle, ino, path);
      } catch (error) {
        await handle.close();
        await rm(path, { force: true });
        throw error;
      }
    });
  }

  createWhole(path: string, mode: number): Promise<StoreWriter> {
    return this.create(path, mode);
  }

  async makeFolder(path: string): Promise<void> {
    await this.#calls.run(`create ${path}`, () => this.#throttled(() => diskFiles.makeFolder(path)));
  }

  read(path: string, end: number): AsyncIterable<Buffer> {
    return this.#calls.stream(`read ${path}`, ({ signal }) =>
      createReadStream(path, { end: end - 1, highWaterMark: READ_BYTES, signal }),
    );
  }

  isRefusal(error: unknown): boolean {
    return error instanceof Error && "errno" in error;
  }

  async stat(path: string): Promise<LocalFile | undefined> {
    try {
      return await this.#calls.wait(`look at ${path}`, stat(path));
    } catch (error) {
      if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") throw error;
      return undefined;
    }
  }

  async filesIn(folder: string): ReturnType<AppendStore["filesIn"]> {
    const files = [];
    for (const entry of await this.#calls.wait(`list ${folder}`, readdir(folder, { withFileTypes: true }))) {
      const path = join(folder, entry.name);
      const found = entry.isFile() && (await this.stat(path));
      if (found) files.push({ path, mode: found.mode });
    }
    return files;
  }

  async isEmpty(path: string): Promise<boolean> {
    return (await this.recover(path)) === 0;
  }

  async recover(path: string): Promise<number> {
    return (await this.#calls.wait(`look at ${path}`, stat(path))).size;
  }

  truncate(path: string, length: number): Promise<void> {
    const truncate = async (): Promise<void> => {
      const handle = await open(path, "r+");
      try {
        await handle.truncate(length);
        await handle.datasync();
      } finally {
        await handle.close();
      }
    };
    return this.#calls.run(`truncate ${path}`, () => this.#throttled(truncate));
  }

  copyTail(path: string, start: number, to: string): Promise<void> {
    return this.#calls.run(`write ${to}`, () =>
      this.#throttled(() =>
        writeFile(to, createReadStream(path, { start }), { mode: OWNER_ONLY, flush: true }),
      ),
    );
  }

  overwrite(path: string, bytes: Buffer): Promise<void> {
    return this.#calls.run(`write ${path}`, async () => {
      await this.#throttled(() => writeFile(path, bytes));
      await this.#syncName(path);
    });
  }

  chmod(path: string, mode: number): Promise<void> {
    return this.#calls.run(`set the mode of ${path}`, () => chmod(path, mode));
  }

  /** Node's rename overwrites its target, so each one checks first, and they run one at a time. */
  async rename(from: string, to: string): Promise<void> {
    const renamed = this.#lastRename.then(async () => {
      if (await this.stat(to)) throw new HowdahError("EEXIST", `${to} exists.`);
      await rename(from, to);
    });
    this.#lastRename = renamed.catch(() => {});
    await this.#calls.wait(
      `rename ${from}`,
      renamed.then(() => this.#syncName(to)),
    );
  }

  remove(path: string): Promise<void> {
    return this.#calls.run(`delete ${path}`, async () => {
      await rm(path, { force: true });
      await this.#syncName(path);
    });
  }

  interrupt(reason: unknown): void {
    this.#calls.interrupt(reason);
  }

  async close(): Promise<void> {}

  async #syncName(path: string): Promise<void> {
    if (this.#syncs) await this.#throttled(() => diskFiles.syncFolder(dirname(path)));
  }

  async #throttled(step: () => Promise<void>): Promise<void> {
    // No deadline here: every caller waits under the sink's call timeout.
    await this.#steps.acquire({ timeoutMs: Infinity, onTimeout: () => undefined });
    await step().finally(() => this.#steps.release());
  }

  #writerOf(handle: FileHandle, id: number, path: string): StoreWriter {
    const calls = this.#calls;
    let length = 0;
    const flush = async (): Promise<void> => {
      if (this.#syncs) await calls.wait(`sync ${path}`, handle.datasync());
    };
    const checkNotMoved = async (): Promise<void> => {
      const least = length;
      const found = await this.stat(path);
      // A file that was emptied where it stands has lost its header.
      if (found?.ino !== id || found.size < least) throw fileMoved(path);
    };
    return {
      id,
      async write(bytes): Promise<void> {
        await calls.wait(`write ${path}`, handle.writeFile(bytes));
        length += bytes.length;
      },
      flush,
      checkNotMoved,
      async close(): Promise<void> {
        await flush();
        await checkNotMoved();
        await calls.wait(`close ${path}`, handle.close());
      },
      async abandon(): Promise<string | undefined> {
        // Only Linux tells where an open file is now.
        const now = await readlink(`/proc/self/fd/${handle.fd}`).catch(() => undefined);
        // A handle closes only after the writes that are under way.
        await calls.wait(`close ${path}`, handle.close());
        return now;
      },
    };
  }
}
