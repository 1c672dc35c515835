/** Watches the process that runs the parsers, and starts another when one crashes or hangs. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const MAX_HEAP_MB = 256;
/** By the clock, and so far above what a busy machine adds to a turn. */
const HANG_MS = 120_000;

export interface Find {
  readonly target: string;
  readonly problem: string;
  readonly input: Buffer;
}

export interface FuzzOptions {
  readonly seconds: number;
  /** Each target gets the same series of inputs for the same seed. */
  readonly seed: number;
  readonly names: readonly string[];
  onFind?(find: Find): void;
}

export async function fuzz({ seconds, seed, names, onFind }: FuzzOptions) {
  const until = Date.now() + seconds * 1000;
  const folder = mkdtempSync(join(tmpdir(), "howdah-fuzz-"));
  const counts = new Map(names.map((name) => [name, { inputs: 0, taken: 0 }]));
  const finds = new Map<string, Find>();

  function note(find: Find): void {
    const kind = `${find.target} ${/ at .*/.exec(find.problem) ?? find.problem.split("\n")[0]}`;
    if (finds.has(kind)) return;
    finds.set(kind, find);
    onFind?.(find);
  }

  async function runWorker(restarts: number): Promise<void> {
    const settings = JSON.stringify({ seed: `${seed} ${restarts}`, names, folder, until });
    const child = fork(fileURLToPath(new URL("worker.ts", import.meta.url)), [settings], {
      execArgv: ["--import=tsx", `--max-old-space-size=${MAX_HEAP_MB}`],
      stdio: ["ignore", "inherit", "pipe", "ipc"],
    });
    const stderr = child.stderr.toArray();
    const watchdog = setTimeout(() => child.kill("SIGKILL"), HANG_MS);
    let target: string | undefined;
    child.on("message", ({ turn, problem, input, counts: more }) => {
      watchdog.refresh();
      target = turn ?? target;
      if (problem) note({ target, problem, input: Buffer.from(input, "base64") });
      for (const name in more) counts.get(target)[name] += more[name];
    });
    const [code] = await once(child, "close");
    clearTimeout(watchdog);
    if (code === 0) return;
    const problem = child.killed ? "It hung." : `It crashed.\n${(await stderr).join("").slice(0, 2000)}`;
    if (target === undefined) throw new Error(`The fuzzer did not start. ${problem}`);
    const current = readFileSync(join(folder, "current"));
    note({ target, problem, input: current.subarray(4, 4 + current.readUInt32BE()) });
  }

  try {
    for (let restarts = 0; Date.now() < until; restarts++) await runWorker(restarts);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  return { counts, finds: [...finds.values()] };
}
