import { codecs } from "../../../formats/codecs/compress.ts";
import { choice, flag, integer, Key, limit, noEffect, type Settings, text } from "../../keys/keys.ts";
import { timeZone } from "../../keys/time-zone.ts";
import { columnsKey } from "../files/formats/parquet/columns.ts";
import { serializerKeys } from "../files/formats/serializers.ts";
import { parseLocation, parseTemplate } from "./location.ts";
import { markerKeys } from "./markers.ts";
import { s3Keys } from "./s3.ts";

type CodecName = keyof typeof codecs;

const codecNames = Object.keys(codecs) as CodecName[];
/** As in Flume, a codec goes by its class's full name too, and by the simple one with or without `Codec`. */
const codecAliases = codecNames.flatMap((name) => {
  const { className } = codecs[name];
  const simpleName = className.replace(/.*\./, "");
  return [className, simpleName, simpleName.replace("Codec", "")].map((alias) => [alias, name]);
});

export const keys = {
  "hdfs.path": new Key({
    help: "The folder to write to: hdfs://host:port/folder, viewfs://table/folder, webhdfs://host:port/folder, s3a://bucket/folder, file:///folder, or a path on fs.defaultFS.",
    expects: "a path with escapes",
    parse: parseLocation,
  }),
  "hdfs.filePrefix": new Key({
    help: "The start of each file's name.",
    expects: "text with escapes",
    parse: parseTemplate,
  }).default("FlumeData"),
  "hdfs.fileSuffix": text(
    "The end of each file's name, in place of the codec's extension. No dot is added.",
  ).optional(),
  "hdfs.inUsePrefix": text(
    "Put before the name while a file is being written, so that readers pass over it. The default is _, unless hdfs.emptyInUseSuffix is true.",
  ).optional(),
  "hdfs.emptyInUsePrefix": flag("Whether to do without hdfs.inUsePrefix.").default(false),
  "hdfs.inUseSuffix": text("Put after the name while a file is being written.").default(".tmp"),
  "hdfs.emptyInUseSuffix": flag("Whether to do without hdfs.inUseSuffix.").default(false),
  "hdfs.fileType": choice(
    "The files' format: Hadoop's SequenceFile; the serializer's output, plain or compressed; or Parquet.",
    ["SequenceFile", "DataStream", "CompressedStream", "Parquet"],
  ).default("SequenceFile"),
  "hdfs.columns": columnsKey,
  "hdfs.writeFormat": choice(
    "The class of a SequenceFile's values: BytesWritable or Text.",
    ["Writable", "Text"],
    {
      notBuilt: true,
    },
  ).default("Writable"),
  "hdfs.codeC": choice<CodecName>(
    "How a CompressedStream, a SequenceFile or Parquet is compressed. Parquet takes snappy, gzip or zstd, and defaults to zstd.",
    codecNames,
    {
      aliases: Object.fromEntries(codecAliases),
      notBuilt: true,
    },
  ).optional(),
  ...serializerKeys(""),
  "hdfs.batchSize": integer("The most events in one commit, unless a backlog waits.", { min: 1 }).default(
    100,
  ),
  "hdfs.rollInterval": limit(
    "Seconds after its first event at which a file is closed; 0 for never. The default is 30, or 300 for Parquet, S3 and WebHDFS.",
  ).optional(),
  "hdfs.rollSize": limit(
    "Bytes of bodies, before compression, at which a file is closed; 0 for no limit. The default is 1024, or 256 MiB for Parquet, S3 and WebHDFS.",
  ).optional(),
  "hdfs.rollCount": limit(
    "Events at which a file is closed; 0 for no limit. The default is 10, or 0 for Parquet, S3 and WebHDFS.",
  ).optional(),
  "hdfs.idleTimeout": limit("Seconds without an event after which a file is closed; 0 for never.").default(0),
  "hdfs.minBlockReplicas": integer(
    "With fewer replicas than this, the sink goes on but is degraded, and rolls its files once DataNodes are back. The default is their replication.",
  ).optional(),
  "hdfs.maxOpenFiles": integer("Past this many open files, the one that has been idle longest is closed.", {
    min: 1,
  }).default(5000),
  "hdfs.callTimeout": limit(
    "Milliseconds to wait for an operation while none of the sink's files makes progress; 0 for no limit.",
  ).default(180_000),
  "hdfs.recoveryDir": text(
    "With a memory channel: the folder on this machine that lists the sink's open files, so that they are finished after a kill.",
  ).default("~/.flume/open-files"),
  "hdfs.stagingDir": text(
    "For Parquet, S3 and WebHDFS: a folder on this machine in which events are staged until their file is published. By default that is _staging in the sink's own folder, or for S3 and WebHDFS the folder of a file channel.",
  ).optional(),
  "hdfs.maxStagedBytes": integer(
    "For Parquet, S3 and WebHDFS: the size of the staged files at which the sink waits for some to be published. Open files roll at half of it.",
    { min: 1 },
  ).default(2 * 2 ** 30),
  "hdfs.useLocalTimeStamp": flag("Whether escapes use the clock in place of the `timestamp` header.").default(
    false,
  ),
  "hdfs.timeZone": timeZone(
    "The zone of the escapes, and of a Parquet column's times that name none, if not this machine's.",
  ).optional(),
  "hdfs.round": flag("Whether the time of the escapes is rounded down.").default(false),
  "hdfs.roundValue": integer("The time is rounded to a multiple of this many units.", {
    min: 1,
    max: 60,
  }).default(1),
  "hdfs.roundUnit": choice("The unit of hdfs.roundValue.", ["second", "minute", "hour"]).default("second"),
  ...markerKeys,
  "hdfs.closeTries": noEffect("a failed close is retried until the agent stops"),
  "hdfs.retryInterval": noEffect("a failed close is retried within seconds"),
  "hdfs.threadsPoolSize": noEffect("files share the event loop"),
  "hdfs.rollTimerPoolSize": noEffect("timers share the event loop"),
  "hdfs.useRawLocalFileSystem": noEffect("local files never get .crc files"),
  "hdfs.kerberosPrincipal": text(
    "The Kerberos principal to write as. _HOST stands for this machine's name.",
  ).optional(),
  "hdfs.kerberosKeytab": text(
    "The keytab of hdfs.kerberosPrincipal, with which the sink logs in and stays logged in.",
  ).optional(),
  "hdfs.proxyUser": text("The user to act for, if the NameNode's proxy-user rules allow that.").optional(),
  ...s3Keys,
};

export type HdfsSettings = Settings<typeof keys>;
