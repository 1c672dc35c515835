import { delimiter } from "node:path";
import { type ProcessOptions, run } from "../process.ts";
import { cachedFolder } from "./cache.ts";

/** Query engines from PyPI. Each is installed when it is first used. */
const engines = {
  duckdb: ["duckdb==2.0.0", "pytz"],
  pyarrow: ["pyarrow==26.0.1"],
  spark: ["pyspark==4.3.0"],
};

export type Engine = keyof typeof engines;

/** The folder in which an engine's packages are. */
export function packagesOf(name: Engine): Promise<string> {
  return cachedFolder({ name, inputs: engines[name] }, async (folder) => {
    await python(["-m", "pip", "install", "--quiet", "--no-compile", "--target", folder, ...engines[name]]);
  });
}

/** The environment in which `python3` can import these engines. */
export async function pythonEnv(names: Engine[]): Promise<Record<string, string>> {
  return { PYTHONPATH: (await Promise.all(names.map(packagesOf))).join(delimiter) };
}

/** Runs a script and gives what it prints. It fails with the script's output if that does. */
export async function runPython(
  names: Engine[],
  script: string,
  { args = [], env, ...options }: ProcessOptions & { args?: string[] } = {},
): Promise<string> {
  return python(["-c", script, ...args], { ...options, env: { ...(await pythonEnv(names)), ...env } });
}

async function python(args: string[], options?: ProcessOptions): Promise<string> {
  const { code, stdout, stderr } = await run("python3", args, options).catch((cause) => {
    if (cause.code !== "ENOENT") throw cause;
    throw new Error('"python3" is not on the PATH. On Debian, run: apt-get install python3-pip');
  });
  if (code !== 0) throw new Error(`python3 failed:\n${(stdout + stderr).slice(-6000)}`);
  return stdout;
}
