/**
 * Writes a file as a series of uploads. WebHDFS has no flush: bytes are known to be stored only once their request has
 * ended and the DataNode has closed the file. So a flush ends the request, and the next write starts an APPEND.
 *
 * No lease is held between requests, and none is ever sent twice: one that timed out may still land. The file is
 * checked before each request and at the end, so that another writer's bytes, or a late request's, are an error.
 */
import { posix } from "node:path";
import { type Abortable, untilAborted, watchSignal } from "../../base/deadline.ts";
import { codeOf } from "../../base/errors.ts";
import type { Settings } from "../conf/settings.ts";
import { during, HdfsError, type Operation, toHdfsError } from "../errors.ts";
import { parseMode } from "../mode.ts";
import type { HdfsFileStatus } from "../proto/hdfs.gen.ts";
import { toBytes } from "../write/data.ts";
import type { FileWriter } from "../write/file-writer.ts";
import type { CreateOptions, WriteFlag } from "../write/open.ts";
import { goodAnswer, skipBody } from "./answers.ts";
import type { Query, WebHdfsClient } from "./client.ts";
import type { HttpExchange } from "./exchange.ts";
import { statusOf } from "./status.ts";

/** How a file that this writer made is made again, with its first bytes. */
interface Creation {
  readonly query: Query;
  readonly syncs: boolean;
  /** Set if the file's mode would keep its owner from writing it, and so is given last. */
  readonly finalMode: number | undefined;
}

const OWNER_WRITE = 0o200;

export async function openWebWriter(
  client: WebHdfsClient,
  settings: Settings,
  path: string,
  flag: WriteFlag,
  options: CreateOptions,
): Promise<FileWriter> {
  const operation = { syscall: "open", path };
  const { signal } = options;
  if (options.newBlock) throw new HdfsError("ENOTSUP", operation, "WebHDFS cannot append in a new block");
  const look = (): Promise<HdfsFileStatus | undefined> => during(operation, statusOf(client, path, options));
  // An empty upload brings a refusal now, and not after the last byte.
  const sendNothing = async (method: "PUT" | "POST", op: string, query: Query): Promise<void> =>
    during(operation, client.upload({ method, op, path, query, signal }).then(finish));

  let creation: Creation | undefined;
  const found = flag === "a" && (await look());
  if (found) {
    if (found.fileType === "IS_DIR") throw new HdfsError("EISDIR", operation);
    await sendNothing("POST", "APPEND", {});
  } else {
    creation = creationOf(settings, options, operation);
    // HttpFS always makes the parents.
    if (!options.createParents && !(await during(operation, statusOf(client, posix.dirname(path), options))))
      throw new HdfsError("ENOENT", operation);
    try {
      await sendNothing("PUT", "CREATE", { ...creation.query, overwrite: flag === "w" });
    } catch (error) {
      if (flag !== "a" || codeOf(error) !== "EEXIST") throw error;
      creation = undefined;
    }
  }
  const file = await look();
  if (!file) throw new HdfsError("ENOENT", operation, "The file is gone already");
  return new WebHdfsWriter(client, path, creation ? { ...file, length: 0 } : file, creation);
}

function creationOf(
  { conf, umask, ...settings }: Settings,
  options: CreateOptions,
  operation: Operation,
): Creation {
  const { replicated, syncBlocks = false, lazyPersist } = options;
  const mode = parseMode(options.mode ?? 0o666, operation) & 0o1777;
  const flags = {
    create: true,
    should_replicate: replicated,
    sync_block: syncBlocks,
    lazy_persist: lazyPersist,
  };
  const query = {
    permission: ((mode & ~umask) | OWNER_WRITE).toString(8),
    unmaskedpermission: (mode | OWNER_WRITE).toString(8),
    // A client behind a gateway seldom has the site files, so what it does not set is left to the server.
    replication: options.replication ?? (conf.get("dfs.replication") && settings.replication),
    blocksize: options.blockSize ?? (conf.get("dfs.blocksize") && settings.blockSize),
    createflag: Object.entries(flags)
      .flatMap(([name, isSet]) => (isSet ? name : []))
      .join(),
  };
  return { query, syncs: syncBlocks, finalMode: mode & ~umask & OWNER_WRITE ? undefined : mode & ~umask };
}

async function finish(upload: HttpExchange): Promise<void> {
  await goodAnswer(upload);
  await skipBody(upload);
}

class WebHdfsWriter implements FileWriter {
  readonly path: string;
  readonly replication: number;
  readonly replicas = undefined;
  readonly isUnleased = true;
  /** A new file gets another number with its first flush or its close. */
  ino: number;
  bytesWritten = 0;
  acknowledgedLength: number;
  readonly #client: WebHdfsClient;
  readonly #creation: Creation | undefined;
  readonly #firstLength: number;
  readonly #life = new AbortController();
  #turns: Promise<void> = Promise.resolve();
  #upload: { readonly exchange: HttpExchange; readonly creates: boolean; length: number } | undefined;
  #isSynced: boolean;
  #closed: Promise<void> | undefined;
  /** Whether the caller knows that the file is at an end, having ended it or been given the error. */
  #isEndKnown = false;

