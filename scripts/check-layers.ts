/** Fails when a source file imports from a folder that its layer may not use, or lies on an import circle. */
import { readdirSync, readFileSync } from "node:fs";
import { posix, sep } from "node:path";

type Layers = Record<string, string[]>;

const shared = ["base", "net", "journal", "formats"];

const layers: Layers = {
  agent: ["flume", "hdfs", ...shared],
  cluster: ["hdfs", "ipc", ...shared],
  flume: ["avro", "thrift", ...shared],
  hdfs: ["ipc", ...shared],
  avro: shared,
  thrift: shared,
  ipc: shared,
  journal: ["formats", "net", "base"],
  formats: ["base"],
  net: ["base"],
  base: [],
};

/** The folders of `agent/`, from the top. Each may import those in the rows below its own. */
const agentRows = [
  ["index.ts"],
  ["aside-tool", "trial"],
  ["runtime"],
  ["monitoring"],
  ["config"],
  ["sources", "interceptors", "selectors", "channels", "sinks", "sink-groups"],
  ["hop", "kafka", "modules", "s3"],
  ["framing", "aside", "watermark"],
  ["keys", "common", "proto"],
  ["contracts"],
];

/** The parts of the file sink. The files directly in `sinks/files/` put them together. */
const fileSinkLayers: Layers = {
  publish: ["append", "routing", "formats", "stores"],
  append: ["routing", "formats", "stores"],
  markers: ["append", "routing", "stores"],
  routing: ["formats"],
  formats: [],
  stores: [],
};

const agentLayers: Layers = Object.fromEntries(
  agentRows.flatMap((row, index) => row.map((folder) => [folder, agentRows.slice(index + 1).flat()])),
);

const mayImport = (table: Layers, from: string, to: string): boolean =>
  from === to || (table[from]?.includes(to) ?? false);

/** Names the folder whose rule the import breaks. */
function brokenLayer(file: string, target: string): string | undefined {
  const [from = "", fromPart = ""] = file.split("/");
  const [to = "", toPart = ""] = target.split("/");
  const [fromSinkPart, toSinkPart] = [file, target].map(
    (path) => /^agent\/sinks\/files\/([^/]+)\//.exec(path)?.[1],
  );
  if (fromSinkPart && toSinkPart && !mayImport(fileSinkLayers, fromSinkPart, toSinkPart))
    return `agent/sinks/files/${fromSinkPart}`;
  if (from === "agent" && to === "agent") {
    return mayImport(agentLayers, fromPart, toPart) ? undefined : `agent/${fromPart}`;
  }
  // The command uses only what the package exports, and the one parser of HDFS URIs.
  const isOpenToCli = (toPart === "index.ts" && !shared.includes(to)) || target === "hdfs/paths.ts";
  return mayImport(layers, from, to) || (from === "cli" && isOpenToCli) ? undefined : from;
}

/** One circle for each import that closes one in a depth-first walk. */
function findCircles(imports: ReadonlyMap<string, string[]>): string[][] {
  const circles: string[][] = [];
  const visited = new Set<string>();
  function visit(file: string, path: string[]): void {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file]);
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of imports.get(file) ?? []) visit(target, [...path, file]);
  }
  for (const file of imports.keys()) visit(file, []);
  return circles;
}

/** Static, dynamic and type-only imports, and re-exports, as paths from the root. */
function importsOf(root: string, file: string): string[] {
  const found = readFileSync(posix.join(root, file), "utf8").matchAll(
    /\b(?:from|import)\s*\(?\s*"(\.[^"]*)"/g,
  );
  return [...new Set([...found].map(([, specifier = ""]) => posix.join(posix.dirname(file), specifier)))];
}

const root = process.argv[2] ?? "src";
const files = readdirSync(root, { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .map((file) => file.replaceAll(sep, "/"))
  .sort();
const imports = new Map(files.map((file) => [file, importsOf(root, file)]));

const problems = findCircles(imports).map((circle) => `Import circle: ${circle.join(" -> ")}`);
for (const [file, targets] of imports) {
  for (const target of targets) {
    const layer = brokenLayer(file, target);
    if (layer) problems.push(`${posix.join(root, file)}: ${layer}/ may not import ${target}`);
  }
}
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
