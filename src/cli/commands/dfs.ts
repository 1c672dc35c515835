import type { Cluster } from "../../cluster/index.ts";
import { commands, deprecated } from "../dfs/catalog.ts";
import { type Command, parseInvocation } from "../dfs/command.ts";
import { parseGenericOptions } from "../dfs/generic-options.ts";
import { Shell } from "../dfs/shell.ts";
import { UsageError } from "../dfs/usage-error.ts";
import { explainWaiting } from "../dfs/waiting.ts";

/** Java's shell exits with -1. */
const USAGE_EXIT_CODE = 255;

export async function run(args: string[]): Promise<number> {
  let name = "";
  let command: Command | undefined;
  try {
    const { conf, confFiles, embeddedDir, rest } = parseGenericOptions(args);
    name = takeName(rest);
    if (["-help", "--help", "-h", "-usage"].includes(name)) return await showHelp(rest, name === "-usage");
    command = await commands.get(name)?.();
    if (!command) throw new UsageError(whyUnknown(name));
    if (rest[0] === "--help") return await showHelp([name], false);
    const { run } = command;
    const invocation = parseInvocation(command, rest);

    await using cluster = embeddedDir === undefined ? undefined : await openEmbedded(embeddedDir);
    explainWaiting();
    const shell = new Shell(name.slice(1), { conf, confFiles, confDir: cluster?.confDir });
    return await shell.run(() => run(shell, invocation));
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    const { help, usageLine } = await import("../dfs/help.ts");
    console.error(`${name || "dfs"}: ${error.message}`);
    console.error(command ? usageLine(name, command) : await help([], { brief: true }));
    return USAGE_EXIT_CODE;
  }
}

function takeName(words: string[]): string {
  const name = words.shift() ?? "";
  const [current, flag] = deprecated.get(name) ?? [];
  if (!current || !flag) return name;
  console.error(`${name.slice(1)}: DEPRECATED: Please use '${current} ${flag}' instead.`);
  words.unshift(flag);
  return current;
}

function whyUnknown(name: string): string {
  if (name === "") return "Name a command, such as -ls";
  return commands.has(`-${name}`) ? `Unknown command\nDid you mean -${name}?` : "Unknown command";
}

async function showHelp(names: string[], brief: boolean): Promise<number> {
  const { help } = await import("../dfs/help.ts");
  console.log(await help(names, { brief }));
  return 0;
}

async function openEmbedded(dir: string): Promise<Cluster> {
  const { openCluster } = await import("../../cluster/index.ts");
  return openCluster({ dir });
}
