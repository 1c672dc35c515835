import { Fifo } from "../../base/fifo.ts";
import type { DfsClient } from "../client.ts";
import type { DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import type { BlockRange } from "../read/block-reader.ts";
import { readReplica } from "../read/replica.ts";
import type { TransferWatch } from "../transfer/watch.ts";

/** Streams a range of one internal block. It asks at once, so that a group's DataNodes all work at the same time. */
export class InternalBlockReader {
  readonly node: DatanodeInfo;
  readonly end: number;
  readonly #start: number;
  readonly #watch: TransferWatch;
  readonly #steps: AsyncGenerator<Buffer[]>;
  readonly #arrived = new Fifo<Buffer>();
  /** How much of the first piece has been taken. */
  #offset = 0;
  #position: number;
  #received: number;
  #firstStep: Promise<void> | undefined;

  constructor(client: DfsClient, group: LocatedBlock, block: LocatedBlock, range: BlockRange) {
    this.node = block.locs[0] as DatanodeInfo;
    this.end = range.end;
    this.#start = this.#position = this.#received = range.start;
    // The group's other nodes are the witnesses by which this one can be found silent.
    this.#watch = client.datanodes.health.watch(group, block.locs, range.signal);
    this.#steps = readReplica(
      client,
      block,
      this.node,
      { ...range, signal: this.#watch.signal },
      this.#watch,
    );
    this.#firstStep = this.#step();
    // `take` reports the failure, if it comes to that.
    this.#firstStep.catch(() => {});
  }

  /** The offset in the block of the next byte to be taken. */
  get position(): number {
    return this.#position;
  }

  get hasGivenBytes(): boolean {
    return this.#position > this.#start;
  }

  /** Leaves the next answer to the socket's timeout. The link may just be slow. */
  bePatient(): void {
    this.#watch.patienceMs = Infinity;
  }

  /** The next bytes, some or all of those before the offset `until`. Under `reuse`, the next call may overwrite them. */
  async take(until: number): Promise<Buffer[]> {
    await this.#firstStep;
    this.#firstStep = undefined;
    while (this.#arrived.length === 0) await this.#step();
    const pieces: Buffer[] = [];
    for (let piece = this.#arrived.at(0); piece && this.#position < until; piece = this.#arrived.at(0)) {
      const length = Math.min(piece.length - this.#offset, until - this.#position);
      pieces.push(length === piece.length ? piece : piece.subarray(this.#offset, this.#offset + length));
      this.#position += length;
      this.#offset = (this.#offset + length) % piece.length;
      if (this.#offset === 0) this.#arrived.shift();
    }
    return pieces;
  }

  close(): void {
    if (this.#received < this.end) this.#watch.cancel();
    this.#watch.stop();
    this.#steps.return(undefined).catch(() => {});
  }

  async #step(): Promise<void> {
    const { value: pieces = [] } = await this.#steps.next().catch((error: unknown) => {
      throw this.#watch.verdict ?? error;
    });
    for (const piece of pieces) {
      this.#arrived.push(piece);
      this.#received += piece.length;
    }
    if (this.#received < this.end) return;
    // Only once it has ended is the connection kept for another read. The bytes do not depend on that.
    await this.#steps.next().catch(() => {});
    this.#watch.stop();
  }
}
