import { Condition } from "../../base/condition.ts";
import { type Abortable, watchSignal } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import { Fifo } from "../../base/fifo.ts";
import type { LocatedBlock } from "../proto/hdfs.gen.ts";
import type { Packet } from "../transfer/packet.ts";
import type { FileBlocks, OpenedFile } from "./file-blocks.ts";
import { releaseData } from "./packetizer.ts";
import { type Pipeline, PipelineError } from "./pipeline.ts";
import type { Recovery } from "./recovery.ts";

/** A writer is held back while more than this is unacknowledged. It goes on for that long while a block is added. */
const WINDOW_BYTES = 16 * 1024 * 1024;
/** Each step below a wait has a shorter limit of its own. This timer also keeps the process alive meanwhile. */
const LONGEST_WAIT_MS = 30 * 60_000;
/** With no packet acknowledged in between. */
const MOST_RECOVERIES = 5;
/** An idle pipeline that has lasted this long was sound, although it has had nothing to acknowledge. */
const SETTLED_MS = 500;

/** Sends a file's packets down one pipeline after another, and keeps each until it is acknowledged. */
export class Streamer {
  readonly #blocks: FileBlocks;
  readonly #recovery: Recovery;
  readonly #life: AbortController;
  readonly #changed = new Condition();
  /** Oldest first. The first `#sentCount` have gone down the present pipeline. */
  readonly #unacknowledged = new Fifo<Packet>();
  #sentCount = 0;
  #queuedBytes = 0;
  #lastQueued = -1;
  #lastAcknowledged = -1;
  #pipeline: Pipeline | undefined;
  #isRunning = false;
  #recoveries = 0;
  /** Where in the file the present block starts, and how much of it has been sent and acknowledged. */
  #block: { offset: number; sent: number; acknowledged: number };
  /** The block in which an append starts, until a pipeline has been opened on it. */
  #toReopen: LocatedBlock | undefined;
  #replicas: number | undefined;

