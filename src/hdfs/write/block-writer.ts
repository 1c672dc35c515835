import type { Abortable } from "../../base/deadline.ts";
import type { FileBlocks, OpenedFile } from "./file-blocks.ts";

/**
 * Stores one open file's bytes in blocks. It alone knows how they are laid out on the DataNodes. The lease, the
 * order of calls and the closing of the file are left to `DfsFileWriter`.
 */
export interface BlockWriter {
  /** How much of the file the DataNodes have acknowledged. */
  readonly acknowledgedLength: number;
  /** Where in the file the block that is being written starts. */
  readonly blockOffset: number;
  /** How many DataNodes are being written to. Undefined until the first bytes have gone out. */
  readonly replicas: number | undefined;
  /** Copies `bytes` at once, however much is queued. */
  write(bytes: Uint8Array): void;
  /** Backpressure: resolves once the queue has room for more. */
  hasRoom(options: Abortable): Promise<void>;
  /** Resolves once all that was written before the call is acknowledged, and with `sync` is on disk. */
  flush(sync: boolean, options: Abortable): Promise<void>;
  /** Ends the last block, and resolves once that is acknowledged. */
  end(): Promise<void>;
}

export interface BlockWriterOptions {
  readonly file: OpenedFile;
  readonly blocks: FileBlocks;
  readonly life: AbortController;
  readonly syncBlocks: boolean;
}

/** Aborting `life` stops the block writer, which itself aborts it, with the reason, when it cannot go on. */
export type BlockWriterFactory = (blocks: FileBlocks, life: AbortController) => BlockWriter;
