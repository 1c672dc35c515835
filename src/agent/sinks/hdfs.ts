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
import { AppendStrategy } from "./files/append/append-strategy.ts";
import { CursorMirror } from "./files/append/cursor-mirror.ts";
import { FileSink } from "./files/file-sink.ts";
import { type FileFormat, type FormatChooser, fixedFormat } from "./files/formats/encoder.ts";
import { compressed, sequenceFile } from "./files/formats/file-formats.ts";
import type { HdfsAccess } from "./files/formats/schema-fetcher.ts";
import {
  compresses,
  serializerFormats,
  serializerKeys,
  serializerKeysInUse,
} from "./files/formats/serializers.ts";
import { Bucketer, type FileLayout } from "./files/routing/bucketer.ts";
import { FileNames } from "./files/routing/file-names.ts";
import { PathRouter } from "./files/routing/path-router.ts";
import { fillHostNames } from "./files/routing/path-template.ts";
import { HdfsStore } from "./files/stores/hdfs-store.ts";
import { LocalStore } from "./files/stores/local-store.ts";
import { StoreCalls } from "./files/stores/store-calls.ts";
import { warnOfLocalDisk, warnOfRollDefaults } from "./hdfs/advice.ts";
import { connectIfHdfs, parseLocation, parseTemplate } from "./hdfs/location.ts";

type CodecName = keyof typeof codecs;

const codecNames = Object.keys(codecs) as CodecName[];
const codecAliases = codecNames.flatMap((name) => [
  [`${name}Codec`, name],
  [codecs[name].className, name],
]);

/** What a file system answers to a path that no retry will make. */
const BAD_PATH_CODES = ["ENOTDIR", "ENAMETOOLONG", "EINVAL", "EILSEQ"];

