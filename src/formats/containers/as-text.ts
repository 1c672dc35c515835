import { gzip, hadoopCodecs } from "../codecs/decompress.ts";
import { type Chunks, damaged, Input, type RandomAccess } from "../input.ts";
import { sequenceFileText } from "./sequence-file.ts";

const BATCH_LENGTH = 64 * 1024;

const PARQUET_MAGIC = "PAR1";

/**
 * What `hdfs dfs -text` prints. A file is known by its first bytes, or else by the end of its name. Parquet is read from
 * its end, and so needs `whole`.
 */
export async function* asText(name: string, file: Chunks, whole?: RandomAccess): Chunks {
  const input = new Input(file);
  try {
    const magic = (await input.peek(3)).toString("latin1");
    const codec = hadoopCodecs.find(({ extension }) => name.endsWith(extension));
    if (magic.startsWith("\x1f\x8b")) yield* gzip(input);
    else if (magic === "SEQ") yield* inBatches(sequenceFileText(input));
    else if (magic === "Obj")
      yield* inBatches((await import("./avro-container.ts")).avroContainerText(input));
    else if (magic === "PAR" && whole && (await isParquet(name, input, whole))) {
      await input.close();
      yield* inBatches((await import("../parquet/text.ts")).parquetText(whole));
    } else yield* codec && magic.length > 1 ? codec.decompress(input) : input.rest();
  } finally {
    await input.close();
  }
}

/** Text may start with the same four letters, but hardly ends with them too. */
async function isParquet(name: string, input: Input, file: RandomAccess): Promise<boolean> {
  const ends = Buffer.from(await input.peek(PARQUET_MAGIC.length));
  if (ends.toString("latin1") !== PARQUET_MAGIC) return false;
  await file.fill(ends, file.size - ends.length);
  if (file.size > 2 * ends.length && ends.toString("latin1") === PARQUET_MAGIC) return true;
  if (/\.parquet(\.tmp)?$/.test(name)) throw damaged("it has no Parquet footer");
  return false;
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
