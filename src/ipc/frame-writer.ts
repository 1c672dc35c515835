/**
 * A buffer and a stream write for each frame would cost as much as all the rest of a small call. So the frames of one
 * turn of the event loop are encoded into one buffer, and that is used again once the kernel has copied it.
 */
import type { Writable } from "node:stream";
import { Writer } from "../formats/protobuf/writer.ts";
import { type Frame, writeFrame } from "./wire.ts";

/** If all of a turn's frames went in one write, client and server would take turns, and never work at once. */
const FRAMES_PER_WRITE = 16;
const BYTES_PER_WRITE = 32 * 1024;

/** All connections share these, so that an idle one holds no buffer. */
const spares: Writer[] = [];
const MOST_SPARES = 16;

export class FrameWriter {
  readonly #socket: Writable;
  #batch: Writer | undefined;
  #frames = 0;
  #isFlushDue = false;

  /** `socket` must be done with a chunk when it no longer counts it in `writableLength`. */
  constructor(socket: Writable) {
    this.#socket = socket;
  }

  /** The frame goes out by the end of this turn. */
  write(frame: Frame): void {
    this.#add(frame);
    if (!this.#batch || this.#isFlushDue) return;
    this.#isFlushDue = true;
    // A microtask first, so that the tick comes after every promise that is already due.
    queueMicrotask(this.#flushNextTick);
  }

  /** For a frame that nothing is likely to follow in this turn. */
  writeNow(frame: Frame): void {
    this.#add(frame);
    this.flush();
  }

  flush(): void {
    const batch = this.#batch;
    if (!batch) return;
    this.#batch = undefined;
    this.#frames = 0;
    const bytes = batch.finish();
    const isLarge = bytes.length > 2 * BYTES_PER_WRITE;
    // A small write that has to wait must not hold a whole buffer.
    const isCopied = !isLarge && this.#socket.writableLength > 0;
    this.#socket.write(isCopied ? Buffer.from(bytes) : bytes);
    const isFree = isCopied || this.#socket.writableLength === 0;
    if (isFree && !isLarge && spares.length < MOST_SPARES) spares.push(batch.truncate(0));
  }

  #add(frame: Frame): void {
    this.#batch ??= spares.pop() ?? new Writer();
    writeFrame(this.#batch, frame);
    if (++this.#frames === FRAMES_PER_WRITE || this.#batch.length >= BYTES_PER_WRITE) this.flush();
  }

  readonly #flushNextTick = (): void => process.nextTick(this.#endTurn);

  readonly #endTurn = (): void => {
    this.#isFlushDue = false;
    this.flush();
  };
}
