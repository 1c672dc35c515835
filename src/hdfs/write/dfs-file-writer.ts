import { type Abortable, longLivedController, untilAborted, watchSignal } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import type { DfsClient } from "../client.ts";
import { HdfsError, toHdfsError } from "../errors.ts";
import type { BlockWriter, BlockWriterFactory } from "./block-writer.ts";
import { toBytes } from "./data.ts";
import { FileBlocks, type OpenedFile } from "./file-blocks.ts";
import type { FileWriter } from "./file-writer.ts";
import { PipelineError } from "./pipeline.ts";

/** Ends a file that closed well. No caller sees it, so none pays for a stack trace of its own. */
const CLOSED = new HowdahError("EBADF", "The file is closed.");

/** Holds the lease, keeps calls in order and closes the file. Its `BlockWriter` stores the bytes. */
export class DfsFileWriter implements FileWriter {
  readonly path: string;
  readonly ino: number;
  readonly replication: number;
  readonly #firstLength: number;
  readonly #life = longLivedController();
  readonly #blocks: FileBlocks;
  readonly #blockWriter: BlockWriter;
  #bytesWritten = 0;
  #closed: Promise<void> | undefined;
  #isComplete = false;
  /** Whether the caller knows that the file is at an end, having ended it or been given the error. */
  #isEndKnown = false;

  constructor(client: DfsClient, file: OpenedFile, createBlockWriter: BlockWriterFactory) {
    this.path = file.path;
    this.ino = file.fileId ?? 0;
    this.replication = file.replication;
    this.#firstLength = file.length;
    this.#blocks = new FileBlocks(client, file, this.#life.signal);
    this.#blockWriter = createBlockWriter(this.#blocks, this.#life);
    client.leases.add(this, file.holder);
    watchSignal(this.#life.signal, () => {
      client.leases.remove(this);
      if (!this.#isComplete) client.leases.retire(file.holder);
    });
  }

  get bytesWritten(): number {
    return this.#bytesWritten;
  }

  get size(): number {
    return this.#firstLength + this.#bytesWritten;
  }

  get acknowledgedLength(): number {
    return this.#blockWriter.acknowledgedLength;
  }

  get replicas(): number | undefined {
    return this.#blockWriter.replicas;
  }

  write(data: Uint8Array | string, options: Abortable = {}): Promise<void> {
    return this.#whileOpen("write", options, () => {
      const operation = { syscall: "write", path: this.path };
      // As node:fs's offset or position, a number would be ignored without a word.
      if (typeof options !== "object")
        throw new HdfsError("EINVAL", operation, "Give only the bytes to write");
      const bytes = toBytes(data, operation);
      this.#blockWriter.write(bytes);
      this.#bytesWritten += bytes.length;
      return this.#blockWriter.hasRoom(options);
    });
  }

  hflush(options: Abortable = {}): Promise<void> {
    return this.#whileOpen("hflush", options, () => this.#flush(false, options));
  }

  hsync(options: Abortable = {}): Promise<void> {
    return this.#whileOpen("hsync", options, () => this.#flush(true, options));
  }

  async close({ signal }: Abortable = {}): Promise<void> {
    this.#closed ??= this.#whileOpen("close", {}, () => this.#finish());
    try {
      await untilAborted(this.#closed, signal);
    } finally {
      this.abandon();
    }
  }

  abandon(): void {
    this.#isEndKnown = true;
    if (this.#life.signal.aborted) return;
    const operation = { syscall: "write", path: this.path };
    this.#life.abort(this.#isComplete ? CLOSED : new HdfsError("EBADF", operation, "The file was abandoned"));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#isEndKnown) await this.close();
  }

  async #flush(sync: boolean, options: Abortable): Promise<void> {
    const { size } = this;
    await this.#blockWriter.flush(sync, options);
    const persisted = this.#blocks.persist(size - this.#blockWriter.blockOffset).catch((error: unknown) => {
      // Closing has made the blocks durable too, and the NameNode no longer knows the file as open.
      if (this.#closed) return this.#closed;
      this.#life.abort(error);
      throw error;
    });
    await untilAborted(persisted, options.signal);
  }

  async #finish(): Promise<void> {
    await this.#blockWriter.end();
    await this.#blocks.complete();
    this.#isComplete = true;
  }

  async #whileOpen(syscall: string, { signal }: Abortable, work: () => Promise<void>): Promise<void> {
    try {
      signal?.throwIfAborted();
      if (this.#closed) throw new HdfsError("EBADF", { syscall, path: this.path });
      this.#life.signal.throwIfAborted();
      await work();
    } catch (error) {
      this.#isEndKnown ||= this.#life.signal.aborted && !signal?.aborted;
      const operation = { syscall, path: this.path };
      throw error instanceof PipelineError
        ? new HdfsError("EIO", operation, error.message, error)
        : toHdfsError(error, operation);
    }
  }
}
