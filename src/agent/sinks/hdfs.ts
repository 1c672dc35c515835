import { posix } from "node:path";
import { defineSink, type Sink } from "../contracts/sink.ts";
import { warnIfRelative } from "../keys/advice.ts";
import { withHome } from "../keys/paths.ts";
import { FileSink } from "./files/file-sink.ts";
import { PARQUET_CODECS } from "./files/formats/parquet/columns.ts";
import { compresses, serializerKeysInUse } from "./files/formats/serializers.ts";
import { Bucketer } from "./files/routing/bucketer.ts";
import { warnOfLocalDisk, warnOfRollDefaults } from "./hdfs/advice.ts";
import { codecOf, formatsOf, isSerialized, wholeFormatOf } from "./hdfs/formats.ts";
import { keys } from "./hdfs/keys.ts";
import { layoutOf, routingOf } from "./hdfs/layout.ts";
import { isWebHdfs } from "./hdfs/location.ts";
import { checkMarkers, withMarkers } from "./hdfs/markers.ts";
import { checkS3, s3AccessOf } from "./hdfs/s3.ts";
import { openStores } from "./hdfs/stores.ts";
import { rollRulesOf, strategyOf } from "./hdfs/strategy.ts";

export default defineSink({
  summary:
    "Writes events to files in HDFS, in S3 or on this machine, in folders named by their headers and time.",
  keys,
  batchSizeKey: "hdfs.batchSize",
  watermarkKey: "hdfs.successFile",
  localFolderKey: "hdfs.stagingDir",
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
  previewDestination: async (settings, context) =>
    (await import("./hdfs/preview.ts")).previewHdfs(settings, context),
  async open(settings, context): Promise<Sink> {
    const location = settings["hdfs.path"];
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
    const routing = await routingOf(home, settings);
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
