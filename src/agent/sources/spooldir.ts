import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { type Reporter, whereStateIs } from "../contracts/reporter.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import { MAX_LINE_BYTES } from "../framing/lines.ts";
import { checkMultiline, cutWarning, multilineKeys, multilineOf } from "../framing/multiline.ts";
import { charset } from "../keys/charset.ts";
import { choice, flag, integer, noEffect, pattern, type Settings, text } from "../keys/keys.ts";
import type { Position } from "./files/position.ts";
import { PositionStore, positionsIn } from "./files/position-store.ts";
import { takeOverCursors, takeOverTrackers, trackerNameOf } from "./files/takeover.ts";
import type { Deserializer } from "./spool/deserializer.ts";
import { loadWithFlumes } from "./spool/flume-tracker.ts";
import { SpoolFolder } from "./spool/folder.ts";
import { LineDeserializer } from "./spool/line-deserializer.ts";
import { Spooler } from "./spool/spooler.ts";

const SAVE_INTERVAL_MS = 3000;
/** Whatever `maxLineLength` says. A change of charset can make a line four times as long, and it must be an event. */
const MAX_RAISED_LINE_BYTES = 15 * 1024 * 1024;

const keys = {
  spoolDir: text("The folder to read files from."),
  fileSuffix: text("Added to the name of a file that has been read.").default(".COMPLETED"),
  deletePolicy: choice("When to delete a file that has been read.", ["never", "immediate"]).default("never"),
  trackingPolicy: choice(
    "How a file that is kept is marked as read: by its name, or by a file in `trackerDir`.",
    ["rename", "tracker_dir"],
  ).default("rename"),
  trackerDir: text("Where it notes how far files are read, relative to `spoolDir`.").default(".flumespool"),
  includePattern: pattern("The file names to read. It must match the whole name.").default("^.*$"),
  ignorePattern: pattern("The file and folder names to ignore. It must match the whole name.").default("^$"),
  consumeOrder: choice("Which file is read first.", ["oldest", "youngest", "random"]).default("oldest"),
  recursiveDirectorySearch: flag("Whether to read the folders inside too.").default(false),
  pollDelay: integer("Milliseconds between polls of an idle folder.", { min: 1 }).default(500),
  maxBackoff: noEffect("reading goes on as soon as the channel has room"),
  batchSize: integer("The most lines in one batch, unless a backlog waits.", { min: 1 }).default(100),
  fileHeader: flag("Whether to add a header with the file's absolute path.").default(false),
  fileHeaderKey: text("That header's name.").default("file"),
  basenameHeader: flag("Whether to add a header with the file's name.").default(false),
  basenameHeaderKey: text("That header's name.").default("basename"),
  inputCharset: charset("The charset of files that have no byte order mark.").default("UTF-8"),
  decodeErrorPolicy: choice("What to do with bytes that are not in that charset. FAIL sets the line aside.", [
    "FAIL",
    "REPLACE",
    "IGNORE",
  ]).default("FAIL"),
  deserializer: choice("What an event is: a line, or a record of an Avro container.", ["LINE", "AVRO"], {
    aliases: {
      "org.apache.flume.serialization.LineDeserializer$Builder": "LINE",
      "org.apache.flume.serialization.AvroEventDeserializer$Builder": "AVRO",
    },
    notBuilt: true,
  }).default("LINE"),
  "deserializer.maxLineLength": integer(
    "The most characters in an event. A longer line is split. If unset, the limit is 8 MiB.",
    {
      min: 1,
    },
  ).optional(),
  "deserializer.outputCharset": charset("The events' charset.").default("UTF-8"),
  "deserializer.schemaType": choice("Whether an Avro record's header holds its schema's hash or its text.", [
    "HASH",
    "LITERAL",
  ]).default("HASH"),
  bufferMaxLineLength: integer("An older name of `deserializer.maxLineLength`, which it overrides.", {
    min: 1,
  }).optional(),
  ...multilineKeys,
};

