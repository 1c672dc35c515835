/**
 * Most of a command's start is Node finding and loading files. So each command is one CommonJS file, which needs no
 * ES module loader, has the small libraries in it, and runs a module's top level only once that is imported.
 */
import { chmod, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { AGENT } from "./build-agent.ts";
import { buildInParts, type CommandInParts } from "./build-parts.ts";

const INCLUDED = ["@rgrove/parse-xml", "commander", "fastest-levenshtein", "properties-file"];

const SHELL: CommandInParts = {
  entry: "src/cli/commands/dfs.ts",
  parts: { dfs: /^src\/cli\/dfs\// },
  plugins: [],
};
const IN_PARTS = [AGENT, SHELL];

/** Has main.cjs load each command's file at run time, through the code cache. */
const commandFiles: Plugin = {
  name: "commands in files of their own",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^\.\/commands\// }, ({ path }) => ({
      path: basename(path, ".ts"),
      namespace: "command",
    }));
    onLoad({ filter: /./, namespace: "command" }, ({ path }) => ({
      contents: `module.exports = require("./code-cache.ts").requireCached(__dirname + "/${path}.cjs");`,
      resolveDir: "src/cli",
    }));
  },
};

/** Makes a file the function that `src/cli/code-cache.ts` calls. Node's own modules need no ES module loader. */
async function wrapForCache(file: string): Promise<void> {
  const code = (await readFile(file, "utf8"))
    .replace(/\bimport\(("node:[^"]+")\)/g, "Promise.resolve(require($1))")
    .replace(/\bimport\((?=\s*["(])/g, "importModule(");
  await writeFile(file, `(function (module, exports, require, importModule, __filename) {${code}})\n`);
}

export async function licenceOf(library: string): Promise<string> {
  const folder = `node_modules/${library}`;
  const name = (await readdir(folder)).find((each) => /^LICENSE/i.test(each));
  return `${library}\n\n${await readFile(`${folder}/${name}`, "utf8")}`;
}

export async function buildCommands(common: BuildOptions): Promise<void> {
  const { dependencies, optionalDependencies } = JSON.parse(await readFile("package.json", "utf8"));
  const libraries = Object.keys({ ...dependencies, ...optionalDependencies });
  const options: BuildOptions = {
    ...common,
    format: "cjs",
    outdir: "dist/cli",
    outExtension: { ".js": ".cjs" },
    packages: "bundle",
    external: [...(common.external ?? []), ...libraries.filter((name) => !INCLUDED.includes(name))],
    define: { "import.meta.url": "__filename" },
  };
  await rm("dist/cli", { recursive: true, force: true });
  await build({
    ...options,
    entryPoints: ["src/cli/main.ts"],
    plugins: [commandFiles],
  });
  await chmod("dist/cli/main.cjs", 0o755);
  const minified: BuildOptions = {
    ...options,
    // Node scans all of a file, used or not. Names are kept, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    banner: { js: "// The licences of the libraries in this file are in LICENSES.txt." },
  };
  const commands = (await readdir("src/cli/commands")).map((name) => `src/cli/commands/${name}`);
  await build({
    ...minified,
    entryPoints: commands.filter(
      (path) => path.endsWith(".ts") && !IN_PARTS.some(({ entry }) => entry === path),
    ),
  });
  for (const command of IN_PARTS) await buildInParts(command, minified);
  for (const name of await readdir("dist/cli"))
    if (name !== "main.cjs") await wrapForCache(`dist/cli/${name}`);
  await writeFile("dist/cli/LICENSES.txt", (await Promise.all(INCLUDED.map(licenceOf))).join("\n\n"));
}
