import { posix } from "node:path";
import type { Abortable } from "../../base/deadline.ts";
import type { Backend } from "../backend.ts";
import { resolvePath } from "../paths.ts";
import type { Stats } from "../stats.ts";
import { compileName, expandBraces } from "./glob-pattern.ts";

type Name = ReturnType<typeof compileName>;

export async function* glob(fs: Backend, pattern: string, options: Abortable): AsyncGenerator<Stats> {
  if (pattern === "") return;
  const alternatives = new Set(expandBraces(pattern));
  const seen = new Set<string>();
  for (const alternative of alternatives) {
    const names = resolvePath(alternative, fs).split("/").filter(Boolean).map(compileName);
    for await (const entry of walk(fs, "/", names, options)) {
      if (seen.has(entry.path)) continue;
      // Only alternatives can overlap, so a pattern with none holds nothing in memory.
      if (alternatives.size > 1) seen.add(entry.path);
      yield entry;
    }
  }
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
