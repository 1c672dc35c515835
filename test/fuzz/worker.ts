/** Runs the targets in turn. Each input is written to a file first, so that it outlives a crash or a hang. */
import { createHash } from "node:crypto";
import { closeSync, mkdirSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { judge } from "./judge.ts";
import { mutate, randomFrom } from "./mutate.ts";
import { targets } from "./targets/index.ts";

const TURN_MS = 50;
const MAX_CPU_MS = 1000;
const MAX_RSS_MB = 512;
const MAX_CORPUS = 200;

const { seed, names, folder, until } = JSON.parse(process.argv[2]);
const tell = (message) => new Promise((resolve) => process.send(message, resolve));
const current = openSync(join(folder, "current"), "w");

function record(input: Buffer) {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(input.length);
  writeSync(current, Buffer.concat([length, input]), 0, 4 + input.length, 0);
}

/** Only this thread's time counts, as far as one can tell: the collector's threads work beside it. */
async function timed(work) {
  const [cpu, start] = [process.cpuUsage(), performance.now()];
  const result = await work();
  const { user, system } = process.cpuUsage(cpu);
  return [result, Math.min((user + system) / 1000, performance.now() - start)];
}

function fuzzerOf(name: string) {
  const target = targets[name];
  const random = randomFrom(createHash("md5").update(`${seed} ${name}`).digest());
  const corpus = target.samples.map((sample) => Buffer.from(sample));
  const { maxCpuMs = MAX_CPU_MS } = target;
  const refusals = new Set();
  const own = join(folder, name.replace(/\W+/g, "-"));
  mkdirSync(own, { recursive: true });
  return async function takeTurn(): Promise<void> {
    const counts = { inputs: 0, taken: 0 };
    await tell({ turn: name });
    for (const end = performance.now() + TURN_MS; performance.now() < end; counts.inputs++) {
      const input = mutate(corpus, random);
      record(input);
      const [{ refusal, problem }, ms] = await timed(() => judge(target, input, own));
      if (process.resourceUsage().maxRSS > MAX_RSS_MB * 1024)
        throw new Error(`It took over ${MAX_RSS_MB} MB.`);
      const found =
        problem ?? (ms > maxCpuMs ? `It took over ${maxCpuMs} ms.\n${Math.round(ms)} ms` : undefined);
      if (found) await tell({ problem: found, input: input.toString("base64") });
      if (refusal === undefined) counts.taken++;
      // An input that is refused for a new reason has reached new code, and others are made from it.
      // A valid sample goes in with it, so that half of all inputs still start from one.
      const isNew = !found && refusal !== undefined && !refusals.has(refusal) && input.length < 8192;
      if (isNew && corpus.length < MAX_CORPUS && random(4) === 0) {
        refusals.add(refusal);
        corpus.push(input, corpus[random(target.samples.length)]);
      }
    }
    await tell({ counts });
  };
}

const turns = names.map(fuzzerOf);
do for (const takeTurn of turns) await takeTurn();
while (Date.now() < until);
closeSync(current);
process.exit(0);
