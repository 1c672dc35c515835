import type { FramingRules } from "./framer.ts";
import { type FramedBatch, Framer } from "./framer.ts";
import { LineScanner } from "./lines.ts";

/** The events of a whole sample, as if it were the file at `path`. */
export async function* framesOfSample(
  bytes: Buffer,
  rules: FramingRules,
  file: { path: string; headers: ReadonlyMap<string, string> },
  onCut: () => void,
): AsyncGenerator<FramedBatch> {
  const input = { ...file, bytes, from: { offset: 0 }, ending: "final" } as const;
  for await (const frame of new Framer({ ...rules, batchSize: 1, catchUpSize: undefined }).frames(input)) {
    if (frame.hasCut) onCut();
    yield frame;
  }
}

/** For a source whose senders frame its events: each line of a sample stands for one message. */
export function* messagesOfSample(bytes: Buffer): Generator<Buffer> {
  const { ranges } = new LineScanner(bytes, { lineEnd: "crlf" }, { isLast: true }).take();
  for (let at = 0; at < ranges.length; at += 2) yield bytes.subarray(ranges[at], ranges[at + 1]);
}
