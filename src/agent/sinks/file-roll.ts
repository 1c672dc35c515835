import { basename, dirname, join, resolve } from "node:path";
import { systemZone } from "../../formats/java/dates/zone.ts";
import { defineSink, type Sink } from "../contracts/sink.ts";
import { choice, flag, integer, limit, type Settings, text } from "../keys/keys.ts";
import { AppendStrategy } from "./files/append/append-strategy.ts";
import { FileSink } from "./files/file-sink.ts";
import {
  compresses,
  serializerFormats,
  serializerKeys,
  serializerKeysInUse,
  withoutPrefix,
} from "./files/formats/serializers.ts";
import { Bucketer, type FileLayout } from "./files/routing/bucketer.ts";
import type { FileName } from "./files/routing/file-names.ts";
import { timeEscapes } from "./files/routing/local-time.ts";
import { LocalStore } from "./files/stores/local-store.ts";
import { StoreCalls } from "./files/stores/store-calls.ts";

/** One is enough, unless events have several Avro schemas. */
const MAX_OPEN_FILES = 100;

const keys = {
  "sink.directory": text("The folder to write to. It is made if it is missing."),
  "sink.rollInterval": limit("Seconds after its first event at which a file is closed; 0 for never.").default(
    30,
  ),
  "sink.batchSize": integer("The most events in one commit, unless a backlog waits.", { min: 1 }).default(
    100,
  ),
  "sink.pathManager": choice(
    "What a name holds before its number: when the sink started, in milliseconds, or when the file did, as yyyyMMddHHmmss.",
    ["default", "rolltime"],
    {
      aliases: {
        "org.apache.flume.formatter.output.DefaultPathManager$Builder": "default",
        "org.apache.flume.formatter.output.RollTimePathManager$Builder": "rolltime",
      },
    },
  ).default("default"),
  "sink.pathManager.prefix": text("The start of each file's name.").default(""),
  "sink.pathManager.extension": text("The end of each file's name, after a dot.").default(""),
  "sink.hideOpenFiles": flag(
    "Whether a file is named .NAME.tmp while it is being written, so that readers pass over it. The default is true, unless sink.rollInterval is 0.",
  ).optional(),
  ...serializerKeys("sink."),
};

export default defineSink({
  summary: "Writes events to files in a folder on this machine, and starts a new file at intervals.",
  keys,
  batchSizeKey: "sink.batchSize",
  keysInUse: (settings) => serializerKeysInUse("sink.", settings["sink.serializer"]),
  async previewDestination(settings, { hadoopConf: conf }) {
    const { fileFor } = await import("./files/preview.ts");
    const serializer = withoutPrefix("sink.", settings);
    const layout = rollLayoutOf(resolve(settings["sink.directory"]), settings);
    const name = layout.nextName(resolve(settings["sink.directory"]));
    return async (event, report) => {
      const formats = await serializerFormats(serializer, { connectOptions: { conf } }, report);
      return fileFor(event, { ...layout, nextName: () => name }, formats, serializer);
    };
  },
  async open(settings, context): Promise<Sink> {
    const folder = resolve(settings["sink.directory"]);
    const serializer = withoutPrefix("sink.", settings);
    const layout = rollLayoutOf(folder, settings);
    // As in Flume, this sink has no call timeout: a retry would meet the same disk. A stop still interrupts its calls.
    const store = new LocalStore(new StoreCalls(Infinity), { syncs: context.channel.persistsEvents });
    context.report.info(`Writing to ${folder}.`);
    const formats = await serializerFormats(
      serializer,
      { connectOptions: { conf: context.hadoopConf } },
      context.report,
    );
    const rollRules = {
      maxEvents: Infinity,
      maxBytes: Infinity,
      maxAgeMs: settings["sink.rollInterval"] * 1000 || Infinity,
      maxIdleMs: Infinity,
    };
    return new FileSink({
      routing: new Bucketer(layout, formats, context),
      strategy: new AppendStrategy(context, {
        store,
        destinationUri: store.uri,
        rollRules,
        maxOpenFiles: MAX_OPEN_FILES,
        asideFolder: layout.asideFolder,
      }),
      store,
      rollRules,
      batchSize: settings["sink.batchSize"],
      lingers: compresses(serializer),
    });
  },
});

function rollLayoutOf(folder: string, settings: Settings<typeof keys>): FileLayout {
  const { "sink.pathManager.prefix": prefix, "sink.pathManager.extension": extension } = settings;
  const started = String(Date.now());
  const nextLabel = labels(settings["sink.pathManager"] === "rolltime" ? clockText : (): string => started);
  const hidesOpenFiles = settings["sink.hideOpenFiles"] ?? settings["sink.rollInterval"] > 0;
  return {
    asideFolder: join(folder, "_set-aside"),
    fileSystem: "file://",
    route: (batch) => [[folder, batch]],
    nextName(stem): FileName {
      const target = join(stem, `${prefix}${nextLabel()}${extension && `.${extension}`}`);
      return { path: hidesOpenFiles ? join(dirname(target), `.${basename(target)}.tmp`) : target, target };
    },
  };
}

/** Gives `<series>-1`, `<series>-2` and so on, and starts again when the series changes. */
function labels(currentSeries: () => string): () => string {
  let series = "";
  let number = 0;
  return () => {
    const current = currentSeries();
    number = current === series ? number + 1 : 1;
    series = current;
    return `${series}-${number}`;
  };
}

function clockText(): string {
  const { Y, m, d, H, M, S } = timeEscapes(Date.now(), systemZone);
  return `${Y}${m}${d}${H}${M}${S}`;
}