export default defineSource({
  summary: "Reads finished files that are moved into a folder, with an event for each line or Avro record.",
  keys,
  batchSizeKey: "batchSize",
  canReadAgain: true,
  keysInUse: ({ deserializer, bufferMaxLineLength }) => ({
    bufferMaxLineLength: deserializer === "LINE",
    "deserializer.maxLineLength": deserializer === "LINE" && bufferMaxLineLength === undefined,
    "deserializer.outputCharset": deserializer === "LINE",
    "deserializer.schemaType": deserializer === "AVRO",
  }),
  check(settings, section): void {
    checkMultiline(settings, section);
    if (settings.deserializer === "AVRO" && multilineOf(settings)) {
      section.warn("deserializer", "is AVRO, so the multiline keys have no effect. Remove them.");
    }
  },
  async previewSource(settings, report) {
    const { previewSpool } = await import("./spool/preview.ts");
    const deserializer = await deserializerOf({ ...settings, batchSize: 1 }, report);
    return previewSpool(
      { ...settings, ...foldersOf(settings) },
      deserializer,
      (path) => headersOf(path, settings),
      report,
    );
  },
  async open(settings, context): Promise<Source> {
    const { name, report } = context;
    const { spoolDir, trackerDir } = foldersOf(settings);
    const folder = new SpoolFolder({ ...settings, spoolDir, trackerDir });
    await folder.checkAccess();
    const isOurs = ({ path, stamp }: Position): boolean => stamp !== undefined && folder.includes(path);
    await takeOverCursors(context, isOurs);
    await takeOverTrackers(trackerDir, context, isOurs);
    const positionFile = join(trackerDir, trackerNameOf(name));
    report.info(whereStateIs("its positions", positionFile, !existsSync(positionFile)));
    const format = positionsIn(positionFile);
    const isAvro = settings.deserializer === "AVRO";
    const positions = await loadWithFlumes(format, { spoolDir, trackerDir, isAvro });
    const options = {
      folder,
      deserializer: await deserializerOf(settings, report, () => context.output.catchUpSize),
      store: new PositionStore(format, positions, SAVE_INTERVAL_MS, report),
      pollDelay: settings.pollDelay,
      headersOf: (path: string) => headersOf(path, settings),
    };
    let spooler: Spooler | undefined;
    report.info(`Reading files from ${spoolDir}.`);
    return {
      async run(signal): Promise<void> {
        await spooler?.close();
        spooler = new Spooler(options, context);
        await spooler.run(signal);
      },
      caughtUpAt: () => spooler?.caughtUpAt ?? -Infinity,
      async close(): Promise<void> {
        await spooler?.close();
        await options.store.close();
      },
    };
  },
});

function foldersOf(settings: Settings<typeof keys>): { spoolDir: string; trackerDir: string } {
  const spoolDir = resolve(settings.spoolDir);
  return { spoolDir, trackerDir: resolve(spoolDir, settings.trackerDir) };
}

async function deserializerOf(
  settings: Settings<typeof keys>,
  report: Reporter,
  catchUpSize?: () => number,
): Promise<Deserializer> {
  const { batchSize } = settings;
  if (settings.deserializer === "AVRO") {
    const { AvroDeserializer } = await import("./spool/avro-deserializer.ts");
    return new AvroDeserializer(batchSize, settings["deserializer.schemaType"]);
  }
  const maxChars = settings.bufferMaxLineLength ?? settings["deserializer.maxLineLength"];
  const rules = {
    batchSize,
    catchUpSize,
    maxChars,
    maxBytes:
      maxChars === undefined
        ? MAX_LINE_BYTES
        : Math.min(Math.max(4 * maxChars, MAX_LINE_BYTES), MAX_RAISED_LINE_BYTES),
    input: settings.inputCharset,
    output: settings["deserializer.outputCharset"],
    onDecodeError: settings.decodeErrorPolicy,
    multiline: multilineOf(settings),
  };
  const limit = maxChars === undefined ? "8 MiB" : `deserializer.maxLineLength (${maxChars})`;
  return new LineDeserializer(rules, (path) => report.warn(cutWarning(path, rules.multiline, limit)));
}

function headersOf(path: string, settings: Settings<typeof keys>): Map<string, string> {
  const headers = new Map<string, string>();
  if (settings.fileHeader) headers.set(settings.fileHeaderKey, path);
  if (settings.basenameHeader) headers.set(settings.basenameHeaderKey, basename(path));
  return headers;
}
