/**
 * Node reads all of a file, and keeps its text, even where a lazy import never runs. In one file, every component that
 * howdah gains would so make every start slower and larger. But a file for each would cost more than it saves.
 *
 * So a large command is a few files, and each module is in exactly one. esbuild splits only ES modules, which load more
 * slowly. Here each file exports a table of what the others import from it, and they have a stub for each such module.
 */
import { readFile } from "node:fs/promises";
import { basename, relative } from "node:path";
import { type BuildOptions, build, type Metafile, type Plugin } from "esbuild";

export interface CommandInParts {
  /** The core file has this one's name. */
  entry: string;
  /** The file that each lazy import goes to, with what only it needs. What two of these need goes to the core. */
  parts: Record<string, RegExp>;
  plugins: Plugin[];
}

const coreOf = (entry: string): string => basename(entry, ".ts");
/** The file for all that is in no part. */
const restOf = (entry: string): string => `${coreOf(entry)}-more`;

type Modules = Metafile["inputs"];

function importsOf(modules: Modules, path: string): Modules[string]["imports"] {
  return modules[path].imports.filter((each) => each.path.startsWith("src/") && !each.external);
}

/** For each module, the name of its file. */
function shareOut(modules: Modules, { entry, parts }: CommandInParts): Map<string, string> {
  const paths = Object.keys(modules).filter((path) => path.startsWith("src/"));
  const files = new Map(paths.map((path) => [path, restOf(entry)]));
  for (const [name, roots] of Object.entries(parts)) {
    const reached = new Set([entry, ...paths.filter((path) => roots.test(path))]);
    for (const path of reached) {
      files.set(path, files.get(path) === restOf(entry) ? name : coreOf(entry));
      for (const each of importsOf(modules, path)) if (each.kind !== "dynamic-import") reached.add(each.path);
    }
  }
  return files;
}

/** For each module that another file imports, the exports that it may use. The rest can still be left out. */
async function crossingExports(
  modules: Modules,
  files: Map<string, string>,
  plugins: Plugin[],
): Promise<Map<string, string[]>> {
  const importers = new Map<string, (string | undefined)[]>();
  for (const [path, file] of files) {
    const crossing = importsOf(modules, path).filter((each) => files.get(each.path) !== file);
    const text = crossing.length > 0 ? await readFile(path, "utf8") : "";
    const takesAll = /^(import|export) \*/m.test(text);
    for (const { path: target, kind } of crossing)
      importers.set(target, [
        ...(importers.get(target) ?? []),
        takesAll || kind === "dynamic-import" ? undefined : text,
      ]);
  }
  const entryPoints = [...importers.keys()];
  const { metafile } = await build({
    entryPoints,
    plugins,
    outdir: "none",
    write: false,
    metafile: true,
    format: "esm",
  });
  return new Map(
    Object.values(metafile.outputs).map(({ entryPoint = "", exports }) => {
      const isUsed = (name: string): boolean =>
        name === "default" ||
        Boolean(importers.get(entryPoint)?.some((text) => text?.includes(name) ?? true));
      return [entryPoint, exports.filter(isUsed)];
    }),
  );
}

export async function buildInParts(command: CommandInParts, options: BuildOptions): Promise<void> {
  const { entry, parts, plugins } = command;
  const { metafile } = await build({
    ...options,
    plugins,
    entryPoints: [entry],
    write: false,
    metafile: true,
  });
  const files = shareOut(metafile.inputs, command);
  const crossing = await crossingExports(metafile.inputs, files, plugins);
  const tableOf = (file: string | undefined): string[] =>
    [...crossing.keys()].filter((path) => files.get(path) === file);

  /** It has constants where esbuild would have getters, which would slow each call across the files. */
  function stubOf(path: string): string {
    const file = files.get(path);
    const lines = (crossing.get(path) ?? []).map((name) =>
      name === "default" ? "export default from.default;" : `export const ${name} = from.${name};`,
    );
    return [
      `const from = require("./${file}.cjs").modules[${tableOf(file).indexOf(path)}]();`,
      ...lines,
    ].join("\n");
  }

  for (const file of [...Object.keys(parts), restOf(entry)]) {
    const plugin: Plugin = {
      name: "modules of other files",
      setup({ onResolve, onLoad }) {
        onResolve({ filter: new RegExp(`^\\./${coreOf(entry)}[\\w-]*\\.cjs$`) }, ({ path }) => ({
          path,
          external: true,
        }));
        onResolve({ filter: /^table:/ }, ({ path }) => ({
          path: path.slice("table:".length),
          namespace: "table",
        }));
        onLoad({ filter: /./, namespace: "table" }, ({ path }) => ({
          contents: `export { ${crossing.get(path)?.join(", ")} } from "./${path}";`,
          resolveDir: ".",
        }));
        onLoad({ filter: /\.ts$/, namespace: "file" }, ({ path: absolute }) => {
          const path = relative(".", absolute);
          return crossing.has(path) && files.get(path) !== file ? { contents: stubOf(path) } : undefined;
        });
      },
    };
    const table = tableOf(file).map((path) => `() => require("table:${path}")`);
    const contents = `export const modules = [${table}];\n${file === coreOf(entry) ? `export { run } from "./${entry}";` : ""}`;
    await build({
      ...options,
      stdin: { contents, resolveDir: "." },
      outdir: undefined,
      outfile: `${options.outdir}/${file}.cjs`,
      plugins: [plugin, ...plugins],
    });
  }
}
