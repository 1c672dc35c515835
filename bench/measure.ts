import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Process } from "../harness/process.ts";
import { usageOf } from "../harness/usage.ts";
import type { Contender, Row, Work } from "./row.ts";

export interface Plan {
  size: number;
  rounds: number;
  sample?: string;
}

export interface Sample {
  perSecond: number;
  cpuSecondsPerMillion: number;
  /** Of processes that ended with the round. */
  peakMegabytes?: number;
}

export interface Result {
  name: string;
  isLimit?: boolean;
  /** One for each round. */
  samples: Sample[];
  /** One for each process. */
  peakMegabytes: number[];
  bytesPerUnit?: number;
}

export async function measure(row: Row, plan: Plan): Promise<Result[]> {
  const dir = await mkdtemp(join(tmpdir(), "howdah-bench-"));
  const resources: AsyncDisposable[] = [];
  function use<Resource extends AsyncDisposable>(resource: Resource): Resource {
    resources.unshift(resource);
    return resource;
  }
  try {
    return await compete(await row.start({ dir, use, sample: plan.sample }), plan);
  } finally {
    for (const resource of resources) await resource[Symbol.asyncDispose]();
    await rm(dir, { recursive: true, force: true });
  }
}

/** Contenders take turns, so that a change in the machine's speed falls on all of them. */
async function compete(contenders: Contender[], { size, rounds }: Plan): Promise<Result[]> {
  const samples = contenders.map((): Sample[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, contender] of contenders.entries()) {
      const sample = await sampleRound(contender, Math.ceil(size * (contender.share ?? 1)));
      if (round > 0) samples[index].push(sample);
      console.error(
        `${round ? `round ${round}` : "warm-up"}: ${contender.name}, ${Number(sample.perSecond.toPrecision(3))}/s`,
      );
    }
  }
  const results: Result[] = contenders.map(({ name, isLimit, processes }, index) => ({
    name,
    isLimit,
    samples: samples[index],
    peakMegabytes:
      processes.length > 0
        ? processes.map((process) => usageOf(process).peakMegabytes)
        : [Math.max(...samples[index].map(({ peakMegabytes = 0 }) => peakMegabytes))].filter(Boolean),
  }));
  for (const [index, contender] of contenders.entries()) {
    const bytes = await contender.check?.();
    if (typeof bytes === "number") results[index].bytesPerUnit = bytes;
  }
  return results;
}

async function sampleRound({ processes, round }: Contender, size: number): Promise<Sample> {
  const before = new Map(processes.map((process) => [process, usageOf(process).cpuSeconds]));
  const work = await round(size);
  const {
    seconds,
    units = size,
    cpuSeconds = 0,
    peakMegabytes,
  }: Work = typeof work === "number" ? { seconds: work } : work;
  const used = processes.reduce(
    (sum, process) => sum + usageOf(process).cpuSeconds - (before.get(process) ?? 0),
    cpuSeconds,
  );
  return { perSecond: units / seconds, cpuSecondsPerMillion: (used / units) * 1e6, peakMegabytes };
}

/** Adds to a round's work a process that has just become ready, after `seconds`. */
export function withStart(work: Work, process: Process, seconds: number): Work {
  const { cpuSeconds, peakMegabytes } = usageOf(process);
  return {
    seconds: work.seconds + seconds,
    cpuSeconds: (work.cpuSeconds ?? 0) + cpuSeconds,
    peakMegabytes: Math.max(work.peakMegabytes ?? 0, peakMegabytes),
  };
}
