/** Chooses an `hdfs` sink's commit strategy, and the rolls that suit it. */
import { resolve } from "node:path";
import type { SinkContext } from "../../contracts/sink.ts";
import { withHome } from "../../keys/paths.ts";
import { AppendStrategy, type AppendStrategyOptions } from "../files/append/append-strategy.ts";
import { CursorMirror } from "../files/append/cursor-mirror.ts";
import type { CommitStrategy } from "../files/commit-strategy.ts";
import type { WholeFileFormat } from "../files/formats/whole-file.ts";
import type { RollRules } from "../files/roll-meter.ts";
import type { HdfsSettings } from "./keys.ts";
import type { HdfsLayout } from "./layout.ts";
import type { Publishing } from "./publishing.ts";
import type { SinkStores } from "./stores.ts";

const FLUME_ROLLS = { count: 10, size: 1024, interval: 30 };
const PUBLISH_ROLLS = { count: 0, size: 256 * 2 ** 20, interval: 300 };

function isPublished(settings: HdfsSettings, stores: SinkStores): boolean {
  return settings["hdfs.fileType"] === "Parquet" || !stores.canAppend;
}

export function rollRulesOf(settings: HdfsSettings, stores: SinkStores): RollRules {
  const { count, size, interval } = isPublished(settings, stores) ? PUBLISH_ROLLS : FLUME_ROLLS;
  return {
    maxEvents: (settings["hdfs.rollCount"] ?? count) || Infinity,
    maxBytes: (settings["hdfs.rollSize"] ?? size) || Infinity,
    maxAgeMs: (settings["hdfs.rollInterval"] ?? interval) * 1000 || Infinity,
    maxIdleMs: settings["hdfs.idleTimeout"] * 1000 || Infinity,
  };
}

export async function strategyOf(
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
    loading ??= import("./publishing.ts").then((module) => new module.Publishing(context, options));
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
