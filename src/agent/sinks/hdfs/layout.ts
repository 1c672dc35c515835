/** An `hdfs` sink's folders and file names, from its settings. */
import { posix } from "node:path";
import { codeOf } from "../../../base/errors.ts";
import { systemZone } from "../../../formats/java/dates/zone.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import type { SinkContext } from "../../contracts/sink.ts";
import type { FileLayout } from "../files/routing/bucketer.ts";
import { FileNames } from "../files/routing/file-names.ts";
import { PathRouter, type PathRouterOptions } from "../files/routing/path-router.ts";
import { fillHostNames } from "../files/routing/path-template.ts";
import { extensionOf } from "./formats.ts";
import type { HdfsSettings } from "./keys.ts";

export type HdfsLayout = FileLayout & { readonly stagingFolder: string };

/** What a file system answers to a path that no retry will make. */
const BAD_PATH_CODES = ["ENOTDIR", "ENAMETOOLONG", "EINVAL", "EILSEQ"];

/** A relative path starts at `home`. */
export async function routingOf(home: string, settings: HdfsSettings): Promise<PathRouterOptions> {
  const template = await fillHostNames(`${settings["hdfs.path"].folder}/${settings["hdfs.filePrefix"]}`);
  return {
    template: posix.join(template.startsWith("/") ? "/" : home.replaceAll("%", "%%"), template),
    useLocalTime: settings["hdfs.useLocalTimeStamp"],
    zone: settings["hdfs.timeZone"]?.zone ?? systemZone,
    rounding: settings["hdfs.round"]
      ? { value: settings["hdfs.roundValue"], unit: settings["hdfs.roundUnit"] }
      : undefined,
  };
}

export function layoutOf(
  routing: PathRouterOptions,
  settings: HdfsSettings,
  context: Pick<SinkContext, "report">,
): HdfsLayout {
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

/** A config that does without the suffix asks for files that have their final name from the start. */
function inUsePrefixOf(settings: HdfsSettings): string | undefined {
  if (settings["hdfs.emptyInUsePrefix"]) return "";
  return settings["hdfs.inUsePrefix"] ?? (settings["hdfs.emptyInUseSuffix"] ? "" : undefined);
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
