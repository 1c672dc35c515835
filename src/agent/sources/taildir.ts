import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { defineSource, type Source } from "../component.ts";
import { warnIfRelative } from "../config/advice.ts";
import {
  flag,
  freeText,
  integer,
  Key,
  names,
  noEffect,
  type Settings,
  text,
  wholePattern,
} from "../config/keys.ts";
import { whereStateIs } from "../reporter.ts";
import { PositionStore } from "./files/position-store.ts";
import type { FileGroup } from "./tail/file-set.ts";
import { flumePositionFile } from "./tail/position-file.ts";
import { Tailer } from "./tail/tailer.ts";

const files = new Key({
  help: "A group's files: a folder, and a regular expression that the whole of a name in it must match.",
  expects: "a path",
  escapes: "pattern",
  parse: (path) => ({ folder: resolve(dirname(path)), pattern: wholePattern("").spec.parse(basename(path)) }),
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
  batchSize: integer("The most lines in one batch.", { min: 1 }).default(100),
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
    "Milliseconds between looks for changes that the system did not announce. The pause grows by this while there are none.",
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
    for (const name of paths.keys()) {
      if (!filegroups.includes(name)) section.warn(`filegroups.${name}`, "is ignored. Add it to filegroups.");
    }
    for (const key of headers.keys()) {
      if (filegroups.some((name) => key.startsWith(`${name}.`))) continue;
      section.warn(`headers.${key}`, "is ignored. Write it as headers.GROUP.NAME, for one of filegroups.");
    }
  },
  claims: (settings) => [
    { key: "positionFile", what: positionFileOf(settings), harm: "a restart can repeat lines" },
  ],
  async open(settings, context): Promise<Source> {
    const positionFile = positionFileOf(settings);
    context.report.info(whereStateIs("its positions", positionFile, !existsSync(positionFile)));
    await mkdir(dirname(positionFile), { recursive: true });
    const format = flumePositionFile(positionFile);
    const store = new PositionStore(format, await format.load(), settings.writePosInterval, context.report);
    const groups = groupsOf(settings, positionFile);
    const maxBatchCount = settings.maxBatchCount > 0 ? settings.maxBatchCount : undefined;
    async function start(skipToEnd: boolean): Promise<Tailer> {
      const tailer = new Tailer({ ...settings, groups, maxBatchCount }, context, store);
      await tailer.start(skipToEnd);
      return tailer;
    }
    let unused: Tailer | undefined = await start(settings.skipToEnd);
    context.report.info(`Following files in ${[...new Set(groups.map(({ folder }) => folder))].join(", ")}.`);
    return {
      async run(signal): Promise<void> {
        const tailer = unused ?? (await start(false));
        unused = undefined;
        await tailer.run(signal);
      },
      async close(): Promise<void> {
        await unused?.close();
        await store.close();
      },
    };
  },
});

function positionFileOf({ positionFile }: Settings<typeof keys>): string {
  return resolve(positionFile ?? join(homedir(), ".flume/taildir_position.json"));
}

function groupsOf(settings: Settings<typeof keys>, positionFile: string): FileGroup[] {
  const own = ["", ".tmp", ".howdah", ".howdah.tmp"].map((suffix) => positionFile + suffix);
  return settings.filegroups.flatMap((group) => {
    const paths = settings["filegroups.*"].get(group);
    if (!paths) return [];
    const { folder, pattern } = paths;
    const headers = [...settings["headers.*"]]
      .filter(([key]) => key.startsWith(`${group}.`))
      .map(([key, value]) => [key.slice(group.length + 1), value] as const);
    const matches = (name: string): boolean => pattern.test(name) && !own.includes(join(folder, name));
    return { folder, matches, headers: new Map(headers) };
  });
}
