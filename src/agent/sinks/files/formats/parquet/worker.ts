/** The thread in which all of an agent's Parquet files are encoded. */
import { asBuffer, serveJobs } from "../../../../../base/job-thread.ts";
import { codecs, rawSnappy, zstdFrame } from "../../../../../formats/codecs/compress.ts";
import type { PageCodec } from "../../../../../formats/parquet/column-writer.ts";
import { ParquetFileWriter } from "../../../../../formats/parquet/file-writer.ts";
import type { ParquetSettings } from "./columns.ts";
import { RowReader } from "./rows.ts";

/** Each step gives the file's next bytes. `events` are a batch's bytes, and become a page of each column. */
export type ParquetJob = { readonly file: number } & (
  | { readonly step: "open"; readonly settings: ParquetSettings }
  | { readonly step: "page"; readonly events: Uint8Array }
  | { readonly step: "end" | "forget" }
);

const PAGE_CODECS: Record<ParquetSettings["codec"], PageCodec> = {
  snappy: { name: "SNAPPY", compress: rawSnappy },
  gzip: { name: "GZIP", compress: codecs.gzip.compress },
  zstd: { name: "ZSTD", compress: zstdFrame },
};

const files = new Map<number, { writer: ParquetFileWriter; rows: RowReader }>();

serveJobs(async (job: ParquetJob): Promise<Uint8Array> => {
  if (job.step === "open") {
    const writer = new ParquetFileWriter(PAGE_CODECS[job.settings.codec]);
    files.set(job.file, { writer, rows: new RowReader(job.settings, writer) });
  }
  if (job.step === "forget") files.delete(job.file);
  if (job.step === "open" || job.step === "forget") return new Uint8Array();
  const file = files.get(job.file);
  if (!file) throw new Error("it started again in the middle of a file");
  return job.step === "page"
    ? file.writer.endPage(addRows(file.rows, asBuffer(job.events)))
    : file.writer.end();
});

function addRows(rows: RowReader, events: Buffer): number {
  let count = 0;
  for (rows.events.open(events); rows.events.next(); count++) {
    const reason = rows.read();
    if (reason) throw new Error(`a staged event does not fit. ${reason.message}`);
  }
  return count;
}
