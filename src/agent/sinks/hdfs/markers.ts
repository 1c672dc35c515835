/** The keys of an `hdfs` sink's markers. The code that writes them is loaded only for a sink that has them. */
import { resolve } from "node:path";
import type { CheckedSection } from "../../contracts/component.ts";
import type { SinkContext } from "../../contracts/sink.ts";
import { integer, Key, refuse, type Settings } from "../../keys/keys.ts";
import { withHome } from "../../keys/paths.ts";
import { CursorMirror } from "../files/append/cursor-mirror.ts";
import type { CommitStrategy } from "../files/commit-strategy.ts";
import type { PathRouterOptions } from "../files/routing/path-router.ts";
import { PathTemplate } from "../files/routing/path-template.ts";
import { type CalendarUnit, timeRangeAt, unitOf } from "../files/routing/time-range.ts";
import type { SinkStores } from "./stores.ts";

function parseMarkerName(value: string): string {
  if (/^[_.][\w.-]{0,99}\w$/.test(value) && !value.endsWith(".tmp")) return value;
  return refuse(
    "but must be a plain name that starts with _ or a dot, such as _SUCCESS, so that readers pass over it",
  );
}

export const markerKeys: {
  "hdfs.successFile": Key<string | undefined>;
  "hdfs.successDelay": Key<number>;
  "hdfs.successIdleTimeout": Key<number>;
} = {
  "hdfs.successFile": new Key({
    help: "The name of an empty file, such as _SUCCESS, that a folder gets once its time is complete.",
    expects: "a file name",
    parse: parseMarkerName,
  }).optional(),
  "hdfs.successDelay": integer(
    "Seconds by which event time must have passed a folder's end before its marker.",
  ).default(60),
  "hdfs.successIdleTimeout": integer(
    "Seconds of silence after which a sender no longer holds markers back.",
    {
      min: 1,
      max: 30 * 86_400,
    },
  ).default(300),
};

/** `template` is the path and the file prefix, joined by a slash. */
function folderTemplateOf(template: string): string {
  return template.replace(/\/[^/]*$/, "");
}

/** The time that one folder holds. The file prefix may name a smaller unit. */
function folderUnitOf(template: string): CalendarUnit | undefined {
  return unitOf(new PathTemplate(folderTemplateOf(template)).letters);
}

export function checkMarkers(template: string, section: CheckedSection): void {
  if (folderUnitOf(template)) return;
  section.error(
    "hdfs.successFile",
    "is set, but hdfs.path names no time that could be complete. Add one, such as /%Y-%m-%d/%H.",
  );
}

/** Gives the strategy that `openFiles` opens, with markers around it if the settings ask for them. */
export async function withMarkers(
  settings: Settings<typeof markerKeys> & { readonly "hdfs.recoveryDir": string },
  context: SinkContext,
  { store, routing }: { store: SinkStores["store"]; routing: PathRouterOptions },
  openFiles: () => Promise<CommitStrategy>,
): Promise<CommitStrategy> {
  const [fileName, unit] = [settings["hdfs.successFile"], folderUnitOf(routing.template)];
  if (!fileName || !unit) return openFiles();
  const { MarkingStrategy } = await import("../files/markers/marking-strategy.ts");
  const template = folderTemplateOf(routing.template);
  const recoveryDir = resolve(withHome(settings["hdfs.recoveryDir"]));
  const mirrorName = `markers ${context.channelName} ${store.uri}${template}/${fileName}`;
  const options = {
    store,
    fileName,
    template,
    delayMs: settings["hdfs.successDelay"] * 1000,
    idleMs: settings["hdfs.successIdleTimeout"] * 1000,
    usesLocalTime: routing.useLocalTime,
    folderEnd: (time: number): number => timeRangeAt(time, unit, routing.zone, routing.rounding).end,
    mirror: context.channel.persistsCursors
      ? undefined
      : new CursorMirror(recoveryDir, mirrorName, context.report),
  };
  return MarkingStrategy.open(context, options, openFiles);
}
