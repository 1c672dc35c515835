import { type TriedEvent, type TriedStep, tryConfig } from "../../agent/index.ts";
import {
  type ConfigFlags,
  configCommand,
  configOptions,
  parseFlags,
  plannedHadoopConf,
} from "../agent/flags.ts";
import { applyJavaProperties, repeated } from "../agent/java-properties.ts";
import { positiveNumber } from "../agent/running.ts";
import { bodyAsJson, counted, print, printable } from "../printing.ts";
import { traceLines } from "../try/trace-text.ts";

interface TryFlags extends ConfigFlags {
  source?: string;
  header?: string[];
  count?: number;
  json?: boolean;
}

const TALLIES: Record<string, (step: TriedStep) => boolean> = {
  delivered: ({ outcome }) => outcome === "delivered",
  dropped: ({ outcome }) => outcome === "dropped",
  "set aside": ({ outcome }) => outcome === "set aside",
  "with a warning": ({ warnings }) => warnings.length > 0,
};

export async function run(args: string[]): Promise<number> {
  const command = configCommand("try")
    .description(
      "Shows what an agent would do with each line of a sample. It opens no port and writes nothing.",
    )
    .argument("[sample]", "a file (default: standard input, or else the start of the sources' own files)")
    .option("-n, --name <name>", "the agent, if the config has several")
    .option("--source <name>", "the source that gets the sample")
    .option("--header <name=value>", "a header that the sender would set", repeated)
    .option("--count <events>", "stop after this many events of a sample", positiveNumber)
    .option("--json", "print each event as a line of JSON");
  const flags = parseFlags<TryFlags>(command, args);
  const headers = (flags.header ?? []).map((header): [string, string] => {
    const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(header) ?? [];
    return name ? [name, value] : command.error("error: write --header as NAME=VALUE.");
  });
  const config = configOptions(flags);
  applyJavaProperties(config.properties);
  const [file] = command.args;
  const usesInput = file === "-" || (file === undefined && !process.stdin.isTTY);
  // The reader of a pipe, such as head, has had enough.
  process.stdout.on("error", () => process.exit());
  const events = tryConfig({
    ...config,
    hadoopConf: plannedHadoopConf(flags),
    sample: usesInput ? process.stdin : file,
    source: flags.source,
    headers: new Map(headers),
    count: flags.count,
    onNote: (level, message) => console.error(printable(level === "warn" ? `WARNING: ${message}` : message)),
  });
  let total = 0;
  const counts = new Map(Object.keys(TALLIES).map((label) => [label, 0]));
  for await (const event of events) {
    total++;
    for (const [label, applies] of Object.entries(TALLIES))
      if (event.steps.some(applies)) counts.set(label, (counts.get(label) ?? 0) + 1);
    for (const line of flags.json ? [asJson(event)] : [...traceLines(event, total), ""]) await print(line);
  }
  const summary = Array.from(counts, ([label, count]) => `${count} ${label}`).join(", ");
  if (!flags.json) await print(`${counted(total, "event")}: ${summary}.`);
  return counts.get("set aside") ? 1 : 0;
}

function asJson({ steps, ...origin }: TriedEvent): string {
  const plain = steps.map(({ event, ...step }) => ({
    ...step,
    ...(event && { headers: Object.fromEntries(event.headers), ...bodyAsJson(event.body) }),
  }));
  return JSON.stringify({ ...origin, steps: plain });
}
