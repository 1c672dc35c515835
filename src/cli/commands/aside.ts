import { type Command, InvalidArgumentError } from "commander";
import {
  type AsideOptions,
  describeOrigin,
  describeRejecter,
  formatLogEntry,
  readSetAside,
  replaySetAside,
  type SetAsideEvent,
} from "../../agent/index.ts";
import { type ConfigFlags, configCommand, configOptions, parseFlags } from "../agent/flags.ts";
import { applyJavaProperties } from "../agent/java-properties.ts";
import { print, printable } from "../printing.ts";

interface AsideFlags extends ConfigFlags {
  name: string;
  sink?: string;
  folder?: string;
  json?: boolean;
  reason?: string;
  through?: string;
  timeout?: number;
}

interface Verb {
  readonly summary: string;
  addFlags(command: Command): void;
  run(options: AsideOptions, flags: AsideFlags): Promise<void>;
}

const SHOWN_CHARACTERS = 1000;

const VERBS = new Map<string, Verb>([
  [
    "list",
    {
      summary: "Counts the events that are set aside, by place, component and reason.",
      addFlags: (command) => command.option("--json", "print a line of JSON for each count"),
      run: list,
    },
  ],
  [
    "show",
    {
      summary: "Prints each event that is set aside, with its reason and origin.",
      addFlags: (command) =>
        command
          .option("--reason <code>", "only the events with this reason")
          .option("--json", "print each whole record as a line of JSON"),
      run: show,
    },
  ],
  [
    "replay",
    {
      summary: "Sends each through the flow again, once. The agent may be running or stopped.",
      addFlags: (command) =>
        command
          .option("--through <source>", "first run a sink's events through this source's interceptors")
          .option("--timeout <seconds>", "how long to wait with no progress (default: 300)", seconds),
      run: replay,
    },
  ],
]);

export async function run([name = "", ...args]: string[]): Promise<number> {
  const verb = VERBS.get(name);
  if (!verb) {
    const isHelp = name === "--help" || name === "-h";
    const rows = [...VERBS].map(([each, { summary }]) => `  ${each.padEnd(8)}${summary}`);
    const usage = [
      "Usage: howdah aside list|show|replay -f CONFIG -n AGENT",
      "",
      ...rows,
      "",
      "Each takes --help.",
    ];
    (isHelp ? console.log : console.error)(usage.join("\n"));
    return isHelp ? 0 : 2;
  }
  const command = configCommand(`aside ${name}`)
    .description(verb.summary)
    .requiredOption("-n, --name <name>", "the agent's name in the config")
    .option("-c, --conf <dir>", "a folder with flume-env.sh or Hadoop's site files")
    .option("--sink <name>", "only this sink's _set-aside folders")
    .option("--folder <path>", "only this _set-aside folder, written as in hdfs.path");
  verb.addFlags(command);
  const flags = parseFlags<AsideFlags>(command, args);
  if (flags.conf !== undefined) {
    const { useConfFolder } = await import("../agent/conf-folder.ts");
    flags.D = [...(await useConfFolder(flags.conf)), ...(flags.D ?? [])];
  }
  const config = configOptions(flags);
  applyJavaProperties(config.properties);
  // A reader such as `head` has seen enough.
  process.stdout.on("error", () => process.exit(0));
  let exitCode = 0;
  const onProblem = (message: string): void => {
    exitCode = 1;
    console.error(`howdah: ${printable(message)}`);
  };
  const dir = flags.embeddedHdfs;
  const cluster =
    dir === undefined ? undefined : await (await import("../../cluster/index.ts")).openCluster({ dir });
  try {
    await verb.run(
      {
        ...config,
        name: flags.name,
        sink: flags.sink,
        folder: flags.folder,
        hadoopConf: cluster?.conf,
        onProblem,
      },
      flags,
    );
  } finally {
    await cluster?.stop();
    // A user's module may hold something open for ever.
    if (name === "replay") setTimeout(() => process.exit(), 1000).unref();
  }
  return exitCode;
}

async function list(options: AsideOptions, { json }: AsideFlags): Promise<void> {
  type Row = {
    folder: string;
    component: string;
    code: string;
    count: number;
    latest?: string;
    message: string;
  };
  const rows = new Map<string, Row>();
  let isComplete = true;
  const onProblem = (message: string): void => {
    isComplete = false;
    options.onProblem(message);
  };
  for await (const { folder, record } of readSetAside({ ...options, onProblem })) {
    const [component, { code, message }] = [describeRejecter(record.component), record.reason];
    const key = JSON.stringify([folder, component, code]);
    const count = (rows.get(key)?.count ?? 0) + 1;
    rows.set(key, { folder, component, code, count, latest: record.time, message });
  }
  if (rows.size === 0 && isComplete && !json) await print("Nothing is set aside.");
  let folder: string | undefined;
  for (const row of rows.values()) {
    if (json) {
      await print(JSON.stringify(row));
      continue;
    }
    if (row.folder !== folder) await print(`${row.folder}:`);
    folder = row.folder;
    const latest = row.latest ? `, last at ${row.latest}` : "";
    await print(`${String(row.count).padStart(8)}  ${row.code}, by ${row.component}${latest}`);
    await print(`          ${shortened(row.message.replaceAll("\n", " "))}`);
  }
}

async function show(options: AsideOptions, { json, reason }: AsideFlags): Promise<void> {
  for await (const { record } of readSetAside(options)) {
    if (reason !== undefined && reason.toUpperCase() !== record.reason.code) continue;
    for (const line of json ? [JSON.stringify(record)] : describe(record)) await print(line);
  }
}

function describe({
  time,
  component,
  reason,
  origin,
  headers,
  body,
  bodyBase64,
}: SetAsideEvent["record"]): string[] {
  return [
    `${time ?? "At an unknown time"}, by ${describeRejecter(component)}`,
    `  reason   ${reason.code}: ${shortened(reason.message.replaceAll("\n", " "))}`,
    ...(origin ? [`  origin   ${describeOrigin(origin)}`] : []),
    `  headers  ${shortened(JSON.stringify(headers))}`,
    `  body     ${shortened(body ?? Buffer.from(bodyBase64 ?? "", "base64").toString())}`,
  ];
}

async function replay(options: AsideOptions, { through, timeout }: AsideFlags): Promise<void> {
  const { replayed, inLocalStore, undelivered } = await replaySetAside({
    ...options,
    through,
    timeoutMs: timeout === undefined ? undefined : timeout * 1000,
    onWait: (message) => console.error(printable(message)),
    log: (entry) => entry.level !== "info" && console.error(formatLogEntry(entry)),
  });
  await print(`Events replayed: ${replayed}.`);
  if (undelivered > 0) await print(`Events that wait in a channel for the agent to start: ${undelivered}.`);
  if (inLocalStore > 0)
    await print(
      `Events that are set aside now: ${inLocalStore}. If their cause is mended, has the running agent been reloaded, or restarted for a changed module?`,
    );
}

function seconds(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number above 0.");
}

function shortened(text: string): string {
  const more = text.length - SHOWN_CHARACTERS;
  return more > 0 ? `${text.slice(0, SHOWN_CHARACTERS)}… (${more} more characters)` : text;
}
