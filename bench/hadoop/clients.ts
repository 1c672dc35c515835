/**
 * The same jobs on four HDFS clients. Each is a program that stays running, and is given a NameNode's address and
 * a file with 1 MB to write. It answers a line `name path times callers megabytes` with `seconds tally`.
 *
 * | Job    | Does, `times` times in all                     | Adds to the tally          |
 * | ------ | ---------------------------------------------- | -------------------------- |
 * | stat   | Looks up `path`                                | Its size                   |
 * | list   | Lists `path`, with each entry's status         | The lengths of the names   |
 * | create | Writes the first 1,000 bytes to `path/NUMBER`  | The bytes written          |
 * | write  | Writes the 1 MB, `megabytes` times, to `path`  | The bytes written          |
 * | read   | Reads `path`, and verifies its checksums       | Each 4,099th byte's value  |
 */

import assert from "node:assert/strict";
import { copyFile, readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { cachedFolder, cacheRoot } from "../../harness/peers/cache.ts";
import { type JavaOptions, startJava } from "../../harness/peers/java.ts";
import { Process, run } from "../../harness/process.ts";
import { tuning } from "../agents.ts";

export interface Job {
  name: string;
  path?: string;
  times?: number;
  callers?: number;
  megabytes?: number;
  /** What the tally is when the job was really done. */
  tally: number;
}

/** Gives the seconds that the job took. */
export type RunJob = (job: Job) => Promise<number>;

export const STRIDE = 4099;

export const here = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

export function jobsOf(program: Process): RunJob {
  const replies = createInterface(program.child.stdout)[Symbol.asyncIterator]();
  return async ({ name, path = "/", times = 1, callers = 1, megabytes = 0, tally }) => {
    program.child.stdin.write(`${name} ${path} ${times} ${callers} ${megabytes}\n`);
    const { done, value } = await replies.next();
    if (done) throw new Error(`The job "${name}" failed:\n${(await program.exited).stderr.slice(-4000)}`);
    const [seconds, counted] = value.split(" ").map(Number);
    assert.equal(counted, tally, `The job "${name}" gave a tally of ${counted}, not ${tally}`);
    return seconds;
  };
}

async function compile(tool: "go" | "cargo", folder: string, args: string[]): Promise<void> {
  console.error(`Building bench/hadoop/${folder} with ${tool}, once`);
  const { code, stderr } = await run(tool, args, { cwd: here(folder) }).catch((cause) => {
    throw new Error(`Cannot run "${tool}". The native HDFS clients need Go and Rust on the PATH.`, { cause });
  });
  if (code !== 0) throw new Error(`${tool} failed:\n${stderr.slice(-6000)}`);
}

/** The program that `build` makes from these sources, now or in an earlier run. */
async function built(name: string, sources: string[], build: (to: string) => Promise<void>): Promise<string> {
  const inputs = await Promise.all(sources.map((source) => readFile(here(source), "utf8")));
  return join(await cachedFolder({ name, inputs }, (folder) => build(join(folder, name))), name);
}

const goProgram = (): Promise<string> =>
  built("go-jobs", ["go/main.go", "go/go.sum"], (to) => compile("go", "go", ["build", "-o", to]));

const rustProgram = (): Promise<string> =>
  built("rust-jobs", ["rust/src/main.rs", "rust/Cargo.lock"], async (to) => {
    const target = join(cacheRoot(), "cargo-target");
    await compile("cargo", "rust", ["build", "--release", "--locked", "--target-dir", target]);
    await copyFile(join(target, "release/hdfs-native-client"), to);
  });

/** Ours first. */
export const clients: Record<string, (args: string[], options?: JavaOptions) => Promise<Process>> = {
  howdah: async (args, options) => new Process(process.execPath, [here("hdfs-jobs.mjs"), ...args], options),
  java: (args, options) =>
    startJava({
      peer: "hadoop",
      main: "HdfsJobs",
      sources: [here("HdfsJobs.java")],
      args,
      tuning,
      ...options,
    }),
  "colinmarc/hdfs": async (args) => new Process(await goProgram(), args),
  "hdfs-native": async (args, options) => new Process(await rustProgram(), args, options),
};
