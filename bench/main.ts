import { readdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { basename } from "node:path";
import { InvalidArgumentError, program } from "commander";
import { runTool } from "../harness/peers/tools.ts";
import { stolenShareFromNow } from "../harness/usage.ts";
import { measure } from "./measure.ts";
import { ceilingVerdict, summary, table, verdict } from "./report.ts";
import type { Row } from "./row.ts";

const rowNames = readdirSync(new URL("rows", import.meta.url)).map((file) => basename(file, ".ts"));

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

program
  .name("npm run bench --")
  .addArgument(program.createArgument("[rows...]", "the rows to run; all by default").choices(rowNames))
  .option("--size <count>", "units of work in a round; each row has its own default", count)
  .option("--rounds <count>", "measured rounds, after one to warm up", count, 3)
  .option("--sample <file>", "a log whose lines the rows on everyday lines use, in place of made-up ones")
  .parse();
const options = program.opts<{ size?: number; rounds: number; sample?: string }>();

// It slows the start of every Node process, and nothing here needs it.
delete process.env.NODE_EXTRA_CA_CERTS;

const java = (await runTool("java", ["--full-version"])).trim();
console.log(`${availableParallelism()} cores of ${cpus()[0].model}; Node ${process.versions.node}; ${java}`);

const verdicts: string[][] = [];

async function run(name: string): Promise<void> {
  const row: Row = (await import(`./rows/${name}.ts`)).default;
  const { size = row.size, rounds, sample } = options;
  console.log(`\n${name}: ${row.title}`);
  const stolenShare = stolenShareFromNow();
  const results = await measure(row, { size, rounds, sample });
  console.log(`\n${table(row.unit, results)}\n`);
  console.log(`Median (lowest to highest) of ${rounds} × ${size} ${row.unit}. The results were checked.`);
  console.log(`Other machines on this host took ${Math.round(100 * stolenShare())}% of the CPU time.`);
  verdicts.push(...(row.targets ?? []).map((target) => verdict(target, results)));
  verdicts.push(...(row.ceilings ?? []).map((ceiling) => ceilingVerdict(ceiling, results, size)));
}

for (const name of program.args.length > 0 ? program.args : rowNames) {
  await run(name).catch((error: unknown) => {
    console.error(error);
    verdicts.push([name, "", "", "", "failed"]);
    process.exitCode = 1;
  });
}
if (verdicts.length > 0) console.log(`\n${summary(verdicts)}`);
