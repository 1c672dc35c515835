/** Runs the main job on file channels for a long time, and shows each agent's memory and descriptors as it goes. */
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { program } from "commander";
import { connect } from "howdah/hdfs";
import { generatedLog, writeGeneratedLog } from "../harness/generated-log.ts";
import { startJavaHdfs } from "../harness/peers/java-hdfs.ts";
import {
  avroSink,
  avroSource,
  flow,
  hdfsSink,
  spoolSource,
  startOurAgent,
} from "../harness/peers/main-job.ts";
import { freePort } from "../harness/ports.ts";
import type { Process } from "../harness/process.ts";
import { tuning } from "./agents.ts";

const LINES_PER_FILE = 100_000;

const { minutes, rate } = program
  .name("npm run bench:soak --")
  .option("--minutes <count>", "how long to run", Number, 30)
  .option("--rate <events>", "the most events in a second", Number, Infinity)
  .parse()
  .opts();

const dir = mkdtempSync(join(tmpdir(), "howdah-soak-"));
process.on("exit", () => rmSync(dir, { recursive: true, force: true }));
const [spool, port] = [join(dir, "spool"), await freePort()];
mkdirSync(spool);
await using hdfs = await startJavaHdfs({ tuning, fsync: true });
await using fs = await connect(hdfs.uri, { confDir: hdfs.confDir });
await fs.mkdir("/soak");
const toHdfs = flow(
  avroSource(port),
  { ...hdfsSink(`${hdfs.uri}/soak`), "hdfs.rollCount": LINES_PER_FILE },
  "file",
);
await using collector = await startOurAgent({
  config: toHdfs,
  dir: join(dir, "collector"),
  confDir: hdfs.confDir,
  ports: [port],
});
const toCollector = flow({ ...spoolSource(spool), deletePolicy: "immediate" }, avroSink(port), "file");
await using sender = await startOurAgent({ config: toCollector, dir: join(dir, "sender") });

let [spooled, checked] = [0, 0];

/** Each finished file must hold exactly the next lines. */
async function checkFinished(): Promise<void> {
  for (const name of (await fs.readdir("/soak")).sort()) {
    if (name.endsWith(".tmp")) return;
    const expected = Buffer.concat([...generatedLog(LINES_PER_FILE, checked)]);
    if (!expected.equals(await fs.readFile(`/soak/${name}`)))
      throw new Error(`${name} differs from the lines sent.`);
    await fs.rm(`/soak/${name}`);
    checked += LINES_PER_FILE;
  }
}

/** Resident megabytes, and open descriptors. */
function footprint({ child }: Process): number[] {
  const [, kibibytes] = /^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"));
  return [Math.round((Number(kibibytes) * 1024) / 1e6), readdirSync(`/proc/${child.pid}/fd`).length];
}

/** A leak raises even the lowest of the late figures above the highest of the early ones. */
function requireFlat(samples: number[][]): void {
  const third = Math.ceil(samples.length / 3);
  for (const column of samples[0].keys()) {
    const figures = samples.map((sample) => sample[column]);
    const [early, late] = [Math.max(...figures.slice(0, third)), Math.min(...figures.slice(-third))];
    if (late > 1.2 * early) throw new Error(`Column ${column + 3} has grown from ${early} to ${late}.`);
  }
}

const samples: number[][] = [];
console.log("| Minute | Events checked | Sender's MB | Its descriptors | Collector's MB | Its descriptors |");
const started = performance.now();
const seconds = () => (performance.now() - started) / 1000;
for (let minute = 1, before = 0; minute <= minutes; minute++, before = checked) {
  while (seconds() < minute * 60) {
    if (spooled - checked < 4 * LINES_PER_FILE && spooled < rate * seconds()) {
      await writeGeneratedLog(join(dir, "next"), LINES_PER_FILE, spooled);
      renameSync(join(dir, "next"), join(spool, String(spooled).padStart(12, "0")));
      spooled += LINES_PER_FILE;
    } else await setTimeout(50);
    await checkFinished();
  }
  if (checked === before)
    throw new Error(`Nothing arrived in a minute.\n${sender.stderr}\n${collector.stderr}`);
  samples.push([...footprint(sender), ...footprint(collector)]);
  console.log(`| ${[minute, checked, ...samples.at(-1)].join(" | ")} |`);
}
for (const signal = AbortSignal.timeout(120_000); checked < spooled; await checkFinished())
  await setTimeout(50, undefined, { signal });
requireFlat(samples);
console.log(`All ${checked} events arrived. Memory and descriptors stayed flat.`);
