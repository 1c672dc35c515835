/** A user's project with howdah in it, where the manual's code is compiled against the published types. */
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { howdahScript, projectRoot, run } from "../../harness/process.ts";

const tools = join(projectRoot, "node_modules/.bin");

async function tool(name: string, args: string[], cwd: string) {
  const { code, stdout, stderr } = await run(join(tools, name), args, {
    cwd,
    env: { PATH: tools + delimiter + process.env.PATH },
  });
  return code === 0 ? "" : `${name} failed: ${stdout}${stderr}`;
}

/** Lays the package out as an install would, with its command in `bin/`. */
export async function install(dir: string) {
  const howdah = join(dir, "node_modules/howdah");
  const link = (path: string, into: string) => symlinkSync(join(projectRoot, path), join(into, path));
  for (const folder of [join(howdah, "dist"), join(dir, "bin")]) mkdirSync(folder, { recursive: true });
  for (const name of readdirSync(join(projectRoot, "dist")))
    if (name !== "types") link(`dist/${name}`, howdah);
  for (const name of ["@types", "@bufbuild", "pino", "winston"]) link(`node_modules/${name}`, dir);
  link("node_modules", howdah);
  symlinkSync(howdahScript, join(dir, "bin/howdah"));
  cpSync(join(projectRoot, "package.json"), join(howdah, "package.json"));
  writeFileSync(join(dir, "package.json"), '{ "type": "module" }');
  expect(await tool("tsc", ["--outDir", join(howdah, "dist/types")], projectRoot)).toBe("");
  expect(await tool("buf", ["generate", "--output", dir], join(projectRoot, "examples/counter"))).toBe("");
}

/** Checks the sources, given by file name, and writes their JavaScript to `out/`. Gives the compiler's errors. */
export function compile(dir: string, sources: Record<string, string>) {
  for (const [name, text] of Object.entries(sources)) writeFileSync(join(dir, name), text);
  const compilerOptions = {
    strict: true,
    checkJs: true,
    module: "nodenext",
    target: "es2022",
    types: ["node"],
    rootDir: ".",
    outDir: "out",
  };
  writeFileSync(join(dir, "tsconfig.json"), JSON.stringify({ compilerOptions, files: Object.keys(sources) }));
  cpSync(join(dir, "counter_pb.js"), join(dir, "out/counter_pb.js"));
  return tool("tsc", [], dir);
}
