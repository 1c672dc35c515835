/** `npm run fuzz`: see docs/testing.md. */
import { randomInt } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { fuzz } from "./fuzz.ts";
import { judge } from "./judge.ts";
import { targets } from "./targets/index.ts";

const { minutes, seed, only, replay, out } = new Command("fuzz")
  .option("--minutes <number>", "how long to run", Number, 1)
  .option("--seed <number>", "the same seed gives the same inputs", Number, randomInt(1e6))
  .option("--only <pattern>", "the targets whose names match", "")
  .option("--out <folder>", "where to keep the inputs that fail", join(tmpdir(), "howdah-finds"))
  .option("--replay <file>", "gives one input to the targets, in this process")
  .parse()
  .opts();

const names = Object.keys(targets).filter((name) => new RegExp(only).test(name));
if (names.length === 0) throw new Error(`The targets are: ${Object.keys(targets).join(", ")}`);

if (replay) {
  const folder = mkdtempSync(join(tmpdir(), "howdah-fuzz-"));
  for (const name of names) {
    const { problem, refusal } = await judge(targets[name], readFileSync(replay), folder);
    console.log(`${name}: ${problem ?? (refusal === undefined ? "taken" : `refused (${refusal})`)}`);
    if (problem) process.exitCode = 1;
  }
  rmSync(folder, { recursive: true });
} else {
  console.log(`Fuzzing ${names.length} parsers for ${minutes} min with the seed ${seed}.`);
  let saved = 0;
  function onFind({ target, problem, input }) {
    const file = join(out, `${target}-${seed}-${++saved}`);
    mkdirSync(out, { recursive: true });
    writeFileSync(file, input);
    console.log(`\n${file} (${input.length} bytes): ${problem}`);
  }
  const { counts, finds } = await fuzz({ seconds: minutes * 60, seed, names, onFind });
  console.table(Object.fromEntries(counts));
  const inputs = [...counts.values()].reduce((sum, count) => sum + count.inputs, 0);
  console.log(`${inputs} inputs, ${finds.length} finds.`);
  if (finds.length > 0) process.exitCode = 1;
}
