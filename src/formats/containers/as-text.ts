import { gzip, hadoopCodecs } from "../codecs/decompress.ts";
import { type Chunks, Input } from "../input.ts";
import { sequenceFileText } from "./sequence-file.ts";

const BATCH_LENGTH = 64 * 1024;

/** What `hdfs dfs -text` prints. A file is known by its first bytes, or else by the end of its name. */
export async function* asText(name: string, file: Chunks): Chunks {
  const input = new Input(file);
  try {
    const magic = (await input.peek(3)).toString("latin1");
    const codec = hadoopCodecs.find(({ extension }) => name.endsWith(extension));
    if (magic.startsWith("\x1f\x8b")) yield* gzip(input);
    else if (magic === "SEQ") yield* inBatches(sequenceFileText(input));
    else if (magic === "Obj")
      yield* inBatches((await import("./avro-container.ts")).avroContainerText(input));
    else yield* codec && magic.length > 1 ? codec.decompress(input) : input.rest();
  } finally {
    await input.close();
  }
}

/** The lines before a damaged record are given before its error. */
async function* inBatches(lines: AsyncIterable<string>): Chunks {
  let batch = "";
  try {
    for await (const line of lines) {
      batch += line;
      if (batch.length < BATCH_LENGTH) continue;
      const full = Buffer.from(batch);
      batch = "";
      yield full;
    }
  } finally {
    if (batch) yield Buffer.from(batch);
  }
}
