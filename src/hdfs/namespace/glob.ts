import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import type { Backend } from "../backend.ts";
import { resolvePath } from "../paths.ts";
import type { Stats } from "../stats.ts";
import { compileName, expandBraces } from "./glob-pattern.ts";

type Name = ReturnType<typeof compileName>;

export async function* glob(fs: Backend, pattern: string, options: Abortable): AsyncGenerator<Stats> {
  if (pattern === "") return;
  const earlier: Name[][] = [];
  for (const alternative of new Set(expandBraces(pattern))) {
    const names = resolvePath(alternative, fs).split("/").filter(Boolean).map(compileName);
    // To remember the paths given so far would take memory for each. An earlier alternative has given those it matches.
    const overlapping = earlier.filter((other) => mayOverlap(names, other));
    for await (const entry of walk(fs, "/", names, options))
      if (!overlapping.some((other) => isMatch(other, entry.path))) yield entry;
    earlier.push(names);
  }
}

function mayOverlap(one: Name[], other: Name[]): boolean {
  const mayAgree = (name: Name, at: number): boolean =>
    typeof name !== "string" || typeof other[at] !== "string" || name === other[at];
  return one.length === other.length && one.every(mayAgree);
}

function isMatch(names: Name[], path: string): boolean {
  const parts = path.split("/").slice(1);
  return names.every((name, at) => (typeof name === "string" ? name === parts[at] : name(parts[at] ?? "")));
}

async function* walk(fs: Backend, folder: string, names: Name[], options: Abortable): AsyncGenerator<Stats> {
  const wildAt = names.findIndex((name) => typeof name !== "string");
  const plain = (wildAt < 0 ? names : names.slice(0, wildAt)) as string[];
  const base = await fs.find(posix.join(folder, ...plain), options);
  const matches = names[wildAt];
  if (typeof matches !== "function") {
    if (base) yield base;
    return;
  }
  if (!base?.isDirectory()) return;
  const rest = names.slice(wildAt + 1);
  for await (const page of fs.listPages(base.path, options)) {
    for (const entry of page.filter(({ name }) => matches(name))) {
      if (rest.length === 0) yield entry;
      else if (entry.isDirectory()) yield* walk(fs, entry.path, rest, options);
    }
  }
}
