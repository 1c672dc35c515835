/** An `hdfs` sink's file format, from its settings. */
import { type CompressionCodec, codecs } from "../../../formats/codecs/compress.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import { type FileFormat, type FormatChooser, fixedFormat } from "../files/formats/encoder.ts";
import { compressed, sequenceFile } from "../files/formats/file-formats.ts";
import { DEFAULT_COLUMNS, PARQUET_CODECS } from "../files/formats/parquet/columns.ts";
import type { HdfsAccess } from "../files/formats/schema-fetcher.ts";
import { serializerFormats } from "../files/formats/serializers.ts";
import type { WholeFileFormat } from "../files/formats/whole-file.ts";
import type { HdfsSettings } from "./keys.ts";

export function isSerialized({ "hdfs.fileType": fileType }: Partial<HdfsSettings>): boolean {
  return fileType !== "SequenceFile" && fileType !== "Parquet";
}

export function codecOf({ "hdfs.codeC": name }: HdfsSettings): CompressionCodec | undefined {
  return name && codecs[name];
}

export function extensionOf(settings: HdfsSettings): string {
  return settings["hdfs.fileType"] === "Parquet" ? ".parquet" : (codecOf(settings)?.extension ?? "");
}

export async function wholeFormatOf(
  settings: HdfsSettings,
  report: Reporter,
): Promise<WholeFileFormat | undefined> {
  if (settings["hdfs.fileType"] !== "Parquet") return undefined;
  const { parquetFormat } = await import("../files/formats/parquet.ts");
  const columns = settings["hdfs.columns"] ?? DEFAULT_COLUMNS;
  const codec = PARQUET_CODECS.find((name) => name === settings["hdfs.codeC"]) ?? "zstd";
  return parquetFormat({ columns, codec, timeZone: settings["hdfs.timeZone"]?.name }, report);
}

export async function formatsOf(
  settings: HdfsSettings,
  hdfs: HdfsAccess,
  report: Reporter,
  whole: WholeFileFormat | undefined,
): Promise<FormatChooser> {
  if (whole) return (await import("../files/publish/staged-file.ts")).checkedEvents(whole);
  const codec = codecOf(settings);
  if (isSerialized(settings)) {
    return serializerFormats(
      settings,
      hdfs,
      report,
      codec && ((format): FileFormat => compressed(format, codec)),
    );
  }
  const valueClass = settings["hdfs.writeFormat"] === "Text" ? "Text" : "BytesWritable";
  return fixedFormat(sequenceFile(valueClass, codec));
}
