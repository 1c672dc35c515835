/**
 * Node scans all of a file, and keeps its text, even where a lazy import never runs. In one file, every component that
 * howdah gains would so make every agent slower to start and larger. But a file for each would cost more than it saves.
 *
 * So the agent is a few files, and each module is in exactly one. esbuild splits only ES modules, which load more
 * slowly. Here each file exports a table of what the others import from it, and they have a stub for each such module.
 */
import { readFile } from "node:fs/promises";
import { relative } from "node:path";
import { type BuildOptions, build, type Metafile, type Plugin } from "esbuild";

export const AGENT_ENTRY = "src/cli/commands/agent.ts";

const [CORE, MORE] = ["agent", "agent-more"];

/** The file that each lazy import goes to, with what only it needs. What two of these need goes to the core. */
const PARTS: Record<string, RegExp> = {
  [CORE]:
    /^src\/(cli\/agent\/|agent\/(selectors\/|(sources\/avro|channels\/(memory|file)|sinks\/(avro|logger|null)|interceptors\/(timestamp|host|static)|monitoring\/socket\/listener)\.ts))/,
  "agent-sources":
    /^src\/agent\/(sources\/(spooldir|taildir|exec|netcat|seq)|interceptors\/(regex-\w+|search-replace))\.ts/,
  "agent-sinks": /^src\/agent\/sinks\/(hdfs|file-roll)\.ts/,
  "agent-kafka": /^src\/agent\/\w+\/kafka[./]/,
};

/** The package's index also exports the other commands' code, which would run at each start of an agent. */
const narrowIndex: Plugin = {
  name: "only the exports that the agent command uses",
  setup: ({ onLoad }) =>
    onLoad({ filter: /src.agent.index\.ts$/ }, async ({ path }) => {
      const commands = await Promise.all(
        [AGENT_ENTRY, "src/cli/commands/check.ts"].map((each) => readFile(each, "utf8")),
      );
      const used = new Set(
        commands
          .join()
          .match(/(?<=import \{)[^}]+/g)
          ?.join()
          .match(/\w+/g),
      );
      used.delete("type");
      const exports = (await readFile(path, "utf8")).match(/^export \{[^;]+;/gm) ?? [];
      const kept = exports.filter((line) =>
        line
          .split("}")[0]
          .match(/\w+/g)
          ?.some((name) => used.has(name)),
      );
      return { contents: kept.join("\n"), loader: "ts" };
    }),
};

type Modules = Metafile["inputs"];

function importsOf(modules: Modules, path: string): Modules[string]["imports"] {
  return modules[path].imports.filter((each) => each.path.startsWith("src/") && !each.external);
}

/** For each module, the name of its file. */
function shareOut(modules: Modules): Map<string, string> {
  const paths = Object.keys(modules).filter((path) => path.startsWith("src/"));
  const files = new Map(paths.map((path) => [path, MORE]));
  for (const [name, roots] of Object.entries(PARTS)) {
    const reached = new Set([AGENT_ENTRY, ...paths.filter((path) => roots.test(path))]);
    for (const path of reached) {
      files.set(path, files.get(path) === MORE ? name : CORE);
      for (const each of importsOf(modules, path)) if (each.kind !== "dynamic-import") reached.add(each.path);
    }
  }
  return files;
}

/** For each module that another file imports, the exports that it may use. The rest can still be left out. */
async function crossingExports(modules: Modules, files: Map<string, string>): Promise<Map<string, string[]>> {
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
    plugins: [narrowIndex],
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

export async function buildAgent(options: BuildOptions): Promise<void> {
  const { metafile } = await build({
    ...options,
    plugins: [narrowIndex],
    entryPoints: [AGENT_ENTRY],
    write: false,
    metafile: true,
  });
  const files = shareOut(metafile.inputs);
  const crossing = await crossingExports(metafile.inputs, files);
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

  for (const file of [...Object.keys(PARTS), MORE]) {
    const plugin: Plugin = {
      name: "modules of other files",
      setup({ onResolve, onLoad }) {
        onResolve({ filter: /^\.\/agent[\w-]*\.cjs$/ }, ({ path }) => ({ path, external: true }));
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
    const contents = `export const modules = [${table}];\n${file === CORE ? `export { run } from "./${AGENT_ENTRY}";` : ""}`;
    await build({
      ...options,
      stdin: { contents, resolveDir: "." },
      outdir: undefined,
      outfile: `${options.outdir}/${file}.cjs`,
      plugins: [plugin, narrowIndex],
    });
  }
}
