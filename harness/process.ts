import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const projectRoot = fileURLToPath(new URL("..", import.meta.url));
export const howdahScript = `${projectRoot}dist/cli/main.cjs`;

export interface ProcessOptions {
  cwd?: string;
  /** Added to this process's environment. */
  env?: Record<string, string | undefined>;
  /** Written to standard input, which is then closed. */
  input?: string | Uint8Array;
}

export interface Outcome {
  code: number | null;
  stdout: string;
  stderr: string;
  stdoutBytes: Buffer;
}

const running = new Set<ChildProcess>();
process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

/** A child process whose output is kept. `await using` kills it. */
export class Process {
  readonly child: ChildProcess;
  readonly exited: Promise<Outcome>;
  stderr = "";
  readonly #stdout: Buffer[] = [];

  constructor(command: string, args: string[], { cwd, env, input }: ProcessOptions = {}) {
    this.child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
    running.add(this.child);
    this.child.stdout.on("data", (chunk) => this.#stdout.push(chunk));
    this.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.stderr += text;
    });
    this.child.stdin.on("error", () => {});
    if (input !== undefined) this.child.stdin.end(input);
    this.exited = once(this.child, "close").then(([code]) => {
      running.delete(this.child);
      return { code, stdout: this.stdout, stderr: this.stderr, stdoutBytes: Buffer.concat(this.#stdout) };
    });
  }

  get stdout(): string {
    return Buffer.concat(this.#stdout).toString();
  }

  /** Waits until standard output or standard error matches. Fails if the process ends first. */
  async printed(pattern: RegExp): Promise<RegExpExecArray> {
    for (;;) {
      const hasEnded = !running.has(this.child);
      const match = pattern.exec(this.stdout) ?? pattern.exec(this.stderr);
      if (match) return match;
      if (hasEnded)
        throw new Error(`The process ended before printing ${pattern}:\n${this.stderr.slice(-4000)}`);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<Outcome> {
    this.child.kill(signal);
    return this.exited;
  }

  async [Symbol.asyncDispose]() {
    await this.stop("SIGKILL");
  }
}

/** Runs a program to its end. */
export const run = (command: string, args: string[], options?: ProcessOptions) =>
  new Process(command, args, { input: "", ...options }).exited;

export const startHowdah = (args: string[], options?: ProcessOptions) =>
  new Process(process.execPath, [howdahScript, ...args], options);

/** Runs the `howdah` command to its end. */
export const howdah = (args: string[], options?: ProcessOptions) =>
  startHowdah(args, { input: "", ...options }).exited;
