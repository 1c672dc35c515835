/** Fails when a source file imports from a folder that its layer may not use. */
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

const shared = ["base", "net", "journal", "formats"];

const mayImport: Record<string, string[]> = {
  agent: ["flume", "hdfs", ...shared],
  cluster: ["hdfs", "ipc", ...shared],
  flume: ["avro", ...shared],
  hdfs: ["ipc", ...shared],
  avro: shared,
  ipc: shared,
  journal: ["formats", "net", "base"],
  formats: ["base"],
  net: ["base"],
  base: [],
};

function isAllowed(from: string, target: string): boolean {
  const [layer = "", file] = target.split(sep);
  if (layer === from) return true;
  // The command uses only what the package exports.
  if (from === "cli") return file === "index.ts" && !shared.includes(layer);
  return mayImport[from]?.includes(layer) ?? false;
}

const root = process.argv[2] ?? "src";
const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
for (const file of files) {
  const [layer = ""] = file.split(sep);
  const source = readFileSync(join(root, file), "utf8");
  for (const [, specifier] of source.matchAll(/\b(?:from|import)\s*\(?"(\.[^"]*)"/g)) {
    const target = relative(root, join(root, dirname(file), specifier));
    if (isAllowed(layer, target)) continue;
    console.error(`${join(root, file)}: ${layer}/ may not import ${target}`);
    process.exitCode = 1;
  }
}
