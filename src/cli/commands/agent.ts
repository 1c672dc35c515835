import { type Command, InvalidArgumentError, Option } from "commander";
import { type AgentOptions, formatLogEntry, type LogEntry, startAgent } from "../../agent/index.ts";
import { type ConfigFlags, configCommand, configOptions, parseFlags } from "../agent/flags.ts";
import { tuneHeap } from "../agent/heap.ts";
import { applyJavaProperties } from "../agent/java-properties.ts";

interface AgentFlags extends ConfigFlags {
  name: string;
  drain?: boolean;
  dryrun?: boolean;
  logFormat: "text" | "json";
  logLevel: LogEntry["level"];
  socketDir?: string;
  monitor?: AgentOptions["monitoring"];
  pollInterval?: number;
  reloadConf: boolean;
}

type Say = (level: LogEntry["level"], message: string) => void;

const LEVELS: readonly LogEntry["level"][] = ["info", "warn", "error"];
const JVM_FLAGS = ["-C, --classpath <path>", "--plugins-path <dirs>", "-X <option>"];
const NOT_BUILT_FLAGS = [
  "-z, --zkConnString <hosts>",
  "-p, --zkBasePath <path>",
  "-a, --auth-provider <class>",
  "--conf-provider <class>",
];

export async function run(args: string[]): Promise<number> {
  const ignored = new Set<string>();
  const command = agentCommand(ignored);
  const flags = parseFlags<AgentFlags>(command, args);
  if (flags.conf !== undefined) {
    const { useConfFolder } = await import("../agent/conf-folder.ts");
    flags.D = [...(await useConfFolder(flags.conf)), ...(flags.D ?? [])];
  }
  const config = configOptions(flags);
  if (flags.dryrun) return (await import("./check.ts")).check(config, flags);
  applyJavaProperties(config.properties);

  const log = (entry: LogEntry): void => {
    if (LEVELS.indexOf(entry.level) < LEVELS.indexOf(flags.logLevel)) return;
    console.error(flags.logFormat === "json" ? JSON.stringify(entry) : formatLogEntry(entry));
  };
  const say: Say = (level, message) =>
    log({ time: new Date(), level, component: `agent ${flags.name}`, message });
  if (ignored.size > 0) say("info", `Ignoring ${[...ignored].join(", ")}: there is no JVM to set up.`);
  const isFetched = flags.confUri?.some((uri) => /^http/i.test(uri));
  const options: AgentOptions = {
    ...config,
    name: flags.name,
    drain: flags.drain,
    log,
    monitoring: flags.monitor ?? flumeMonitoring(config.properties, command),
    socket: { dir: flags.socketDir },
    reloadIntervalMs: flags.reloadConf ? 1000 * (flags.pollInterval || (isFetched ? 300 : 30)) : undefined,
  };
  try {
    return await runAgent(options, flags.embeddedHdfs, say);
  } catch (error) {
    if (flags.logFormat !== "json" || !(error instanceof Error)) throw error;
    say("error", error.message);
    return 1;
  } finally {
    // A user's module, or a process that left its command's group, may hold something open for ever.
    setTimeout(() => process.exit(), 1000).unref();
  }
}

function agentCommand(ignored: Set<string>): Command {
  const command = configCommand("agent")
    .description("Runs one agent of a Flume config, until SIGTERM or Ctrl-C. SIGHUP reloads the config.")
    .requiredOption("-n, --name <name>", "the agent's name in the config")
    .option("-c, --conf <dir>", "a folder with flume-env.sh or Hadoop's site files")
    .option("-b, --backup-directory <dir>", "where to keep a copy of an http: config")
    .option(
      "-i, --poll-interval <seconds>",
      "how often to look for a changed config (default: 30; 300 over HTTP)",
      wholeNumber,
    )
    .option("--no-reload-conf", "reload only on SIGHUP")
    .option("-d, --dryrun", "check the config, and start nothing")
    .option("--drain", "exit once file sources are read and channels are empty")
    .option(
      "--monitor <[host:]port>",
      "serve counters, health and a live page (default host: loopback)",
      hostAndPort,
    )
    .option(
      "--socket-dir <dir>",
      "where to open the socket for howdah status and tap (default: ~/.flume/run)",
    )
    .option("--log-level <level>", "the least that is logged: info, warn or error", logLevel, "info")
    .addOption(
      new Option("--log-format <format>", "how to write the log").choices(["text", "json"]).default("text"),
    );
  for (const option of JVM_FLAGS.map((flag) => new Option(flag))) {
    command.addOption(option.hideHelp().argParser(() => ignored.add(option.long ?? "-X")));
  }
  for (const option of NOT_BUILT_FLAGS.map((flag) => new Option(flag))) {
    const refuse = (): never =>
      command.error(`error: howdah does not support ${option.long}. Give the config with -f or -u.`);
    command.addOption(option.hideHelp().argParser(refuse));
  }
  return command;
}

function wholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

function logLevel(text: string): LogEntry["level"] {
  const level = LEVELS.find((each) => each === text.toLowerCase());
  if (level) return level;
  throw new InvalidArgumentError("Give info, warn or error.");
}

function hostAndPort(text: string): AgentOptions["monitoring"] {
  const [, host, port] = /^(?:\[?(.+?)\]?:)?(\d+)$/.exec(text) ?? [];
  if (Number(port) <= 65_535) return { host, port: Number(port) };
  throw new InvalidArgumentError("Give a port up to 65535, or host:port.");
}

/** As in Flume, these properties open the port on every interface. */
function flumeMonitoring(properties: Record<string, string>, command: Command): AgentOptions["monitoring"] {
  const { "flume.monitoring.type": type, "flume.monitoring.port": port = "41414" } = properties;
  if (type === undefined) return undefined;
  if (!/^(http|prometheus|.*\.HTTPMetricsServer)$/i.test(type))
    command.error(`error: howdah does not support flume.monitoring.type=${type}. Use http.`);
  if (!/^\d+$/.test(port) || Number(port) > 65_535)
    command.error("error: flume.monitoring.port must be a port up to 65535.");
  return { host: properties["flume.monitoring.host"] || undefined, port: Number(port), everyInterface: true };
}

async function runAgent(options: AgentOptions, embeddedHdfs: string | undefined, say: Say): Promise<number> {
  const stopSignal = nextStopSignal();
  let reload = (): void => {};
  process.on("SIGHUP", () => reload());
  const cluster =
    embeddedHdfs === undefined
      ? undefined
      : await (await import("../../cluster/index.ts")).openCluster({ dir: embeddedHdfs });
  try {
    tuneHeap();
    const agent = await startAgent({ ...options, hadoopConf: cluster?.conf });
    // The agent logs why a reload fails.
    reload = () => void agent.reload().catch(() => {});
    void stopSignal.then((signal) => {
      say("info", `Stopping on ${signal}. Another signal ends the process at once.`);
      return agent.stop();
    });
    return (await agent.stopped).isComplete ? 0 : 1;
  } finally {
    await cluster?.stop();
  }
}

function nextStopSignal(): Promise<string> {
  return new Promise((resolve) => {
    function onSignal(signal: string): void {
      process.off("SIGTERM", onSignal).off("SIGINT", onSignal);
      resolve(signal);
    }
    process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  });
}
