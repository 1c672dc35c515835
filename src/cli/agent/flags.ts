/** The flags that `howdah agent` and `howdah check` share with `flume-ng agent`. */
import { Command, Option } from "commander";
import type { CheckOptions } from "../../agent/index.ts";
import { propertiesOf, repeated } from "./java-properties.ts";

export interface ConfigFlags {
  name?: string;
  confFile?: string[];
  confUri?: string[];
  confUser?: string;
  confPassword?: string;
  backupDirectory?: string;
  conf?: string;
  embeddedHdfs?: string;
  D?: string[];
}

/** Flume's flags of several letters after one dash. */
const SPELLINGS = new Map([
  ["-user", "--conf-user"],
  ["-pwd", "--conf-password"],
  ["-prov", "--conf-provider"],
  ["-property", "-D"],
]);

export function configCommand(name: string): Command {
  return new Command(`howdah ${name}`)
    .option("-f, --conf-file <file>", "the config; with several, the later win", repeated)
    .addOption(
      new Option("-u, --conf-uri <uri>", "the same, as a file: or http: URL")
        .argParser(repeated)
        .conflicts("confFile"),
    )
    .option("--conf-user <user>", "the user for an http: URL")
    .option("--conf-password <password>", "that user's password (default: $HOWDAH_CONF_PASSWORD)")
    .option("-D <key=value>", "a value for ${sys:key}, or one of Flume's own properties", repeated)
    .option("--embedded-hdfs <dir>", "use the embedded HDFS in this folder as fs.defaultFS")
    .configureOutput({ outputError: (text, write) => write(withoutValue(text)) })
    .exitOverride();
}

/** A misspelt `--conf-password=…` comes back whole in the complaint about it. */
function withoutValue(complaint: string): string {
  return complaint
    .replace(/(unknown option '[^=]*)=.*'/, "$1'")
    .replace(/(too many arguments\..* got \d+):.*/, "$1.");
}

export function parseFlags<Flags extends ConfigFlags>(command: Command, args: string[]): Flags {
  const flags = command
    .parse(
      args.map((arg) => SPELLINGS.get(arg) ?? arg),
      { from: "user" },
    )
    .opts<Flags>();
  if (!flags.confFile && !flags.confUri) command.error("error: give the config with -f or -u.");
  return flags;
}

export function configOptions(flags: ConfigFlags): CheckOptions & { properties: Record<string, string> } {
  const password = flags.confPassword ?? (flags.confUser && process.env.HOWDAH_CONF_PASSWORD);
  return {
    name: flags.name,
    file: flags.confFile ?? flags.confUri ?? [],
    http: { user: flags.confUser, password, backupDirectory: flags.backupDirectory },
    properties: propertiesOf(flags.D),
  };
}

/** For a command that starts no cluster, and needs to know only that there will be one. */
export function plannedHadoopConf({ embeddedHdfs }: ConfigFlags): CheckOptions["hadoopConf"] {
  return embeddedHdfs === undefined ? undefined : { "fs.defaultFS": "hdfs://localhost" };
}
