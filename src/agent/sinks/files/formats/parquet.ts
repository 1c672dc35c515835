import { asBuffer, JobThread } from "../../../../base/job-thread.ts";
import type { EventBatch } from "../../../../flume/events/batch.ts";
import type { Reporter } from "../../../contracts/reporter.ts";
import { splitBatch } from "../split-batch.ts";
import type { ParquetSettings } from "./parquet/columns.ts";
import { RowReader } from "./parquet/rows.ts";
import type { ParquetJob } from "./parquet/worker.ts";
import { replacedBytesCounter } from "./replaced-bytes.ts";
import type { WholeFileFormat } from "./whole-file.ts";

/** Events that come to this size make a page of each column. */
const PAGE_BYTES = 2 * 1024 * 1024;

const thread = new JobThread<ParquetJob, Uint8Array>("#parquet-worker");
let lastFile = 0;

export function parquetFormat(settings: ParquetSettings, report?: Reporter): WholeFileFormat {
  const rows = new RowReader(settings);
  const countReplaced =
    report && replacedBytesCounter(report, "To keep them, give hdfs.columns a column `body binary`.");
  return {
    settings,
    check(batch, afterCommit): ReturnType<WholeFileFormat["check"]> {
      let replaced = 0;
      rows.events.open(batch.bytes);
      const parts = splitBatch(batch, () => {
        const reason = rows.events.next() ? rows.read() : undefined;
        if (!reason && rows.hasReplacedBytes) replaced++;
        return reason;
      });
      if (replaced > 0) afterCommit(() => countReplaced?.(replaced));
      return parts;
    },
    write: (events) => encode(settings, events),
  };
}

async function* encode(settings: ParquetSettings, events: AsyncIterable<EventBatch>): AsyncIterable<Buffer> {
  const file = ++lastFile;
  try {
    // The next page's events are read while the thread works on this one's.
    let working = start({ file, step: "open", settings });
    for await (const page of pagesOf(events)) {
      const previous = working;
      working = start({ file, step: "page", events: page }, [page.buffer as ArrayBuffer]);
      yield* bytesOf(previous);
    }
    yield* bytesOf(working);
    yield* bytesOf(start({ file, step: "end" }));
  } finally {
    void start({ file, step: "forget" });
  }
}

/** A job that is never awaited, since its file was given up, may fail unnoticed. */
function start(job: ParquetJob, transfer?: ArrayBuffer[]): Promise<Uint8Array> {
  const result = thread.run(job, transfer);
  result.catch(() => {});
  return result;
}

async function* bytesOf(result: Promise<Uint8Array>): AsyncIterable<Buffer> {
  const bytes = await result;
  if (bytes.length > 0) yield asBuffer(bytes);
}

/** Each page has memory of its own, which can be handed to the thread. */
async function* pagesOf(events: AsyncIterable<EventBatch>): AsyncIterable<Buffer> {
  let parts: Buffer[] = [];
  let size = 0;
  function take(): Buffer {
    const page = Buffer.allocUnsafeSlow(size);
    parts.reduce((at, part) => at + part.copy(page, at), 0);
    [parts, size] = [[], 0];
    return page;
  }
  for await (const { bytes } of events) {
    parts.push(bytes);
    size += bytes.length;
    if (size >= PAGE_BYTES) yield take();
  }
  if (size > 0) yield take();
}
