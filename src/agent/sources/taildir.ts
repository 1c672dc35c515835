import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { defineSource, type Source } from "../contracts/source.ts";
import type { FramingRules } from "../framing/framer.ts";
import { checkMultiline, multilineKeys, multilineOf } from "../framing/multiline.ts";
import { warnIfRelative } from "../keys/advice.ts";
import { charset } from "../keys/charset.ts";
import { choice, flag, freeText, integer, Key, names, noEffect, type Settings, text } from "../keys/keys.ts";
import { type FileGroup, globAdvice, parseGroupPath } from "./tail/file-group.ts";
import { openTail } from "./tail/open-source.ts";

const files = new Key({
  help: "A group's files: a folder, which may have `*` and `**` in it, and a regular expression that must match the whole file name.",
  expects: "a path",
  escapes: "pattern",
  parse: parseGroupPath,
});

const keys = {
  filegroups: names("The names of the groups of files."),
  "filegroups.*": files,
  "headers.*": freeText("`headers.GROUP.NAME` gives each event of that group a header."),
  positionFile: text(
    "Where it notes how far each file is read; `~/.flume/taildir_position.json` if unset. Each source needs its own.",
  ).optional(),
  writePosInterval: integer("Milliseconds between writes of that file.", { min: 1 }).default(3000),
  skipToEnd: flag("Whether to skip what files hold at the start, unless they are on record.").default(false),
  reread: text(
    "Any label, such as a date. When it is set to a new one, the source reads its files from their start, once.",
  ).optional(),
  format: choice("What a line is: an event as it stands, or a record of a container runtime's log.", [
    "lines",
    "container",
  ]).default("lines"),
  inputCharset: charset("The charset of files that have no byte order mark. Events are in UTF-8.").default(
    "UTF-8",
  ),
  ...multilineKeys,
  batchSize: integer("The most events in one batch, unless a backlog waits.", { min: 1 }).default(100),
  maxBatchCount: integer("The most batches from one file before others get a turn; 0 for no limit.", {
    min: -1,
    orDefault: true,
  }).default(0),
  idleTimeout: integer(
    "Milliseconds without growth after which a file is closed, and a last line with no line end is sent.",
  ).default(120_000),
  fileHeader: flag("Whether to add a header with the file's absolute path.").default(false),
  fileHeaderKey: text("That header's name.").default("file"),
  byteOffsetHeader: flag("Whether to add the header `byteoffset`, with the line's offset.").default(false),
  backoffSleepIncrement: integer(
    "Milliseconds between polls for changes that sent no notification. The pause grows by this while there are none.",
    { min: 1 },
  ).default(1000),
  maxBackoffSleep: integer("The longest such pause, in milliseconds.", { min: 1 }).default(5000),
  cachePatternMatching: noEffect("a listing never relies on the folder's time"),
};

export default defineSource({
  summary: "Follows files as they grow and rotate, with an event for each line.",
  keys,
  batchSizeKey: "batchSize",
  canReadAgain: true,
  keysInUse: ({ filegroups = [] }) => ({
    "filegroups.*": false,
    ...Object.fromEntries(filegroups.map((name) => [`filegroups.${name}`, true])),
  }),
  check(settings, section): void {
    const { positionFile } = settings;
    if (positionFile) warnIfRelative(section, "positionFile", [positionFile], "sends every file again");
    const { filegroups, "filegroups.*": paths, "headers.*": headers } = settings;
    const hasFiles = filegroups.some((name) => paths.has(name));
    for (const name of filegroups.filter((group) => !paths.has(group))) {
      section[hasFiles ? "warn" : "error"](`filegroups.${name}`, `is missing. ${files.spec.help}`);
    }
    for (const [name, path] of paths) {
      const advice = globAdvice(path.text);
      if (!filegroups.includes(name)) section.warn(`filegroups.${name}`, "is ignored. Add it to filegroups.");
      else if (advice) section.warn(`filegroups.${name}`, `may not match the files that you mean. ${advice}`);
    }
    checkMultiline(settings, section);
    for (const key of headers.keys()) {
      if (filegroups.some((name) => key.startsWith(`${name}.`))) continue;
      section.warn(`headers.${key}`, "is ignored. Write it as headers.GROUP.NAME, for one of filegroups.");
    }
  },
  claims: (settings) => [{ key: "positionFile", what: positionFileOf(settings) }],
  async previewSource(settings, report) {
    const { previewTail } = await import("./tail/preview.ts");
    return previewTail(
      {
        ...settings,
        groups: groupsOf(settings),
        framing: framingOf(settings),
        positionFile: positionFileOf(settings),
      },
      report,
    );
  },
  open(settings, context): Promise<Source> {
    const { maxBatchCount } = settings;
    // Larger batches would lengthen a file's turn, where `maxBatchCount` limits that.
    const catchUpSize = maxBatchCount > 0 ? undefined : (): number => context.output.catchUpSize;
    return openTail(
      {
        ...settings,
        positionFile: positionFileOf(settings),
        groups: groupsOf(settings),
        maxBatchCount: maxBatchCount > 0 ? maxBatchCount : Infinity,
        framing: { ...framingOf(settings), catchUpSize },
      },
      context,
    );
  },
});

function framingOf(settings: Settings<typeof keys>): FramingRules {
  const { batchSize, format, inputCharset: input, byteOffsetHeader } = settings;
  const offsetHeader = byteOffsetHeader ? "byteoffset" : undefined;
  return { batchSize, lineEnd: "crlf", input, format, multiline: multilineOf(settings), offsetHeader };
}

function positionFileOf({ positionFile }: Settings<typeof keys>): string {
  return resolve(positionFile ?? join(homedir(), ".flume/taildir_position.json"));
}

function groupsOf(settings: Settings<typeof keys>): FileGroup[] {
  return settings.filegroups.flatMap((group) => {
    const path = settings["filegroups.*"].get(group);
    const headers = [...settings["headers.*"]]
      .filter(([key]) => key.startsWith(`${group}.`))
      .map(([key, value]) => [key.slice(group.length + 1), value] as const);
    return path ? { ...path, headers: new Map(headers) } : [];
  });
}
