import { MAX_INT_BYTES, NO_BYTES, writeInt } from "../../../flume/events/encoding.ts";
import { crc32c } from "../../../formats/crc/crc.ts";
import { compress } from "./codecs.ts";
import { At, Attribute, CODECS, type KafkaCodec, MAGIC } from "./layout.ts";
import { type RecordRun, valueLength } from "./run.ts";

/** Lets a broker recognise a batch that it has had. */
export interface BatchStamp {
  readonly producerId: bigint;
  readonly producerEpoch: number;
  readonly sequence: number;
  readonly isTransactional: boolean;
}

export const NO_STAMP: BatchStamp = {
  producerId: -1n,
  producerEpoch: -1,
  sequence: -1,
  isTransactional: false,
};

/** The attributes, a timestamp of up to 8 bytes, and five lengths or counts. */
const MAX_RECORD_OVERHEAD = 1 + 8 + 5 * MAX_INT_BYTES;

/** A writer keeps no more working space than this between uses. */
const MAX_KEPT_BYTES = 8 * 1024 * 1024;

/** V8 looks up a Buffer's methods anew at each call, and this one is called for each record. */
const { copyWithin } = Uint8Array.prototype;

/** An upper bound on what each of a run's records adds to a batch, beside its value. */
export function recordOverhead({ key, headers }: RecordRun): number {
  let bytes = MAX_RECORD_OVERHEAD + (key?.length ?? 0);
  for (const header of headers) bytes += 2 * MAX_INT_BYTES + header[0].length + header[1].length;
  return bytes;
}

/** Writes record batches one after the other into working space that it uses again. */
export class RecordBatchWriter {
  #space = NO_BYTES;
  #used = 0;

  /** Encodes one or more records as a batch, which needs `stampBatch` before it is sent, and lasts until `clear`. */
  async write(runs: readonly RecordRun[], codec: KafkaCodec): Promise<Buffer> {
    const space = this.#reserve(roomFor(runs));
    const baseTimestamp = (runs[0] as RecordRun).timestamp;
    let [at, count, maxTimestamp]: [number, number, number] = [At.records, 0, baseTimestamp];
    for (const run of runs) {
      at = writeRun(space, at, run, count, run.timestamp - baseTimestamp);
      count += run.end - run.start;
      maxTimestamp = Math.max(maxTimestamp, run.timestamp);
    }
    let batch = space.subarray(0, at);
    if (codec === "none") this.#used += at;
    else
      batch = Buffer.concat([
        batch.subarray(0, At.records),
        await compress(codec, batch.subarray(At.records)),
      ]);
    batch.fill(0, 0, At.records);
    batch.writeInt32BE(batch.length - At.leaderEpoch, At.length);
    batch.writeInt32BE(-1, At.leaderEpoch);
    batch.writeInt8(MAGIC, At.magic);
    batch.writeInt16BE(CODECS.indexOf(codec), At.attributes);
    batch.writeInt32BE(count - 1, At.lastOffsetDelta);
    batch.writeBigInt64BE(BigInt(baseTimestamp), At.baseTimestamp);
    batch.writeBigInt64BE(BigInt(maxTimestamp), At.maxTimestamp);
    batch.writeInt32BE(count, At.count);
    return batch;
  }

  /** Lets later batches overwrite those that it has written. */
  clear(): void {
    this.#used = 0;
    if (this.#space.length > MAX_KEPT_BYTES) this.#space = NO_BYTES;
  }

  #reserve(bytes: number): Buffer {
    if (this.#used + bytes > this.#space.length) {
      this.#space = Buffer.allocUnsafeSlow(Math.max(bytes, Math.min(2 * this.#space.length, MAX_KEPT_BYTES)));
      this.#used = 0;
    }
    return this.#space.subarray(this.#used);
  }
}

function roomFor(runs: readonly RecordRun[]): number {
  let bytes: number = At.records;
  for (const run of runs) {
    const { batch, start, end } = run;
    bytes += (end - start) * recordOverhead(run) + batch.offsetOf(end) - batch.offsetOf(start);
  }
  return bytes;
}

export function stampBatch(batch: Buffer, stamp: BatchStamp): void {
  const codec = batch.readInt16BE(At.attributes) & Attribute.codec;
  batch.writeInt16BE(codec | (stamp.isTransactional ? Attribute.transactional : 0), At.attributes);
  batch.writeBigInt64BE(stamp.producerId, At.producerId);
  batch.writeInt16BE(stamp.producerEpoch, At.producerEpoch);
  batch.writeInt32BE(stamp.sequence, At.baseSequence);
  batch.writeUInt32BE(crc32c(batch.subarray(At.attributes)), At.crc);
}

/** It copies the run's events in one piece and then moves each value into place, which needs no view for each. */
function writeRun(
  target: Buffer,
  from: number,
  run: RecordRun,
  firstDelta: number,
  timeDelta: number,
): number {
  const { batch, start, end, key, headers } = run;
  // The copy lies far enough ahead that no record overwrites a value that has yet to move.
  const copyAt = from + (end - start) * recordOverhead(run);
  batch.bytes.copy(target, copyAt, batch.offsetOf(start), batch.offsetOf(end));
  const shift = copyAt - batch.offsetOf(start);
  let sharedLength = 1 + longSize(timeDelta) + partSize(key) + intSize(headers.length);
  for (const header of headers) sharedLength += partSize(header[0]) + partSize(header[1]);
  let at = from;
  for (let index = start, delta = firstDelta; index < end; index++, delta++) {
    const length = valueLength(run, index);
    const valueEnd = batch.offsetOf(index + 1) + shift;
    at = writeInt(target, at, sharedLength + intSize(delta) + intSize(length) + length);
    target[at++] = 0;
    at = writeInt(target, writeLong(target, at, timeDelta), delta);
    at = writeInt(target, writePart(target, at, key), length);
    copyWithin.call(target, at, valueEnd - length, valueEnd);
    at = writeInt(target, at + length, headers.length);
    for (const header of headers) at = writePart(target, writePart(target, at, header[0]), header[1]);
  }
  return at;
}

const zigzag = (value: number): number => (value < 0 ? -2 * value - 1 : 2 * value);

/** The bytes that `writeInt` takes: 7 bits in each, with one bit for the sign. */
const intSize = (value: number): number => ((39 - Math.clz32(value)) / 7) | 0;

function longSize(value: number): number {
  let size = 1;
  for (let limit = 0x80, coded = zigzag(value); limit <= coded; limit *= 0x80) size++;
  return size;
}

/** Unlike `writeInt`, takes a negative number, and one that is beyond 32 bits. */
function writeLong(target: Buffer, start: number, value: number): number {
  let at = start;
  let rest = zigzag(value);
  for (; rest > 0x7f; rest = Math.floor(rest / 0x80)) target[at++] = (rest % 0x80) | 0x80;
  target[at] = rest;
  return at + 1;
}

function partSize(part: Uint8Array | undefined): number {
  return part ? intSize(part.length) + part.length : 1;
}

function writePart(target: Buffer, start: number, part: Uint8Array | undefined): number {
  const at = writeLong(target, start, part ? part.length : -1);
  if (!part) return at;
  target.set(part, at);
  return at + part.length;
}
