import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Option, program } from "commander";
import { runKafkaChaos } from "./chaos.ts";
import { FAULTS, KILLS } from "./faults.ts";
import { readers } from "./paths.ts";

const { agent, only, paths, lines, seed } = program
  .name("npm run chaos:kafka --")
  .description(
    "Sends numbered lines through each exactly-once path of three Kafka brokers while faults strike.",
  )
  .addOption(new Option("--agent <make>", "the agents").choices(["howdah", "flume"]).default("howdah"))
  .addOption(
    new Option("--paths <names...>", "the readers")
      .choices(Object.keys(readers))
      .default(Object.keys(readers)),
  )
  .option("--lines <count>", "how many lines, at least", Number, 5_000_000)
  .option("--seed <number>", "decides the order and timing of the faults", Number, 1)
  .option("--only <pattern>", "only the faults whose names match", (pattern) => new RegExp(pattern))
  .parse()
  .opts();

const names = Object.keys(agent === "flume" ? KILLS : FAULTS) as (keyof typeof FAULTS)[];
const faults = names.filter(
  (name) => (only?.test(name) ?? true) && (paths.includes("hdfs") || !name.includes("full channel")),
);
const dir = mkdtempSync(join(tmpdir(), "howdah-kafka-chaos-"));
console.log(`The agents' folders and logs are in ${dir}, and stay there if howdah fails.`);
const log = (message: string) => console.log(`${new Date().toISOString()} ${message}`);
const { written, results } = await runKafkaChaos({ make: agent, dir, lines, seed, faults, paths, log });

console.log(`${written} lines. Each reader is compared with what the topic holds.`);
console.table(results);
const isWrong = ({ commits = 1, ...counts }: Record<string, number>) =>
  !commits || Object.values(counts).some(Boolean);
process.exitCode = Object.values(results).some(isWrong) ? 1 : 0;
if (process.exitCode === 0 || agent === "flume") rmSync(dir, { recursive: true });
