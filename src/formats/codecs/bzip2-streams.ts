import { JobThread } from "../../base/job-thread.ts";

/** One block, which bounds the library's memory and costs nothing in size. */
const STREAM_BYTES = 899_000;

const thread = new JobThread<Uint8Array, Uint8Array>("#bzip2-worker");

export async function bzip2Streams(bytes: Buffer): Promise<Buffer> {
  const streams: Uint8Array[] = [];
  for (let start = 0; start < bytes.length; start += STREAM_BYTES) {
    const piece = new Uint8Array(bytes.subarray(start, start + STREAM_BYTES));
    streams.push(await thread.run(piece, [piece.buffer]));
  }
  return Buffer.concat(streams);
}
