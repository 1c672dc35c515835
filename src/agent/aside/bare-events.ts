/** Release 0.1.0 set events aside with no record, in whatever format their sink wrote. This reads those files. */

import { HowdahError } from "../../base/errors.ts";
import { EventBatch } from "../../flume/events/batch.ts";
import type { EventInput } from "../../flume/events/event.ts";
import { hadoopCodecs } from "../../formats/codecs/decompress.ts";
import { openAvroContainer } from "../../formats/containers/avro-container.ts";
import { AS_LATIN1, sequenceFileText } from "../../formats/containers/sequence-file.ts";
import { type Chunks, Input } from "../../formats/input.ts";
import type { Reason } from "../contracts/rejection.ts";
import { linesOf } from "./record-file.ts";

export const UNRECORDED: Reason = {
  code: "ERR_UNRECORDED",
  message: "Release 0.1.0 set the event aside, and kept no reason.",
};

/** What the bytes of a file do not tell. */
export interface BareFormat {
  /** The extension of the sink's codec, which `hdfs.fileSuffix` may have kept out of the name. */
  readonly codecExtension: string | undefined;
  readonly hasHeaders: boolean;
  readonly hasNewlines: boolean;
}

export async function* bareEvents(
  name: string,
  chunks: Chunks,
  format: BareFormat,
): AsyncGenerator<EventInput> {
  const file = new Input(chunks);
  try {
    if (await startsWith(file, "SEQ\x06")) return yield* sequenceEvents(file);
    const codec =
      hadoopCodecs.find(({ extension }) => name.endsWith(extension)) ??
      hadoopCodecs.find(({ extension }) => extension === format.codecExtension);
    const plain = codec ? new Input(codec.decompress(file)) : file;
    yield* (await startsWith(plain, "Obj\x01")) ? avroEvents(plain) : textEvents(plain, format);
  } finally {
    await file.close();
  }
}

async function startsWith(input: Input, magic: string): Promise<boolean> {
  return (await input.peek(magic.length)).toString("latin1") === magic;
}

/** A key is the event's timestamp, or for want of one the time when it was written. */
async function* sequenceEvents(input: Input): AsyncGenerator<EventInput> {
  for await (const line of sequenceFileText(input, AS_LATIN1)) {
    const [timestamp = "", value = ""] = line.slice(0, -1).split(/\t(.*)/s);
    yield { headers: { timestamp }, body: Buffer.from(value, "latin1") };
  }
}

async function* avroEvents(input: Input): AsyncGenerator<EventInput> {
  for await (const block of (await openAvroContainer(input)).blocks)
    yield* EventBatch.fromBytes(await block.records(), block.count);
}

async function* textEvents(input: Input, format: BareFormat): AsyncGenerator<EventInput> {
  if (!format.hasNewlines)
    throw new HowdahError(
      "ERR_REPLAY",
      "Its events were written with no newlines, and cannot be told apart.",
    );
  for await (const line of linesOf(input.rest()))
    yield format.hasHeaders ? withHeaders(line) : { body: line };
}

/** The line is `{name=value, name=value} body`. */
function withHeaders(line: Buffer): EventInput {
  const end = line.indexOf("} ");
  if (line.toString("latin1", 0, 1) !== "{" || end < 0) return { body: line };
  const pairs = line.toString("utf8", 1, end).split(/, (?=[^,=]*=)/);
  const entries = pairs.filter(Boolean).map((pair) => pair.split(/=(.*)/s, 2) as [string, string]);
  return {
    headers: new Map(entries.map(([name, value = ""]) => [name, value])),
    body: line.subarray(end + 2),
  };
}
