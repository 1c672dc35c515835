import { HowdahError } from "../../base/errors.ts";
import { Fifo } from "../../base/fifo.ts";
import type { Checksum } from "../proto/data-transfer.gen.ts";
import type { DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";
import { computeSums } from "../transfer/checksum.ts";
import { NO_BYTES } from "../transfer/packet.ts";
import type { Pipeline } from "../write/pipeline.ts";

interface InternalWriterOptions {
  readonly checksum: Checksum;
  readonly packetSize: number;
  /** Is called after each ack, and after a failure. */
  onChange(): void;
}

/** Sends one internal block to its one DataNode. It keeps no packet: a block that fails is given up. */
export class InternalBlockWriter {
  readonly index: number;
  readonly block: LocatedBlock;
  readonly #options: InternalWriterOptions;
  /** For each packet that awaits its ack, the block's length with it. */
  readonly #unacknowledged = new Fifo<number>();
  #pipeline: Pipeline | undefined;
  #nextSeqno = 0;
  #sent = 0;
  #acknowledged = 0;
  #isEnding = false;
  #failure: Error | undefined;

  constructor(index: number, block: LocatedBlock, options: InternalWriterOptions) {
    this.index = index;
    this.block = block;
    this.#options = options;
  }

  get node(): DatanodeInfo {
    return this.block.locs[0] as DatanodeInfo;
  }

  get acknowledged(): number {
    return this.#acknowledged;
  }

  get isDrained(): boolean {
    return this.#unacknowledged.length === 0;
  }

  get failure(): Error | undefined {
    return this.#failure;
  }

  /** Goes on over a new connection. Nothing may be in flight on the old one. */
  async connect(open: () => Promise<Pipeline>): Promise<void> {
    this.close();
    try {
      this.#pipeline = await open();
      void this.#receiveAcks(this.#pipeline);
    } catch (error) {
      this.#fail(error);
    }
  }

  /** The cell must not change until it is acknowledged, or the block has failed. */
  send(cell: Buffer): void {
    const { checksum, packetSize } = this.#options;
    const step = Math.ceil(packetSize / checksum.bytesPerChecksum) * checksum.bytesPerChecksum;
    for (let at = 0; at < cell.length; at += step) this.#sendPacket(cell.subarray(at, at + step), false);
  }

  /** Has the DataNode finalize the block. */
  end(sync: boolean): void {
    this.#isEnding = true;
    this.#sendPacket(NO_BYTES, sync);
  }

  close(): void {
    const pipeline = this.#pipeline;
    this.#pipeline = undefined;
    pipeline?.close();
  }

  #sendPacket(data: Buffer, sync: boolean): void {
    if (!this.#pipeline) return;
    const sums = computeSums(this.#options.checksum, data);
    const [offsetInBlock, seqno] = [this.#sent, this.#nextSeqno++];
    this.#sent += data.length;
    this.#unacknowledged.push(this.#sent);
    this.#pipeline.send({ offsetInBlock, seqno, last: this.#isEnding, sync, sums, data });
  }

  async #receiveAcks(pipeline: Pipeline): Promise<void> {
    try {
      do {
        // A group's blocks share the link, and one that is given up for being slow cannot be had back.
        pipeline.bePatient();
        const seqno = await pipeline.nextAck();
        if (this.isDrained || seqno !== this.#nextSeqno - this.#unacknowledged.length)
          throw new HowdahError("ERR_MALFORMED", `A DataNode acknowledged packet ${seqno} out of turn.`);
        this.#acknowledged = this.#unacknowledged.shift() as number;
        this.#options.onChange();
      } while (!(this.#isEnding && this.isDrained));
      this.close();
    } catch (error) {
      if (this.#pipeline === pipeline) this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    this.#failure = error as Error;
    this.close();
    this.#options.onChange();
  }
}
