import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Option, program } from "commander";
import { faultsOf, LONGEST_STALL_MS, runChaos } from "./chaos.ts";
import type { Verdict } from "./checker.ts";
import { clusters } from "./clusters.ts";
import { KILLS } from "./faults.ts";
import { LAKES } from "./lake.ts";
import { chain } from "./topology.ts";

const { hdfs, agent, only, ...options } = program
  .name("npm run chaos --")
  .description(
    "Sends numbered lines through two tiers of agents while faults strike, and counts what went wrong.",
  )
  .addOption(new Option("--hdfs <kind>", "the cluster").choices(Object.keys(clusters)).default("embedded"))
  .addOption(new Option("--agent <make>", "the agents").choices(["howdah", "flume"]).default("howdah"))
  .addOption(
    new Option("--lake <kind>", "write hourly folders there, and query them all the while")
      .choices(Object.keys(LAKES))
      .conflicts("agent"),
  )
  .option("--lines <count>", "how many lines, at least", Number, 1_000_000)
  .option("--times <count>", "how often each fault strikes", Number, 1)
  .option("--seed <number>", "decides the topology, and the order and timing of the faults", Number, 1)
  .option("--only <pattern>", "only the faults whose names match", (pattern) => new RegExp(pattern))
  .parse()
  .opts();

// Flume would read each renamed log again.
const setting =
  agent === "flume"
    ? { faults: KILLS, topology: chain({ rotations: ["never", "never", "never"] }) }
    : { faults: faultsOf(options.lake).filter((fault) => only?.test(fault) ?? true) };
const dir = mkdtempSync(join(tmpdir(), "howdah-chaos-"));
console.log(`The agents' folders and logs are in ${dir}, and stay there if howdah fails.`);
await using cluster = await clusters[hdfs]();
const log = (message: string) => console.log(`${new Date().toISOString()} ${message}`);
const outcome = await runChaos({ ...options, ...setting, cluster, dir, make: agent, log });
const { written, verdict, setAside, afterReplay, longestStall, reader } = outcome;

const inWords = ({ lost, duplicated, torn, outOfOrder, tmpFiles }: Verdict) =>
  `${lost} lost, ${duplicated} duplicated, ${torn} torn, ${outOfOrder} out of order, ${tmpFiles} unfinished files or uploads left`;
console.log(`${written} lines, ${setAside} of them set aside: ${inWords(verdict)}`);
if (afterReplay) console.log(`After the replay: ${inWords(afterReplay)}`);
if (reader) {
  const { errors, vanished, repeated, afterMarker } = reader.verdict;
  console.log(
    `${reader.queries} queries of up to ${reader.files} files: ${errors} errors, ${vanished} rows vanished, ${repeated} repeated`,
  );
  console.log(
    `${reader.markers} folders with a marker, and ${reader.unmarkedFolders} without. After their markers came ${reader.lateRows} rows that were made late, and ${afterMarker} others`,
  );
}
console.log(`The longest stall was ${(longestStall.ms / 1000).toFixed(1)} s: ${longestStall.fault}`);
const counts = [verdict, afterReplay, reader?.verdict].flatMap((each) => Object.values(each ?? {}));
process.exitCode = counts.some(Boolean) || longestStall.ms > LONGEST_STALL_MS ? 1 : 0;
if (process.exitCode === 0 || agent === "flume") rmSync(dir, { recursive: true });
