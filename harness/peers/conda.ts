import { join } from "node:path";
import { run } from "../process.ts";
import { cachedFolder } from "./cache.ts";

/** The path of a program from a conda-forge package. It must be one that runs wherever it is put. */
export async function condaProgram(spec: string, program: string): Promise<string> {
  const folder = await cachedFolder({ name: program, inputs: spec, lock: "conda" }, async (draft) => {
    const args = [
      "create",
      "--yes",
      "--quiet",
      "--prefix",
      join(draft, "env"),
      "--channel",
      "conda-forge",
      spec,
    ];
    const { code, stdout, stderr } = await run("micromamba", args).catch((cause) => {
      if (cause.code !== "ENOENT") throw cause;
      throw new Error(
        `"micromamba" is not on the PATH. This test needs it to fetch ${spec} from conda-forge.`,
      );
    });
    if (code !== 0) throw new Error(`micromamba failed:\n${(stdout + stderr).slice(-4000)}`);
  });
  return join(folder, "env", "bin", program);
}
