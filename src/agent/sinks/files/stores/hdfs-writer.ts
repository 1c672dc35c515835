import type { FileWriter } from "../../../../hdfs/index.ts";
import { type AppendStore, fileMoved, type ReplicaCounts, type StoreWriter } from "./store.ts";
import type { StoreCalls } from "./store-calls.ts";

export interface HdfsWriterOptions {
  readonly store: AppendStore;
  readonly calls: StoreCalls;
  readonly syncs: boolean;
  /** How many replicas the file should have, given how many it has. */
  wantedReplicas(live: number): number;
}

export class HdfsWriter implements StoreWriter {
  readonly id: number;
  readonly #writer: FileWriter;
  readonly #name: string;
  readonly #options: HdfsWriterOptions;
  readonly #unwatch: () => void;
  #wasMoved = false;
  #seenAt = -Infinity;

  constructor(writer: FileWriter, options: HdfsWriterOptions) {
    this.id = writer.ino;
    this.#writer = writer;
    this.#name = options.store.uri + writer.path;
    this.#options = options;
    this.#unwatch = options.calls.watchProgress(() => writer.acknowledgedLength);
  }

  get replicas(): ReplicaCounts | undefined {
    const live = this.#writer.replicas;
    return live === undefined ? undefined : { live, wanted: this.#options.wantedReplicas(live) };
  }

  write(bytes: Buffer): Promise<void> {
    return this.#wait("write", this.#writer.write(bytes));
  }

  flush(): Promise<void> {
    return this.#wait("flush", this.#options.syncs ? this.#writer.hsync() : this.#writer.hflush());
  }

  /** DataNodes go on taking the bytes of a file that was moved, and for a while those of one that was deleted. */
  async checkNotMoved(maxAgeMs = 0): Promise<void> {
    if (performance.now() - this.#seenAt < maxAgeMs) return;
    if ((await this.#options.store.stat(this.#writer.path))?.ino !== this.id) this.#wasMoved = true;
    if (this.#wasMoved) throw fileMoved(this.#name);
    this.#seenAt = performance.now();
  }

  async close(): Promise<void> {
    await this.#wait("close", this.#writer.close());
    this.#unwatch();
    await this.checkNotMoved();
  }

  /** Packets that are on their way are shut out by the recovery of the lease. */
  async abandon(): Promise<string | undefined> {
    try {
      if (!this.#wasMoved) return undefined;
      // Only the holder of its lease can close it, which proves that the number still means this file.
      await this.#wait("close", this.#writer.close());
      const path = this.#writer.inodePath ?? `/.reserved/.inodes/${this.id}`;
      // A router sends this path to its default cluster, where the number may be another file's.
      return (await this.#options.store.stat(path))?.size === this.#writer.size ? path : undefined;
    } finally {
      this.#writer.abandon();
      this.#unwatch();
    }
  }

  #wait(verb: string, work: Promise<void>): Promise<void> {
    return this.#options.calls.wait(`${verb} ${this.#name}`, work);
  }
}