  /** Aborting `life` stops the streamer, and the streamer aborts it with the reason when it cannot go on. */
  constructor(file: OpenedFile, blocks: FileBlocks, recovery: Recovery, life: AbortController) {
    const held = file.openBlock?.b.numBytes ?? 0;
    this.#block = { offset: file.length - held, sent: held, acknowledged: held };
    this.#toReopen = file.openBlock;
    this.#recovery = recovery;
    this.#blocks = blocks;
    this.#life = life;
    watchSignal(life.signal, () => this.#changed.notify());
  }

  get acknowledgedLength(): number {
    return this.#block.offset + this.#block.acknowledged;
  }

  /** Where in the file the block that is being written starts. */
  get blockOffset(): number {
    return this.#block.offset;
  }

  get replicas(): number | undefined {
    return this.#replicas;
  }

  enqueue(packet: Packet): void {
    this.#unacknowledged.push(packet);
    this.#queuedBytes += packet.data.length;
    this.#lastQueued = packet.seqno;
    if (this.#pipeline) this.#sendWhatIsDue();
    else if (this.#isRunning) this.#changed.notify();
    else this.#run().catch((error: unknown) => this.#life.abort(error));
  }

  async hasRoom(options: Abortable): Promise<void> {
    if (this.#queuedBytes > WINDOW_BYTES) await this.#until(() => this.#queuedBytes <= WINDOW_BYTES, options);
  }

  /** Waits for the acks of the packets queued so far. Later ones may be queued and sent meanwhile. */
  acknowledged(options: Abortable): Promise<void> {
    const seqno = this.#lastQueued;
    return this.#until(() => this.#lastAcknowledged >= seqno, options);
  }

  async #until(holds: () => boolean, { signal }: Abortable): Promise<void> {
    const life = this.#life.signal;
    const inTime = await this.#changed.until(() => life.aborted || holds(), {
      signal,
      timeoutMs: LONGEST_WAIT_MS,
    });
    if (!inTime)
      this.#life.abort(new HowdahError("ERR_TIMEOUT", "A write was not acknowledged in 30 minutes."));
    life.throwIfAborted();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    while (this.#unacknowledged.length > 0) await this.#streamBlock();
    this.#isRunning = false;
  }

  async #streamBlock(): Promise<void> {
    let pipeline = await this.#openPipeline();
    for (;;) {
      const openedAt = performance.now();
      try {
        return await this.#streamThrough(pipeline);
      } catch (error) {
        if (!(error instanceof PipelineError) || this.#life.signal.aborted) throw error;
        const wasIdle = this.#unacknowledged.length === 0 && performance.now() - openedAt > SETTLED_MS;
        if (wasIdle || error.kind === "short") this.#recoveries = 0;
        const isClosing = this.#sentCount > 0 && this.#unacknowledged.at(0)?.last === true;
        pipeline = await this.#recover(pipeline.block, error, isClosing);
        if (!isClosing) continue;
        // The recovery of a closing pipeline finishes the block, in place of its last packet.
        pipeline.close();
        this.#acknowledge(pipeline, this.#lastAcknowledged + 1);
        return;
      }
    }
  }

  async #openPipeline(): Promise<Pipeline> {
    const block = this.#toReopen;
    this.#toReopen = undefined;
    if (!block) return this.#blocks.startBlock();
    return this.#recovery.reopen(block, { ...this.#block, stage: "PIPELINE_SETUP_APPEND" });
  }

  async #recover(block: LocatedBlock, failure: PipelineError, isClosing: boolean): Promise<Pipeline> {
    const isRepeated = this.#recoveries > 0;
    if (++this.#recoveries > MOST_RECOVERIES) throw failure;
    // An idle file spends no more than one attempt, and none on its only node, which may be back when it is needed.
    if (isRepeated || (block.locs.length === 1 && failure.kind === "failed")) {
      // No deadline: this waits for the next write, and a file may stay idle for as long as it is open.
      const options = { signal: this.#life.signal, timeoutMs: Infinity };
      await this.#changed.until(() => this.#unacknowledged.length > 0, options);
    }
    const stage = isClosing ? "PIPELINE_CLOSE_RECOVERY" : "PIPELINE_SETUP_STREAMING_RECOVERY";
    return this.#recovery.after(failure, block, { ...this.#block, stage }, isRepeated);
  }

  /** Sends all that is unacknowledged, from the oldest, and then each new packet, until the block ends. */
  async #streamThrough(pipeline: Pipeline): Promise<void> {
    this.#pipeline = pipeline;
    this.#replicas = pipeline.block.locs.length;
    this.#sentCount = 0;
    const stopLooking = this.#recovery.replacement.awaitSpare(pipeline.block, () => pipeline.endAsShort());
    try {
      do this.#sendWhatIsDue();
      while (!this.#acknowledge(pipeline, await pipeline.nextAck()).last);
    } finally {
      stopLooking?.();
      this.#pipeline = undefined;
      pipeline.close();
    }
  }

  #sendWhatIsDue(): void {
    const queue = this.#unacknowledged;
    for (let next = queue.at(this.#sentCount); next && this.#pipeline; next = queue.at(++this.#sentCount)) {
      // A block's last packet travels alone: after all earlier acks, and before the next block's packets.
      if (this.#sentCount > 0 && (next.last || queue.at(0)?.last)) return;
      this.#pipeline.send(next);
      this.#block.sent = Math.max(this.#block.sent, next.offsetInBlock + next.data.length);
    }
  }

  #acknowledge({ block }: Pipeline, seqno: number): Packet {
    const packet = this.#unacknowledged.at(0);
    if (packet?.seqno !== seqno) {
      throw new HowdahError("ERR_MALFORMED", `A DataNode acknowledged packet ${seqno} out of turn.`);
    }
    this.#unacknowledged.shift();
    this.#sentCount--;
    this.#queuedBytes -= packet.data.length;
    this.#lastAcknowledged = seqno;
    this.#recoveries = 0;
    this.#replicas = block.locs.length;
    this.#block.acknowledged = packet.offsetInBlock + packet.data.length;
    releaseData(packet.data);
    if (packet.last) {
      this.#blocks.endBlock(block.b, this.#block.acknowledged);
      this.#block = { offset: this.acknowledgedLength, sent: 0, acknowledged: 0 };
    }
    this.#changed.notify();
    return packet;
  }
}
