import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { type Abortable, sleep } from "../../../../base/deadline.ts";
import { codeOf, HowdahError, TransportError } from "../../../../base/errors.ts";
import { AuthenticationError, type FileSystem, HdfsError, type Stats } from "../../../../hdfs/index.ts";
import { type Backoff, backoffMs } from "../../../../net/retry.ts";
import { HdfsWriter } from "./hdfs-writer.ts";
import { type AppendStore, OWNER_ONLY, type SinkStoreOptions, type StoreWriter } from "./store.ts";
import type { StoreCalls } from "./store-calls.ts";

export interface HdfsStoreOptions extends SinkStoreOptions {
  /** The default is each file's replication. */
  readonly minReplicas: number | undefined;
}

const POLL_BACKOFF: Backoff = { baseMs: 20, maxMs: 2000 };
/** Asking for recovery again restarts it, so that is left until after this many looks at the file. */
const MAX_POLLS = 30;

export class HdfsStore implements AppendStore {
  readonly uri: string;
  readonly home: string;
  readonly #fs: FileSystem;
  readonly #calls: StoreCalls;
  readonly #options: HdfsStoreOptions;
  #mostReplicas = 0;

  constructor(fs: FileSystem, calls: StoreCalls, options: HdfsStoreOptions) {
    this.uri = fs.uri;
    this.home = fs.resolve(".");
    this.#fs = fs;
    this.#calls = calls;
    this.#options = options;
  }

  create(path: string, mode: number): Promise<StoreWriter> {
    return this.#create(path, { mode, replicated: true });
  }

  createWhole(path: string, mode: number): Promise<StoreWriter> {
    return this.#create(path, { mode, replicated: false });
  }

  async makeFolder(path: string): Promise<void> {
    await this.#call("create", path, ({ signal }) => this.#fs.mkdir(path, { recursive: true, signal }));
  }

