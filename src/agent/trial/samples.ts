import { createReadStream } from "node:fs";
import { constants, gunzipSync } from "node:zlib";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { EventBatch, type FlumeEvent } from "../../flume/events/batch.ts";
import { isGzip } from "../../formats/codecs/decompress.ts";
import type { Sample, SourcePreview } from "../contracts/preview.ts";
import type { Origin, Reason } from "../contracts/rejection.ts";
import { messagesOfSample } from "../framing/sample.ts";

const MAX_SAMPLE_BYTES = 16 * 2 ** 20;
/** Gzip expands at most a thousandfold. */
const MAX_GZIP_BYTES = 256 * 1024;
const LF = 0x0a;

export interface SampleBytes {
  readonly bytes: Buffer;
  /** False if they are only the first whole lines of more. */
  readonly isWhole: boolean;
}

/** Reads the start of a file or a stream, and decompresses it if it is gzip. */
export async function readSample(from: string | AsyncIterable<Buffer>): Promise<SampleBytes> {
  try {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of typeof from === "string" ? createReadStream(from) : from) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_SAMPLE_BYTES) break;
    }
    const read = Buffer.concat(chunks);
    const isPacked = isGzip(read);
    const bytes = isPacked
      ? gunzipSync(read.subarray(0, MAX_GZIP_BYTES), { finishFlush: constants.Z_SYNC_FLUSH })
      : read;
    if (bytes.length <= MAX_SAMPLE_BYTES && !(isPacked && size > MAX_GZIP_BYTES))
      return { bytes, isWhole: true };
    return {
      bytes: bytes.subarray(0, bytes.lastIndexOf(LF, MAX_SAMPLE_BYTES) + 1 || MAX_SAMPLE_BYTES),
      isWhole: false,
    };
  } catch (cause) {
    const name = typeof from === "string" ? from : "the sample";
    throw new HowdahError("ERR_SAMPLE", `Cannot read ${name}: ${messageOf(cause)}.`, { cause });
  }
}

/** For a source that is sent whole events, such as `avro`. */
export const bodyPerLine: SourcePreview = {
  *read({ bytes }) {
    for (const body of messagesOfSample(bytes)) {
      const offset = body.byteOffset - bytes.byteOffset;
      yield { batch: EventBatch.from([{ body }]), origin: (): Origin => ({ file: "", offset }) };
    }
  },
};

export interface SampledEvent {
  readonly event: FlumeEvent;
  readonly line: number | undefined;
  readonly rejection?: Reason;
}

/** What a source makes of a sample, one event at a time. */
export async function* eventsOfSample(preview: SourcePreview, sample: Sample): AsyncGenerator<SampledEvent> {
  const lineOf = lineCounter(sample.bytes);
  for await (const { batch, origin, rejected = [] } of preview.read(sample)) {
    for (const { event, reason, origin } of rejected)
      yield {
        event: [...EventBatch.from([event])][0] as FlumeEvent,
        line: lineOf(origin),
        rejection: reason,
      };
    for (const [index, { headers, body }] of [...batch].entries())
      yield {
        event: { headers: new Map([...headers, ...sample.headers]), body },
        line: lineOf(origin?.(index)),
      };
  }
}

/** It counts from the offset that it was last asked about, which is near. */
function lineCounter(bytes: Buffer): (origin: Origin | undefined) => number | undefined {
  let [at, line] = [0, 1];
  return (origin) => {
    if (!origin || !("file" in origin)) return undefined;
    for (; at < origin.offset; at++) if (bytes[at] === LF) line++;
    for (; at > origin.offset; at--) if (bytes[at - 1] === LF) line--;
    return line;
  };
}