  constructor(client: WebHdfsClient, path: string, file: HdfsFileStatus, creation: Creation | undefined) {
    this.path = path;
    this.ino = file.fileId ?? 0;
    this.replication = file.blockReplication ?? 1;
    this.acknowledgedLength = this.#firstLength = file.length;
    this.#client = client;
    this.#creation = creation;
    this.#isSynced = creation?.syncs ?? false;
    this.#life.signal.addEventListener(
      "abort",
      watchSignal(client.closed, () => this.abandon()),
    );
  }

  get size(): number {
    return this.#firstLength + this.bytesWritten;
  }

  async write(data: Uint8Array | string, options: Abortable = {}): Promise<void> {
    const operation = { syscall: "write", path: this.path };
    if (typeof options !== "object") throw new HdfsError("EINVAL", operation, "Give only the bytes to write");
    const bytes = Buffer.from(toBytes(data, operation));
    const sent = this.#inTurn("write", options, () => this.#send(bytes));
    this.bytesWritten += bytes.length;
    return sent;
  }

  async hflush(options: Abortable = {}): Promise<void> {
    return this.#inTurn("hflush", options, () => this.#endUpload());
  }

  async hsync(options: Abortable = {}): Promise<void> {
    let isSynced = false;
    await this.#inTurn("hsync", options, async () => {
      await this.#endUpload();
      isSynced = this.#isSynced;
    });
    if (isSynced) return;
    const reason =
      "WebHDFS syncs only what a file that was made with syncBlocks gets before its first flush. Use hflush";
    throw new HdfsError("ENOTSUP", { syscall: "hsync", path: this.path }, reason);
  }

  async close({ signal }: Abortable = {}): Promise<void> {
    try {
      this.#closed ??= this.#inTurn("close", {}, () => this.#finish());
      await untilAborted(this.#closed, signal);
    } finally {
      this.abandon();
    }
  }

  /** The DataNode closes the file, with whatever had reached it. */
  abandon(): void {
    this.#isEndKnown = true;
    this.#life.abort(new HdfsError("EBADF", { syscall: "write", path: this.path }, "The file was abandoned"));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#isEndKnown) await this.close();
  }

  async #send(bytes: Buffer): Promise<void> {
    if (bytes.length === 0) return;
    this.#upload ??= await this.#startUpload();
    const { exchange } = this.#upload;
    this.#upload.length += bytes.length;
    if (await exchange.write(bytes)) return;
    await goodAnswer(exchange);
    throw new HdfsError(
      "EIO",
      { syscall: "write", path: this.path },
      `${exchange.address} answered before it had all bytes`,
    );
  }

  /** An erasure-coded file takes no append, and only a CREATE can sync, so a new file's first bytes replace it. */
  async #startUpload(): Promise<{ exchange: HttpExchange; creates: boolean; length: number }> {
    await this.#check(false);
    const creation = this.acknowledgedLength === 0 ? this.#creation : undefined;
    const target = { path: this.path, signal: this.#life.signal };
    const exchange = await this.#client.upload(
      creation
        ? { ...target, method: "PUT", op: "CREATE", query: { ...creation.query, overwrite: true } }
        : { ...target, method: "POST", op: "APPEND" },
    );
    this.#isSynced &&= creation !== undefined;
    return { exchange, creates: creation !== undefined, length: 0 };
  }

  async #endUpload(): Promise<void> {
    const upload = this.#upload;
    if (!upload) return;
    this.#upload = undefined;
    await finish(upload.exchange);
    await this.#check(upload.creates, upload.length);
    this.acknowledgedLength += upload.length;
  }

  async #finish(): Promise<void> {
    await this.#endUpload();
    const permission = this.#creation?.finalMode?.toString(8);
    if (permission === undefined) return;
    const target = { path: this.path, signal: this.#life.signal };
    await this.#client.call(
      { ...target, method: "PUT", op: "SETPERMISSION", query: { permission } },
      () => {},
    );
  }

  async #check(isNew: boolean, added = 0): Promise<void> {
    const operation = { syscall: "write", path: this.path };
    const file = await statusOf(this.#client, this.path, { signal: this.#life.signal });
    if (file && isNew) this.ino = file.fileId ?? 0;
    if (!file || (file.fileId ?? 0) !== this.ino)
      throw new HdfsError("ENOENT", operation, "The file was moved or replaced while it was being written");
    const expected = this.acknowledgedLength + added;
    if (file.length !== expected)
      throw new HdfsError(
        "EBUSY",
        operation,
        `The file has ${file.length} bytes, not ${expected}. Another client may be writing it`,
      );
  }

  /** Throws at once if the work is not taken on. */
  #inTurn(syscall: string, { signal }: Abortable, work: () => Promise<void>): Promise<void> {
    const operation = { syscall, path: this.path };
    signal?.throwIfAborted();
    if (this.#closed) throw new HdfsError("EBADF", operation);
    const turn = this.#turns.then(async () => {
      this.#life.signal.throwIfAborted();
      await work().catch((error: unknown) => this.#life.abort(toHdfsError(error, operation)));
      this.#life.signal.throwIfAborted();
    });
    this.#turns = turn.catch(() => {});
    return untilAborted(turn, signal).catch((error: unknown) => {
      this.#isEndKnown ||= !signal?.aborted;
      throw error;
    });
  }
}