  read(path: string, end: number): AsyncIterable<Buffer> {
    return this.#calls.stream(`read ${this.uri}${path}`, ({ signal }) =>
      this.#fs.createReadStream(path, { end: end - 1, signal }),
    );
  }

  async isEncrypted(folder: string): Promise<boolean> {
    return (await this.stat(folder))?.isEncrypted ?? false;
  }

  isRefusal(error: unknown): boolean {
    if (error instanceof TransportError || error instanceof AuthenticationError) return !error.mayHaveRun;
    return error instanceof HdfsError;
  }

  async stat(path: string): Promise<Stats | undefined> {
    try {
      return await this.#stat(path);
    } catch (error) {
      if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") throw error;
      return undefined;
    }
  }

  async filesIn(folder: string): ReturnType<AppendStore["filesIn"]> {
    const entries = await this.#call("list", folder, ({ signal }) =>
      this.#fs.readdir(folder, { withFileTypes: true, signal }),
    );
    return entries.filter((entry) => entry.isFile());
  }

  async isEmpty(path: string): Promise<boolean> {
    if (!(await this.#isLastBlockLocated(path))) return false;
    // Only the DataNodes know the length of a file that is open, and a reader asks them.
    return (await this.#call("read", path, (options) => this.#fs.open(path, "r", options))).size === 0;
  }

  async recover(path: string, committed: number): Promise<number> {
    // After a restart, the NameNode may take a last block that no DataNode has reported for empty, and drop it.
    if (!(await this.#isLastBlockLocated(path))) {
      const { size, blockSize } = await this.#stat(path);
      if (committed > size || size % blockSize !== 0) {
        throw new HowdahError("EIO", "No DataNode has reported its last block. Start those that hold it.");
      }
    }
    if (!(await this.#call("recover", path, (options) => this.#fs.recoverLease(path, options)))) {
      await this.#untilClosed(path);
    }
    return (await this.#stat(path)).size;
  }

  async truncate(path: string, length: number): Promise<void> {
    const truncate = ({ signal }: Abortable): Promise<boolean> =>
      this.#fs.truncate(path, length, { wait: false, signal });
    if (!(await this.#call("truncate", path, truncate))) await this.#untilClosed(path);
  }

  copyTail(path: string, start: number, to: string): Promise<void> {
    return this.#call("write", to, ({ signal }) =>
      this.#fs.writeFile(to, this.#fs.createReadStream(path, { start, signal }), {
        mode: OWNER_ONLY,
        replicated: true,
        signal,
      }),
    );
  }

  overwrite(path: string, bytes: Buffer): Promise<void> {
    return this.#call("write", path, (options) => this.#fs.writeFile(path, bytes, options));
  }

  chmod(path: string, mode: number): Promise<void> {
    return this.#call("set the mode of", path, (options) => this.#fs.chmod(path, mode, options));
  }

  rename(from: string, to: string): Promise<void> {
    return this.#call("rename", from, ({ signal }) =>
      this.#fs.rename(from, to, { overwrite: false, signal }),
    );
  }

  remove(path: string): Promise<void> {
    return this.#call("delete", path, ({ signal }) => this.#fs.rm(path, { force: true, signal }));
  }

  /** Hadoop's readers pass over a name that starts with a dot. */
  async probeReplicas(folder: string): Promise<number> {
    const path = posix.join(folder, `.replica-probe-${randomUUID()}`);
    return this.#call("write", path, async ({ signal }) => {
      const writer = await this.#fs.open(path, "wx", { replicated: true, signal });
      try {
        await writer.write("\n", { signal });
        await writer.close({ signal });
        return writer.replicas ?? 0;
      } finally {
        writer.abandon();
        await this.remove(path);
      }
    });
  }

  interrupt(reason: unknown): void {
    this.#calls.interrupt(reason);
  }

  close(): Promise<void> {
    return this.#fs.close();
  }

  async #create(path: string, options: { mode: number; replicated: boolean }): Promise<StoreWriter> {
    const { syncs } = this.#options;
    const writer = await this.#call("create", path, ({ signal }) =>
      this.#fs.open(path, "wx", { ...options, createParents: true, syncBlocks: syncs, signal }),
    );
    if (writer.isUnleased) {
      writer.abandon();
      await this.remove(path);
      const message = `${this.uri}${path} is mounted from WebHDFS. Write its webhdfs:// address in hdfs.path.`;
      throw new HowdahError("ENOTSUP", message);
    }
    const wantedReplicas = (live: number): number => this.#wantedReplicas(live, writer.replication);
    return new HdfsWriter(writer, { store: this, calls: this.#calls, syncs, wantedReplicas });
  }

  /** Unless a setting asks for more, the most replicas seen so far are enough, so a one-node cluster is not degraded. */
  #wantedReplicas(live: number, replication: number): number {
    this.#mostReplicas = Math.max(this.#mostReplicas, live);
    const usual = this.#fs.setting("dfs.replication") === undefined ? this.#mostReplicas : replication;
    return Math.min(this.#options.minReplicas ?? usual, replication);
  }

  #isLastBlockLocated(path: string): Promise<boolean> {
    return this.#call("look at", path, (options) => this.#fs.isLastBlockLocated(path, options));
  }

  /** Recovery and truncation are done by the DataNodes, after their next heartbeat. */
  async #untilClosed(path: string): Promise<void> {
    for (let polls = 0; polls < MAX_POLLS; polls++) {
      await sleep(backoffMs(POLL_BACKOFF, polls), { signal: this.#calls.signal });
      if (await this.#call("look at", path, (options) => this.#fs.isFileClosed(path, options))) return;
    }
    throw new HowdahError(
      "ERR_TIMEOUT",
      "HDFS has not closed it yet. Check the DataNodes of its last block.",
    );
  }

  #stat(path: string): Promise<Stats> {
    return this.#calls.runFrequent(`look at ${this.uri}${path}`, (options) => this.#fs.stat(path, options));
  }

  #call<T>(verb: string, path: string, call: (options: Abortable) => Promise<T>): Promise<T> {
    return this.#calls.run(`${verb} ${this.uri}${path}`, call);
  }
}
