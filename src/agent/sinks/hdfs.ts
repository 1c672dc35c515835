import { posix, resolve } from "node:path";
import { codeOf } from "../../base/errors.ts";
import { type CompressionCodec, codecs } from "../../formats/codecs/compress.ts";
import { systemZone } from "../../formats/java/dates/zone.ts";
import type { Reporter } from "../contracts/reporter.ts";
import { defineSink, type Sink, type SinkContext } from "../contracts/sink.ts";
import { warnIfRelative } from "../keys/advice.ts";
import { choice, flag, integer, Key, limit, noEffect, type Settings, text } from "../keys/keys.ts";
import { withHome } from "../keys/paths.ts";
import { timeZone } from "../keys/time-zone.ts";
import { AppendStrategy, type AppendStrategyOptions } from "./files/append/append-strategy.ts";
import { CursorMirror } from "./files/append/cursor-mirror.ts";
import type { CommitStrategy } from "./files/commit-strategy.ts";
import { FileSink } from "./files/file-sink.ts";
import { type FileFormat, type FormatChooser, fixedFormat } from "./files/formats/encoder.ts";
import { compressed, sequenceFile } from "./files/formats/file-formats.ts";
import { columnsKey, DEFAULT_COLUMNS, PARQUET_CODECS } from "./files/formats/parquet/columns.ts";
import type { HdfsAccess } from "./files/formats/schema-fetcher.ts";
import {
  compresses,
  serializerFormats,
  serializerKeys,
  serializerKeysInUse,
} from "./files/formats/serializers.ts";
import type { WholeFileFormat } from "./files/formats/whole-file.ts";
import type { RollRules } from "./files/roll-meter.ts";
import { Bucketer, type FileLayout } from "./files/routing/bucketer.ts";
import { FileNames } from "./files/routing/file-names.ts";
import { PathRouter, type PathRouterOptions } from "./files/routing/path-router.ts";
import { fillHostNames } from "./files/routing/path-template.ts";
import { warnOfLocalDisk, warnOfRollDefaults } from "./hdfs/advice.ts";
import { isWebHdfs, parseLocation, parseTemplate } from "./hdfs/location.ts";
import { checkMarkers, markerKeys, withMarkers } from "./hdfs/markers.ts";
import type { Publishing } from "./hdfs/publishing.ts";
import { checkS3, s3AccessOf, s3Keys } from "./hdfs/s3.ts";
import { openStores, type SinkStores } from "./hdfs/stores.ts";

type CodecName = keyof typeof codecs;

const codecNames = Object.keys(codecs) as CodecName[];
/** As in Flume, a codec goes by its class's full name too, and by the simple one with or without `Codec`. */
const codecAliases = codecNames.flatMap((name) => {
  const { className } = codecs[name];
  const simpleName = className.replace(/.*\./, "");
  return [className, simpleName, simpleName.replace("Codec", "")].map((alias) => [alias, name]);
});

/** What a file system answers to a path that no retry will make. */
const BAD_PATH_CODES = ["ENOTDIR", "ENAMETOOLONG", "EINVAL", "EILSEQ"];

