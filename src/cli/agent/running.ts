/** The flags with which `howdah status` and `howdah tap` choose among the running agents. */
import { Command, InvalidArgumentError } from "commander";

export interface RunningFlags {
  name?: string;
  pid?: number;
  socketDir?: string;
  json?: boolean;
}

export function runningAgentCommand(name: string): Command {
  return new Command(`howdah ${name}`)
    .option("-n, --name <name>", "the agent's name, if several are running")
    .option("--pid <pid>", "its process id, if several have that name", positiveNumber)
    .option("--socket-dir <dir>", "the agent's --socket-dir (default: ~/.flume/run)")
    .exitOverride();
}

export function positiveNumber(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number above 0.");
}
