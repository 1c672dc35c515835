import type { EventBatch } from "../events/batch.ts";

/** Java closes the connection on a larger frame. */
const MAX_JAVA_FRAME_BYTES = 16_384_000;

/**
 * The most bytes that a call with these events takes. The binary protocol has 17 around an event, and four for
 * a length where Avro may have one.
 */
export function mostThriftBytes({ length, bytes, bodyBytes }: EventBatch): number {
  return 64 + 17 * length + 4 * (bytes.length - bodyBytes) + bodyBytes;
}

/** As many events from the start of a batch as Flume's Thrift source takes in one frame: one at least. */
export function firstThriftCallOf(batch: EventBatch): EventBatch {
  let part = batch;
  while (part.length > 1 && mostThriftBytes(part) > MAX_JAVA_FRAME_BYTES)
    part = part.slice(0, part.length >> 1);
  return part;
}
