import type { Readable, Writable } from "node:stream";
import type { Abortable } from "../base/deadline.ts";
import type { Backend } from "./backend.ts";
import { HdfsError } from "./errors.ts";
import { type Mode, optionsOrMode } from "./mode.ts";
import { NamespaceOperations } from "./namespace/verbs.ts";
import type { BlockLocation } from "./read/block-locations.ts";
import type { ChecksumOptions, FileChecksum } from "./read/file-checksum.ts";
import { byteStream, FileReader, type ReadRange, type ReadStreamOptions } from "./read/file-reader.ts";
import type { DelegationTokenOptions } from "./security/delegation.ts";
import type { Token } from "./security/token-file.ts";
import type { FileWriter } from "./write/file-writer.ts";
import type { CreateOptions, WriteFlag } from "./write/open.ts";
import type { TruncateOptions } from "./write/truncate.ts";
import { type FileData, type WriteFileOptions, writeFile } from "./write/write-file.ts";
import { type WriteStreamOptions, writeStream } from "./write/write-stream.ts";

/** A file system of any kind, with the verbs of `node:fs/promises`. A path is absolute, relative to `home`, or a URI. */
export class FileSystem extends NamespaceOperations {
  readonly #backend: Backend;

  /** @internal */
  constructor(backend: Backend) {
    super(backend);
    this.#backend = backend;
  }

  /** A value from the site files or the `conf` option, with its variables expanded. Defaults are not filled in. */
  setting(key: string): string | undefined {
    return this.#backend.conf.get(key);
  }

  /** Has the NameNode close a file whose writer is gone. That takes a while: true means that it is closed. */
  async recoverLease(path: string, options: Abortable = {}): Promise<boolean> {
    return this.#backend.recoverLease(this.resolve(path), options);
  }

  /** Unlike another `recoverLease`, asking does not start a recovery afresh. */
  async isFileClosed(path: string, options: Abortable = {}): Promise<boolean> {
    return this.#backend.isFileClosed(this.resolve(path), options);
  }

  /** While this is false, `recoverLease` drops a last block whose writer never told the NameNode a length. */
  async isLastBlockLocated(path: string, options: Abortable = {}): Promise<boolean> {
    return this.#backend.isLastBlockLocated(this.resolve(path), options);
  }

  open(path: string, flag?: "r", options?: Abortable): Promise<FileReader>;
  open(path: string, flag: WriteFlag, options?: CreateOptions | Mode): Promise<FileWriter>;
  async open(path: string, flag = "r", given: CreateOptions | Mode = {}): Promise<FileReader | FileWriter> {
    const options: CreateOptions = optionsOrMode(given);
    const absolute = this.resolve(path);
    if (flag === "r") return new FileReader(absolute, await this.#backend.openSource(absolute, options));
    // Whoever holds the writer may flush it, and an erasure-coded file cannot be flushed.
    return this.#openWriter(absolute, flag, {
      ...options,
      replicated: options.replicated ?? !options.newBlock,
    });
  }

  async #openWriter(path: string, flag: string, options: CreateOptions): Promise<FileWriter> {
    if (flag !== "w" && flag !== "wx" && flag !== "a")
      throw new HdfsError("EINVAL", { syscall: "open", path }, `HDFS has no flag ${flag}. Use r, w, wx or a`);
    const asksForReplicas = options.replication !== undefined || (flag === "a" && !options.newBlock);
    return this.#backend.openWriter(path, flag, {
      ...options,
      replicated: options.replicated ?? asksForReplicas,
    });
  }

  readFile(path: string, options?: Abortable): Promise<Buffer>;
  readFile(
    path: string,
    options: BufferEncoding | (Abortable & { encoding: BufferEncoding }),
  ): Promise<string>;
  async readFile(
    path: string,
    options: BufferEncoding | (Abortable & { encoding?: BufferEncoding }) = {},
  ): Promise<Buffer | string> {
    const { encoding, signal } =
      typeof options === "string" ? { encoding: options, signal: undefined } : options;
    const bytes = await (await this.open(path, "r", { signal })).readFile({ signal });
    return encoding ? bytes.toString(encoding) : bytes;
  }

  async writeFile(
    path: string,
    data: FileData,
    options: WriteFileOptions | BufferEncoding = {},
  ): Promise<void> {
    return writeFile(this.#openWriter.bind(this), this.resolve(path), "w", data, options);
  }

  async appendFile(
    path: string,
    data: FileData,
    options: WriteFileOptions | BufferEncoding = {},
  ): Promise<void> {
    return writeFile(this.#openWriter.bind(this), this.resolve(path), "a", data, options);
  }

  /** Shortens a file. Gives false only under `wait: false`, while the DataNodes are still cutting the last block. */
  async truncate(path: string, length = 0, options: TruncateOptions = {}): Promise<boolean> {
    return this.#backend.truncate(this.resolve(path), length, options);
  }

  /** The checksum that Java's client gives, worked out by the DataNodes. Undefined for a file that has none. */
  async checksum(path: string, options: ChecksumOptions = {}): Promise<FileChecksum | undefined> {
    return this.#backend.checksum(this.resolve(path), options);
  }

  /** A compressed file, SequenceFile or Avro container as `hdfs dfs -text` prints it, and any other as it is. */
  async *readAsText(path: string, options: Omit<ReadRange, "start" | "end"> = {}): AsyncGenerator<Buffer> {
    const { readAsText } = await import("./read/text.ts");
    yield* readAsText(await this.open(path, "r", options), options);
  }

  async blockLocations(path: string, range: ReadRange = {}): Promise<BlockLocation[]> {
    return this.#backend.blockLocations(this.resolve(path), range);
  }

  createReadStream(path: string, options: ReadStreamOptions | BufferEncoding = {}): Readable {
    const open = (range: ReadRange): Promise<FileReader> => this.open(path, "r", range);
    return byteStream(async function* (range) {
      yield* (await open(range)).chunks(range);
    }, options);
  }

  /** `finish` means that the NameNode has closed the file. */
  createWriteStream(path: string, given: WriteStreamOptions | BufferEncoding = {}): Writable {
    const options = typeof given === "string" ? { encoding: given } : given;
    return writeStream(
      async () => this.#openWriter(this.resolve(path), options.flags ?? "w", options),
      options,
    );
  }

  /** A token with which another process can act as this user, with no Kerberos. It needs Kerberos to get one. */
  async getDelegationToken(options: DelegationTokenOptions = {}): Promise<Token> {
    return this.#backend.getDelegationToken(options);
  }

  /** Every token that such a process needs: a KMS has its own, and so has each cluster of a mount table. */
  async getDelegationTokens(options: DelegationTokenOptions = {}): Promise<Token[]> {
    return this.#backend.getDelegationTokens(options);
  }

  /** For the token's renewer. Gives the time at which it now expires. */
  async renewDelegationToken(token: Token, options: Abortable = {}): Promise<Date> {
    return this.#backend.renewDelegationToken(token, options);
  }

  /** For the token's owner or renewer. Connections that it has already opened stay open. */
  async cancelDelegationToken(token: Token, options: Abortable = {}): Promise<void> {
    return this.#backend.cancelDelegationToken(token, options);
  }

  /** Closes every connection. Files that are still being written are abandoned, so close those first. */
  async close(): Promise<void> {
    this.#backend.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