const keys = {
  "hdfs.path": new Key({
    help: "The folder to write to: hdfs://host:port/folder, webhdfs://host:port/folder, s3a://bucket/folder, file:///folder, or a path on fs.defaultFS.",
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

type HdfsSettings = Settings<typeof keys>;
type HdfsLayout = FileLayout & { readonly stagingFolder: string };

const FLUME_ROLLS = { count: 10, size: 1024, interval: 30 };
const PUBLISH_ROLLS = { count: 0, size: 256 * 2 ** 20, interval: 300 };

export default defineSink({
  summary:
    "Writes events to files in HDFS, in S3 or on this machine, in folders named by their headers and time.",
  keys,
  batchSizeKey: "hdfs.batchSize",
  watermarkKey: "hdfs.successFile",
  keysInUse(settings): Record<string, boolean | undefined> {
    const isStream = isSerialized(settings);
    const location = settings["hdfs.path"];
    return {
      "hdfs.roundValue": settings["hdfs.round"],
      "hdfs.roundUnit": settings["hdfs.round"],
      "hdfs.successDelay": settings["hdfs.successFile"] !== undefined,
      "hdfs.successIdleTimeout": settings["hdfs.successFile"] !== undefined,
      "hdfs.writeFormat": settings["hdfs.fileType"] === "SequenceFile",
      "fs.s3a.*": (location?.scheme ?? "s3a") === "s3a",
      "hdfs.inUsePrefix": !settings["hdfs.emptyInUsePrefix"],
      "hdfs.inUseSuffix": !settings["hdfs.emptyInUseSuffix"],
      "hdfs.timeZone":
        settings["hdfs.fileType"] === "Parquet" ||
        /%[^{[%]/.test(`${settings["hdfs.path"]?.folder}/${settings["hdfs.filePrefix"]}`),
      serializer: isStream,
      ...serializerKeysInUse("", isStream ? settings.serializer : undefined),
    };
  },
  async check(settings, section, { hadoopConf }): Promise<void> {
    // Hadoop settings that cannot be read are reported below.
    const s3 = await s3AccessOf(settings["hdfs.path"], settings["fs.s3a.*"], hadoopConf).catch(
      () => undefined,
    );
    if (s3) await checkS3(s3, section);
    const isWhole = s3 || isWebHdfs(`${settings["hdfs.path"].scheme}:`);
    if (!isWhole && settings["hdfs.fileType"] !== "Parquet") warnOfRollDefaults(section);
    const stagingDir = settings["hdfs.stagingDir"];
    if (stagingDir) warnIfRelative(section, "hdfs.stagingDir", [withHome(stagingDir)], "loses staged events");
    warnIfRelative(
      section,
      "hdfs.recoveryDir",
      [withHome(settings["hdfs.recoveryDir"])],
      "leaves files unfinished after a kill",
    );
    await warnOfLocalDisk(settings["hdfs.path"], section, hadoopConf);
    if (settings["hdfs.successFile"])
      checkMarkers(`${settings["hdfs.path"].folder}/${settings["hdfs.filePrefix"]}`, section);
    const { "hdfs.fileType": fileType, "hdfs.codeC": codec, serializer } = settings;
    if (settings["hdfs.round"] && settings["hdfs.roundUnit"] === "hour" && settings["hdfs.roundValue"] > 24) {
      section.error("hdfs.roundValue", `is ${settings["hdfs.roundValue"]}, but a day has 24 hours.`);
    }
    if (!settings["hdfs.kerberosPrincipal"] !== !settings["hdfs.kerberosKeytab"]) {
      const missing = settings["hdfs.kerberosKeytab"] ? "hdfs.kerberosPrincipal" : "hdfs.kerberosKeytab";
      section.error(missing, "is missing. Kerberos needs both a principal and its keytab.");
    }
    if (fileType === "DataStream" && codec) {
      section.error("hdfs.codeC", "is set, but a DataStream is not compressed. Use CompressedStream.");
    }
    if (fileType === "CompressedStream" && !codec) {
      section.error("hdfs.codeC", "is missing, and a CompressedStream needs it.");
    }
    if (fileType === "Parquet" && codec && !PARQUET_CODECS.some((name) => name === codec)) {
      section.error("hdfs.codeC", `is ${codec}, but Parquet takes ${PARQUET_CODECS.join(" or ")}.`);
    }
    if (fileType !== "Parquet" && settings["hdfs.columns"]) {
      section.error("hdfs.columns", "is set, but only Parquet has columns. Set hdfs.fileType to Parquet.");
    }
    if (!isSerialized(settings) && serializer !== "text") {
      const what = fileType === "Parquet" ? fileType : `a ${fileType}`;
      section.warn("serializer", `is ignored for ${what}. Set hdfs.fileType to DataStream.`);
    }
  },
  async open(settings, context): Promise<Sink> {
    const location = settings["hdfs.path"];
    const template = await fillHostNames(`${location.folder}/${settings["hdfs.filePrefix"]}`);
    const callerTimeoutMs = settings["hdfs.callTimeout"] || Infinity;
    const { "hdfs.kerberosPrincipal": principal, "hdfs.kerberosKeytab": keytab } = settings;
    const kerberos = keytab ? { principal, keytab } : undefined;
    const connectOptions = {
      conf: context.hadoopConf,
      kerberos,
      proxyUser: settings["hdfs.proxyUser"],
      callerTimeoutMs,
    };
    const stores = await openStores(location, {
      connectOptions,
      s3: await s3AccessOf(location, settings["fs.s3a.*"], context.hadoopConf),
      callTimeoutMs: callerTimeoutMs,
      syncs: context.channel.persistsEvents,
      minReplicas: settings["hdfs.minBlockReplicas"],
    });
    const { store } = stores;
    const home = location.folder.startsWith("/") ? "/" : store.home;
    const routing = routingOf(posix.join(home.replaceAll("%", "%%"), template), settings);
    const layout = layoutOf(routing, settings, context);
    context.report.info(`Writing to ${store.uri}${posix.join(home, location.folder)}.`);
    const whole = await wholeFormatOf(settings, context.report);
    const formats = await formatsOf(settings, { own: stores.fs, connectOptions }, context.report, whole);
    const isCompressed =
      !whole && (codecOf(settings) !== undefined || (isSerialized(settings) && compresses(settings)));
    const stagesInObjects = !stores.canAppend && !context.channel.folder && !settings["hdfs.stagingDir"];
    return new FileSink({
      routing: new Bucketer(layout, formats, context),
      strategy: await withMarkers(settings, context, { store, routing }, () =>
        strategyOf(settings, context, { stores, layout, whole }),
      ),
      store,
      rollRules: rollRulesOf(settings, stores),
      batchSize: settings["hdfs.batchSize"],
      lingers: isCompressed || stagesInObjects,
    });
  },
});

function isSerialized({ "hdfs.fileType": fileType }: Partial<HdfsSettings>): boolean {
  return fileType !== "SequenceFile" && fileType !== "Parquet";
}

function isPublished(settings: HdfsSettings, stores: SinkStores): boolean {
  return settings["hdfs.fileType"] === "Parquet" || !stores.canAppend;
}

function rollRulesOf(settings: HdfsSettings, stores: SinkStores): RollRules {
  const { count, size, interval } = isPublished(settings, stores) ? PUBLISH_ROLLS : FLUME_ROLLS;
  return {
    maxEvents: (settings["hdfs.rollCount"] ?? count) || Infinity,
    maxBytes: (settings["hdfs.rollSize"] ?? size) || Infinity,
    maxAgeMs: (settings["hdfs.rollInterval"] ?? interval) * 1000 || Infinity,
    maxIdleMs: settings["hdfs.idleTimeout"] * 1000 || Infinity,
  };
}

async function strategyOf(
  settings: HdfsSettings,
  context: SinkContext,
  { stores, layout, whole }: { stores: SinkStores; layout: HdfsLayout; whole: WholeFileFormat | undefined },
): Promise<CommitStrategy> {
  const { "hdfs.stagingDir": stagingDir, "hdfs.maxStagedBytes": maxStagedBytes } = settings;
  let loading: Promise<Publishing> | undefined;
  function publishing(): Promise<Publishing> {
    const options = {
      stores,
      stagingFolder: layout.stagingFolder,
      stagingDir: stagingDir && resolve(withHome(stagingDir)),
      maxStagedBytes,
    };
    loading ??= import("./hdfs/publishing.ts").then((module) => new module.Publishing(context, options));
    return loading;
  }
  const recoveryDir = resolve(withHome(settings["hdfs.recoveryDir"]));
  const append: AppendStrategyOptions = {
    store: stores.canAppend ? stores.store : stores.local,
    destinationUri: stores.store.uri,
    rollRules: rollRulesOf(settings, stores),
    maxOpenFiles: settings["hdfs.maxOpenFiles"],
    asideFolder: layout.asideFolder,
    mirror: new CursorMirror(recoveryDir, stores.store.uri + layout.asideFolder, context.report),
    publish: async (...file) => (await publishing()).publisher.publish(...file),
  };
  return isPublished(settings, stores)
    ? (await publishing()).strategy(append, whole)
    : new AppendStrategy(context, append);
}

function extensionOf(settings: HdfsSettings): string {
  return settings["hdfs.fileType"] === "Parquet" ? ".parquet" : (codecOf(settings)?.extension ?? "");
}

/** A config that does without the suffix asks for files that have their final name from the start. */
function inUsePrefixOf(settings: HdfsSettings): string {
  if (settings["hdfs.emptyInUsePrefix"]) return "";
  return settings["hdfs.inUsePrefix"] ?? (settings["hdfs.emptyInUseSuffix"] ? "" : "_");
}

function codecOf({ "hdfs.codeC": name }: HdfsSettings): CompressionCodec | undefined {
  return name && codecs[name];
}

function routingOf(template: string, settings: HdfsSettings): PathRouterOptions {
  return {
    template,
    useLocalTime: settings["hdfs.useLocalTimeStamp"],
    zone: settings["hdfs.timeZone"]?.zone ?? systemZone,
    rounding: settings["hdfs.round"]
      ? { value: settings["hdfs.roundValue"], unit: settings["hdfs.roundUnit"] }
      : undefined,
  };
}

function layoutOf(routing: PathRouterOptions, settings: HdfsSettings, context: SinkContext): HdfsLayout {
  const router = new PathRouter(routing);
  const names = new FileNames({
    suffix: settings["hdfs.fileSuffix"] ?? extensionOf(settings),
    inUsePrefix: inUsePrefixOf(settings),
    inUseSuffix: settings["hdfs.emptyInUseSuffix"] ? "" : settings["hdfs.inUseSuffix"],
  });
  const countMissing = missingHeaderCounter(context.report);
  const { scheme, authority = "" } = settings["hdfs.path"];
  return {
    asideFolder: router.asideFolder,
    stagingFolder: router.stagingFolder,
    fileSystem: scheme ? `${scheme}://${authority}` : "",
    route: (batch, afterCommit) =>
      router.route(batch, Date.now(), (header) => afterCommit(() => countMissing(header))),
    timeRangeOf: (stem) => router.timeRangeOf(stem),
    nextName: (stem, tag) => names.next(stem, tag),
    onRefused(stem, error): void {
      if (BAD_PATH_CODES.includes(codeOf(error) ?? "")) router.refuse(stem);
    },
  };
}

function missingHeaderCounter(report: Reporter): (header: string) => void {
  const logged = new Set<string>();
  report.count("EventMissingHeaderCount", 0);
  return (header) => {
    report.count("EventMissingHeaderCount");
    if (logged.has(header)) return;
    logged.add(header);
    report.warn(
      `An event has no header ${header}, so %{${header}} in its path gives nothing, as in Flume. A static interceptor can give it a default. Others like it are counted in EventMissingHeaderCount.`,
    );
  };
}

async function wholeFormatOf(settings: HdfsSettings, report: Reporter): Promise<WholeFileFormat | undefined> {
  if (settings["hdfs.fileType"] !== "Parquet") return undefined;
  const { parquetFormat } = await import("./files/formats/parquet.ts");
  const columns = settings["hdfs.columns"] ?? DEFAULT_COLUMNS;
  const codec = PARQUET_CODECS.find((name) => name === settings["hdfs.codeC"]) ?? "zstd";
  return parquetFormat({ columns, codec, timeZone: settings["hdfs.timeZone"]?.name }, report);
}

async function formatsOf(
  settings: HdfsSettings,
  hdfs: HdfsAccess,
  report: Reporter,
  whole: WholeFileFormat | undefined,
): Promise<FormatChooser> {
  if (whole) return (await import("./files/publish/staged-file.ts")).checkedEvents(whole);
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
