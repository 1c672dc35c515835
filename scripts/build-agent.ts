import { readFile } from "node:fs/promises";
import type { Plugin } from "esbuild";
import type { CommandInParts } from "./build-parts.ts";

const AGENT_ENTRY = "src/cli/commands/agent.ts";

const PARTS: Record<string, RegExp> = {
  agent:
    /^src\/(cli\/agent\/|flume\/events\/encoding\.ts|agent\/(selectors\/|(sources\/avro|channels\/(memory|file)|sinks\/(avro|logger|null)|interceptors\/(timestamp|host|static)|monitoring\/socket\/listener)\.ts))/,
  "agent-sources":
    /^src\/agent\/(sources\/(spooldir|taildir|exec|netcat|seq)|interceptors\/(regex-\w+|search-replace))\.ts/,
  "agent-sinks": /^src\/agent\/sinks\/(hdfs|file-roll)\.ts/,
  "agent-kafka": /^src\/agent\/\w+\/kafka(\.|\/(?!preview))/,
};

/** The package's index also exports the other commands' code, which would run at each start of an agent. */
const narrowIndex: Plugin = {
  name: "only the exports that the agent command uses",
  setup: ({ onLoad }) =>
    onLoad({ filter: /src.agent.index\.ts$/ }, async ({ path }) => {
      const commands = await Promise.all(
        [AGENT_ENTRY, "src/cli/commands/check.ts"].map((each) => readFile(each, "utf8")),
      );
      const used = new Set(
        commands
          .join()
          .match(/(?<=import \{)[^}]+/g)
          ?.join()
          .match(/\w+/g),
      );
      used.delete("type");
      const exports = (await readFile(path, "utf8")).match(/^export \{[^;]+;/gm) ?? [];
      const kept = exports.filter((line) =>
        line
          .split("}")[0]
          .match(/\w+/g)
          ?.some((name) => used.has(name)),
      );
      return { contents: kept.join("\n"), loader: "ts" };
    }),
};

export const AGENT: CommandInParts = { entry: AGENT_ENTRY, parts: PARTS, plugins: [narrowIndex] };
