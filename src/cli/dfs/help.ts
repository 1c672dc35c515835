import { commands, deprecated } from "./catalog.ts";
import { type Command, usageOf } from "./command.ts";
import { UsageError } from "./usage-error.ts";

const GENERIC_OPTIONS = `Generic options:
  -fs URI              The NameNode, in place of fs.defaultFS from HADOOP_CONF_DIR
  -D KEY=VALUE         A Hadoop setting
  -conf FILE           A further site file
  --embedded-hdfs DIR  Use the embedded cluster that runs on DIR, or start one there for the command

-help [COMMAND ...] explains commands and their flags, and -usage [COMMAND ...] shows their forms.`;

/** About the commands with these names, or about all. */
export async function help(names: string[], { brief }: { brief: boolean }): Promise<string> {
  if (names.length > 0) {
    const parts = await Promise.all(names.map((name) => load(name.replace(/^-?/, "-"))));
    const describe = brief ? usageLine : explain;
    return parts.map((part) => describe(...part)).join(brief ? "\n" : "\n\n");
  }
  const parts = await Promise.all([...commands.keys()].map(load));
  const body = parts.map((part) => (brief ? `  ${usageOf(...part)}` : explain(...part)));
  const heading = "Usage: howdah dfs [generic options] COMMAND";
  return [heading, body.join(brief ? "\n" : "\n\n"), GENERIC_OPTIONS].join("\n\n");
}

export function usageLine(name: string, command: Command): string {
  return `Usage: howdah dfs [generic options] ${usageOf(name, command)}`;
}

function explain(name: string, command: Command): string {
  const flags = Object.entries(command.flags ?? {});
  const width = Math.max(...flags.map(([form]) => form.length));
  const rows = flags.map(([form, meaning]) => `    -${form.padEnd(width)}  ${meaning}`);
  return [usageOf(name, command), `  ${command.summary}`, ...rows].join("\n");
}

async function load(asked: string): Promise<[string, Command]> {
  const name = deprecated.get(asked)?.[0] ?? asked;
  const command = await commands.get(name)?.();
  if (!command) throw new UsageError(`\`${name.slice(1)}': Unknown command`);
  return [name, command];
}