const keys = {
  "hdfs.path": new Key({
    help: "The folder to write to: hdfs://host:port/folder, file:///folder, or a path on fs.defaultFS.",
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
  "hdfs.inUsePrefix": text("Put before the name while a file is being written.").default(""),
  "hdfs.inUseSuffix": text("Put after the name while a file is being written.").default(".tmp"),
  "hdfs.emptyInUseSuffix": flag("Whether to do without hdfs.inUseSuffix.").default(false),
  "hdfs.fileType": choice(
    "The files' format: Hadoop's SequenceFile, or the serializer's output, plain or compressed.",
    ["SequenceFile", "DataStream", "CompressedStream"],
  ).default("SequenceFile"),
  "hdfs.writeFormat": choice(
    "The class of a SequenceFile's values: BytesWritable or Text.",
    ["Writable", "Text"],
    {
      notBuilt: true,
    },
  ).default("Writable"),
  "hdfs.codeC": choice<CodecName>("How a CompressedStream or a SequenceFile is compressed.", codecNames, {
    aliases: Object.fromEntries(codecAliases),
    notBuilt: true,
  }).optional(),
  ...serializerKeys(""),
  "hdfs.batchSize": integer("The most events in one commit.", { min: 1 }).default(100),
  "hdfs.rollInterval": limit("Seconds after its first event at which a file is closed; 0 for never.").default(
    30,
  ),
  "hdfs.rollSize": limit(
    "Bytes of bodies, before compression, at which a file is closed; 0 for no limit.",
  ).default(1024),
  "hdfs.rollCount": limit("Events at which a file is closed; 0 for no limit.").default(10),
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
};

type HdfsSettings = Settings<typeof keys>;

export default defineSink({
  summary: "Writes events to files in HDFS, or on this machine, in folders named by their headers and time.",
  keys,
  batchSizeKey: "hdfs.batchSize",
  keysInUse(settings): Record<string, boolean | undefined> {
    const isStream = settings["hdfs.fileType"] !== "SequenceFile";
    return {
      "hdfs.roundValue": settings["hdfs.round"],
      "hdfs.roundUnit": settings["hdfs.round"],
      "hdfs.writeFormat": !isStream,
      "hdfs.inUseSuffix": !settings["hdfs.emptyInUseSuffix"],
      "hdfs.timeZone": /%[^{[%]/.test(`${settings["hdfs.path"]?.folder}/${settings["hdfs.filePrefix"]}`),
      serializer: isStream,
      ...serializerKeysInUse("", isStream ? settings.serializer : undefined),
    };
  },
  async check(settings, section, { hadoopConf }): Promise<void> {
    warnOfRollDefaults(section);
    warnIfRelative(
      section,
      "hdfs.recoveryDir",
      [withHome(settings["hdfs.recoveryDir"])],
      "leaves files unfinished after a kill",
    );
    await warnOfLocalDisk(settings["hdfs.path"], section, hadoopConf);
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
    if (fileType === "SequenceFile" && serializer !== "text") {
      section.warn("serializer", "is ignored for a SequenceFile. Set hdfs.fileType to DataStream.");
    }
  },
  async open(settings, context): Promise<Sink> {
    const location = settings["hdfs.path"];
    const template = await fillHostNames(`${location.folder}/${settings["hdfs.filePrefix"]}`);
    const callerTimeoutMs = settings["hdfs.callTimeout"] || Infinity;
    const calls = new StoreCalls(callerTimeoutMs);
    const { "hdfs.kerberosPrincipal": principal, "hdfs.kerberosKeytab": keytab } = settings;
    const kerberos = keytab ? { principal, keytab } : undefined;
    const connectOptions = {
      conf: context.hadoopConf,
      kerberos,
      proxyUser: settings["hdfs.proxyUser"],
      callerTimeoutMs,
    };
    const fs = await connectIfHdfs(location, connectOptions);
    const storeOptions = {
      syncs: context.channel.persistsEvents,
      minReplicas: settings["hdfs.minBlockReplicas"],
    };
    const store = fs ? new HdfsStore(fs, calls, storeOptions) : new LocalStore(calls, storeOptions);
    const home = location.folder.startsWith("/") ? "/" : store.home;
    const layout = layoutOf(posix.join(home.replaceAll("%", "%%"), template), settings, context);
    context.report.info(`Writing to ${store.uri}${posix.join(home, location.folder)}.`);
    const hdfs = { own: fs, connectOptions };
    const recoveryDir = resolve(withHome(settings["hdfs.recoveryDir"]));
    const isStream = settings["hdfs.fileType"] !== "SequenceFile";
    const rollRules = {
      maxEvents: settings["hdfs.rollCount"] || Infinity,
      maxBytes: settings["hdfs.rollSize"] || Infinity,
      maxAgeMs: settings["hdfs.rollInterval"] * 1000 || Infinity,
      maxIdleMs: settings["hdfs.idleTimeout"] * 1000 || Infinity,
    };
    return new FileSink({
      routing: new Bucketer(layout, await formatsOf(settings, hdfs, context.report), context),
      strategy: new AppendStrategy(context, {
        store,
        rollRules,
        maxOpenFiles: settings["hdfs.maxOpenFiles"],
        asideFolder: layout.asideFolder,
        mirror: new CursorMirror(recoveryDir, store.uri + layout.asideFolder, context.report),
      }),
      store,
      rollRules,
      batchSize: settings["hdfs.batchSize"],
      isCompressed: codecOf(settings) !== undefined || (isStream && compresses(settings)),
    });
  },
});

function codecOf({ "hdfs.codeC": name }: HdfsSettings): CompressionCodec | undefined {
  return name && codecs[name];
}

function layoutOf(template: string, settings: HdfsSettings, context: SinkContext): FileLayout {
  const router = new PathRouter({
    template,
    useLocalTime: settings["hdfs.useLocalTimeStamp"],
    zone: settings["hdfs.timeZone"]?.zone ?? systemZone,
    rounding: settings["hdfs.round"]
      ? { value: settings["hdfs.roundValue"], unit: settings["hdfs.roundUnit"] }
      : undefined,
  });
  const names = new FileNames({
    suffix: settings["hdfs.fileSuffix"] ?? codecOf(settings)?.extension ?? "",
    inUsePrefix: settings["hdfs.inUsePrefix"],
    inUseSuffix: settings["hdfs.emptyInUseSuffix"] ? "" : settings["hdfs.inUseSuffix"],
  });
  const countMissing = missingHeaderCounter(context.report);
  const { scheme, authority = "" } = settings["hdfs.path"];
  return {
    asideFolder: router.asideFolder,
    fileSystem: scheme ? `${scheme}://${authority}` : "",
    route: (batch, afterCommit) =>
      router.route(batch, Date.now(), (header) => afterCommit(() => countMissing(header))),
    timeRangeOf: (stem) => router.timeRangeOf(stem),
    nextName: (stem) => names.next(stem),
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

async function formatsOf(settings: HdfsSettings, hdfs: HdfsAccess, report: Reporter): Promise<FormatChooser> {
  const codec = codecOf(settings);
  if (settings["hdfs.fileType"] !== "SequenceFile") {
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
