import { Condition } from "../../base/condition.ts";
import type { Abortable } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import { Fifo } from "../../base/fifo.ts";
import { type Coder, createCoder } from "../../formats/erasure/coder.ts";
import type { DfsClient } from "../client.ts";
import { HdfsError } from "../errors.ts";
import { NO_BYTES } from "../transfer/packet.ts";
import type { BlockWriter, BlockWriterOptions } from "../write/block-writer.ts";
import { releaseCell, takeCell } from "./cells.ts";
import { GroupWriter } from "./group-writer.ts";
import { indicesOf, internalLength } from "./layout.ts";
import type { CodablePolicy } from "./policy.ts";

/** A writer is held back while whole stripes with more data than this are unacknowledged. */
const WINDOW_BYTES = 16 * 1024 * 1024;
/** Each step below a wait has a shorter limit of its own. This timer also keeps the process alive meanwhile. */
const LONGEST_WAIT_MS = 30 * 60_000;

interface Stripe {
  /** The data cells that have bytes, and once it is sent the parity cells. */
  readonly cells: Buffer[];
  length: number;
  /** Where in the file it starts. */
  readonly offset: number;
}

/** Gathers a file's bytes into stripes, and sends each with its parity to one block group after another. */
export class StripedBlockWriter implements BlockWriter {
  readonly #client: DfsClient;
  readonly #policy: CodablePolicy;
  readonly #options: BlockWriterOptions;
  readonly #encode: Coder;
  readonly #changed = new Condition();
  readonly #unsent = new Fifo<Stripe>();
  readonly #unacknowledged = new Fifo<Stripe>();
  #filling: Stripe;
  #group: GroupWriter | undefined;
  #groupOffset: number;
  #liveBlocks: number | undefined;
  #sending: Promise<void> | undefined;

  constructor(client: DfsClient, policy: CodablePolicy, options: BlockWriterOptions) {
    const indices = indicesOf(policy);
    this.#client = client;
    this.#policy = policy;
    this.#options = options;
    this.#encode = createCoder(policy, indices.slice(0, policy.dataUnits), indices.slice(policy.dataUnits));
    this.#groupOffset = options.file.length;
    this.#filling = { cells: [], length: 0, offset: this.#groupOffset };
    options.life.signal.addEventListener("abort", () => this.#changed.notify());
  }

  get acknowledgedLength(): number {
    return this.#groupOffset + (this.#group?.acknowledged ?? 0);
  }

  get blockOffset(): number {
    return this.#groupOffset;
  }

  get replicas(): number | undefined {
    return this.#liveBlocks;
  }

  write(bytes: Uint8Array): void {
    const { cellSize, dataUnits } = this.#policy;
    for (let start = 0; start < bytes.length; ) {
      const stripe = this.#filling;
      const inCell = stripe.length % cellSize;
      if (inCell === 0) stripe.cells.push(takeCell(cellSize));
      const part = bytes.subarray(start, start + cellSize - inCell);
      (stripe.cells.at(-1) as Buffer).set(part, inCell);
      stripe.length += part.length;
      start += part.length;
      if (stripe.length === dataUnits * cellSize) this.#endStripe();
    }
  }

  async hasRoom(options: Abortable): Promise<void> {
    const hasRoom = (): boolean => this.#filling.offset - this.acknowledgedLength <= WINDOW_BYTES;
    if (!hasRoom()) await this.#until(hasRoom, options);
  }

  /** Java's client does nothing here, and so lets its caller believe that the bytes are safe. */
  async flush(sync: boolean): Promise<void> {
    const operation = { syscall: sync ? "hsync" : "hflush", path: this.#options.file.path };
    const reason = "An erasure-coded file cannot be flushed. Close it, or create it with `replicated: true`";
    throw new HdfsError("ENOTSUP", operation, reason);
  }

  async end(): Promise<void> {
    const { life } = this.#options;
    if (this.#filling.length > 0) this.#endStripe();
    await this.#sending;
    life.signal.throwIfAborted();
    await this.#endGroup();
  }

  #endStripe(): void {
    const { offset, length } = this.#filling;
    this.#unsent.push(this.#filling);
    this.#filling = { cells: [], length: 0, offset: offset + length };
    this.#sending ??= this.#sendAll().catch((error: unknown) => this.#options.life.abort(error));
  }

  async #sendAll(): Promise<void> {
    const { cellSize, dataUnits } = this.#policy;
    const groupSize = Math.floor(this.#options.file.blockSize / cellSize) * cellSize * dataUnits;
    for (let stripe = this.#unsent.shift(); stripe; stripe = this.#unsent.shift()) {
      this.#group ??= await this.#startGroup();
      this.#unacknowledged.push(stripe);
      await this.#group.send(this.#withParity(stripe), stripe.length);
      if (this.#group.length >= groupSize) await this.#endGroup();
    }
    this.#sending = undefined;
  }

  /** A cell for each index, cut to its length. */
  #withParity({ cells, length }: Stripe): Buffer[] {
    const policy = this.#policy;
    const units = indicesOf(policy).map((index) => {
      if (index >= policy.dataUnits) cells.push(takeCell(policy.cellSize));
      const cell = index < policy.dataUnits ? cells[index] : cells.at(-1);
      return cell?.subarray(0, internalLength(policy, length, index)) ?? NO_BYTES;
    });
    this.#encode(units.slice(0, policy.dataUnits), units.slice(policy.dataUnits));
    return units;
  }

  async #startGroup(): Promise<GroupWriter> {
    const { file, blocks, life } = this.#options;
    return new GroupWriter(this.#client, await blocks.addGroup(), {
      file,
      policy: this.#policy,
      signal: life.signal,
      onChange: () => this.#noticeChange(),
      until: (holds) => this.#until(holds, {}),
    });
  }

  async #endGroup(): Promise<void> {
    const group = this.#group;
    if (!group) return;
    await group.end(this.#options.syncBlocks);
    this.#options.blocks.endBlock(group.block, group.length);
    this.#groupOffset += group.length;
    this.#group = undefined;
  }

  #noticeChange(): void {
    this.#liveBlocks = this.#group?.liveBlocks;
    const stripes = this.#unacknowledged;
    for (let first = stripes.at(0); first && first.offset < this.acknowledgedLength; first = stripes.at(0)) {
      stripes.shift();
      first.cells.forEach(releaseCell);
    }
    const failure = this.#group?.failure;
    if (failure) this.#options.life.abort(failure);
    this.#changed.notify();
  }

  async #until(holds: () => boolean, { signal }: Abortable): Promise<void> {
    const { life } = this.#options;
    const options = { signal, timeoutMs: LONGEST_WAIT_MS };
    if (!(await this.#changed.until(() => life.signal.aborted || holds(), options)))
      life.abort(new HowdahError("ERR_TIMEOUT", "A write was not acknowledged in 30 minutes."));
    life.signal.throwIfAborted();
  }
}
