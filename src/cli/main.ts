#!/usr/bin/env node
import { reportFailure } from "./failure.ts";
import { hideSecretArguments } from "./process-title.ts";

interface TopLevelCommand {
  summary: string;
  /** Loaded on demand, so that each command starts as fast as it can. `run` gives the exit code. */
  load(): Promise<{ run(args: string[]): Promise<number> }>;
}

const commands = new Map<string, TopLevelCommand>([
  ["agent", { summary: "Run an agent from a Flume config", load: () => import("./commands/agent.ts") }],
  ["check", { summary: "Find the problems of a Flume config", load: () => import("./commands/check.ts") }],
  [
    "try",
    { summary: "Show what a config would do with sample lines", load: () => import("./commands/try.ts") },
  ],
  [
    "init",
    {
      summary: "Write the configs and units of a production setup",
      load: () => import("./commands/init.ts"),
    },
  ],
  [
    "status",
    { summary: "Show the health of the running agents", load: () => import("./commands/status.ts") },
  ],
  ["tap", { summary: "Show a sample of a running agent's events", load: () => import("./commands/tap.ts") }],
  [
    "aside",
    { summary: "List, show or replay events that were set aside", load: () => import("./commands/aside.ts") },
  ],
  ["channel", { summary: "Inspect or repair a file channel", load: () => import("./commands/channel.ts") }],
  ["dfs", { summary: "Work with files in HDFS, as hdfs dfs does", load: () => import("./commands/dfs.ts") }],
  ["ec", { summary: "List, get and set erasure coding policies", load: () => import("./commands/ec.ts") }],
  [
    "haadmin",
    { summary: "See and change which NameNode is active", load: () => import("./commands/haadmin.ts") },
  ],
  ["cluster", { summary: "Run an HDFS on this machine", load: () => import("./commands/cluster.ts") }],
  [
    "avro-types",
    {
      summary: "Write TypeScript for an Avro protocol or schema",
      load: () => import("./commands/avro-types.ts"),
    },
  ],
  [
    "avro-client",
    { summary: "Send lines to an Avro source", load: () => import("./commands/avro-client.ts") },
  ],
]);

function usage(): string {
  const rows = [...commands].map(([name, { summary }]) => `  ${name.padEnd(13)}${summary}`);
  return ["Usage: howdah COMMAND [OPTIONS]", "", ...rows, "", "Each command takes --help."].join("\n");
}

async function main([name = "", ...args]: string[]): Promise<number> {
  const command = commands.get(name);
  if (command) return (await command.load()).run(args);
  if (["help", "--help", "-h"].includes(name)) {
    console.log(usage());
    return 0;
  }
  if (["version", "--version"].includes(name)) {
    const { createRequire } = await import("node:module");
    console.log(`howdah ${createRequire(import.meta.url)("howdah/package.json").version}`);
    return 0;
  }
  console.error(
    name === "" ? usage() : `howdah: there is no command ${JSON.stringify(name)}. Try howdah --help.`,
  );
  return 2;
}

/** Node's own exit code for a program whose work never ends, although nothing is left to wait for. */
function markUnfinished(): void {
  process.exitCode = 13;
}

hideSecretArguments(process.argv.slice(2));
process.once("beforeExit", markUnfinished);
main(process.argv.slice(2))
  .catch(reportFailure)
  .then((code) => {
    process.off("beforeExit", markUnfinished).exitCode = code;
  });
