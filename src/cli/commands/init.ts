import { existsSync, mkdirSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { ConfigError, checkConfig } from "../../agent/index.ts";
import { collectorConfig, edgeConfig } from "../init/configs.ts";
import { AGENTS, DEFAULT_STATE_DIR, type Setup } from "../init/setup.ts";
import { systemdUnit } from "../init/unit.ts";

type InitFlags = Pick<Setup, "logs" | "collector" | "hdfs" | "stateDir" | "user"> & { hadoopConf?: string };

function refuse(advice: string): never {
  throw new InvalidArgumentError(advice);
}

function plain(value: string): string {
  return /^$|\p{Cc}/u.test(value) ? refuse("It must not be empty or have a control character.") : value;
}

const absolute = (path: string): string => plain(resolve(plain(path)));

/** A folder stands for the logs in it. */
function logPaths(value: string, earlier: readonly string[] = []): string[] {
  const path = absolute(value);
  const isFolder = value.endsWith("/") || (existsSync(path) && statSync(path).isDirectory());
  return [...earlier, isFolder ? join(path, "*.log") : path];
}

function collectorAddress(value: string): Setup["collector"] {
  const [, name, ipv6, port = "4141"] = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d+))?$/i.exec(value) ?? [];
  const host = name ?? ipv6;
  return host && Number(port) >= 1 && Number(port) <= 65_535
    ? { host, port: Number(port) }
    : refuse("Write HOST or HOST:PORT.");
}

function folderUrl(value: string): string {
  return /^\w+:\/\//.test(value) ? plain(value) : refuse("Write it as hdfs://NAMENODE:8020/FOLDER.");
}

function stateFolder(value: string): string {
  const path = absolute(value);
  return path.includes(",") ? refuse("A file channel's folder cannot have a comma in its path.") : path;
}

function userName(value: string): string {
  return /^[a-z_][\w.-]{0,30}$/i.test(value) ? value : refuse("That is not a user's name.");
}

export async function run(args: string[]): Promise<number> {
  const command = new Command("howdah init")
    .description("Writes configs and systemd units for an edge agent and a collector. It overwrites nothing.")
    .argument("[dir]", "the folder to write to, where the units will look for the configs", absolute)
    .option(
      "--logs <path>",
      "a folder of *.log files, or a quoted glob; may be repeated (default: /var/log/app)",
      logPaths,
    )
    .option(
      "--collector <host[:port]>",
      "where edge agents reach the collector (default: 127.0.0.1:4141)",
      collectorAddress,
    )
    .option("--hdfs <url>", "the folder for the hourly buckets", folderUrl, "hdfs://127.0.0.1:8020/logs")
    .option(
      "--hadoop-conf <dir>",
      "Hadoop's site files, for HA or Kerberos (default: $HADOOP_CONF_DIR)",
      absolute,
    )
    .option("--state-dir <dir>", "the folder for channels and positions", stateFolder, DEFAULT_STATE_DIR)
    .option("--user <name>", "the user that the agents run as", userName, "howdah")
    .exitOverride()
    .parse(args, { from: "user" });
  const { HADOOP_CONF_DIR } = process.env;
  const { hadoopConf = HADOOP_CONF_DIR && resolve(HADOOP_CONF_DIR), ...flags } = command.opts<InitFlags>();
  const setup: Setup = {
    ...flags,
    logs: flags.logs ?? ["/var/log/app/*.log"],
    collector: flags.collector ?? { host: "127.0.0.1", port: 4141 },
    confDir: command.processedArgs[0] ?? process.cwd(),
    hadoopConfDir: hadoopConf,
    howdah: [process.execPath, realpathSync(process.argv[1] as string)],
  };
  if (/\p{Cc}/u.test([setup.confDir, hadoopConf, ...setup.howdah].join("")))
    command.error("error: a unit cannot name a path that has a control character.");
  const paths = await writeSetup(setup);
  const [edge, collector] = paths.map(forShell);
  console.log(`Wrote:\n${paths.map((path) => `  ${path}`).join("\n")}\n`);
  console.log(`See where your logs would go:\n  howdah try -n edge -f ${edge} -f ${collector}`);
  console.log("Then install the units, as docs/production.md shows.");
  return 0;
}

/** Writes all the files or none, and gives their paths. */
async function writeSetup(setup: Setup): Promise<string[]> {
  const files = new Map([
    ["edge.conf", edgeConfig(setup)],
    ["collector.conf", collectorConfig(setup)],
    ...AGENTS.map((agent) => [`howdah-${agent}.service`, systemdUnit(agent, setup)] as const),
  ]);
  const written: string[] = [];
  mkdirSync(setup.confDir, { recursive: true });
  try {
    for (const [name, text] of files) {
      const path = join(setup.confDir, name);
      writeNew(path, text);
      written.push(path);
    }
    const { problems } = await checkConfig({ file: written.slice(0, 2) });
    if (problems.some(({ severity }) => severity === "error")) throw new ConfigError(problems);
    for (const { message } of problems) console.error(`warning: ${message}`);
    return written;
  } catch (error) {
    for (const path of written) rmSync(path);
    throw error;
  }
}

function writeNew(path: string, text: string): void {
  try {
    writeFileSync(path, text, { flag: "wx" });
  } catch (error) {
    const failure = error as NodeJS.ErrnoException;
    if (failure.code === "EEXIST")
      failure.message = `${path} exists, so nothing was written. Move it, or name another folder.`;
    throw failure;
  }
}

function forShell(path: string): string {
  return /^[\w/.-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}
