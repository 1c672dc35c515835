import { posix } from "node:path";
import { type FileSystem, HdfsError, HowdahError, type Stats } from "../../hdfs/index.ts";
import { splitUri } from "../../hdfs/paths.ts";
import { countEntry } from "./heap.ts";
import { byPath, type ExistingItem, type ItemStats, itemSpool } from "./item-spool.ts";
import type { Counted } from "./spool.ts";
import { UsageError } from "./usage-error.ts";

export type { ExistingItem };

/** A path in HDFS that an operand stands for. */
export interface Item extends Omit<ExistingItem, "stats"> {
  readonly stats: ItemStats | undefined;
}

const REASONS = {
  EEXIST: "File exists",
  EISDIR: "Is a directory",
  ENOENT: "No such file or directory",
  ENOTDIR: "Is not a directory",
  ENOTEMPTY: "Directory is not empty",
  EMANY: "Too many matches",
  EXDEV: "Does not match target filesystem",
  ENONZERO: "Not a zero-length file",
};

/** A complaint about one path, in the words of Java's shell. */
export class PathError extends HowdahError {
  constructor(code: keyof typeof REASONS, shown: string, uri?: string) {
    super(code, `\`${shown}': ${REASONS[code]}${uri ? `: \`${uri}'` : ""}`);
  }
}

/** HDFS has no use for a URI's password, and it must not be printed. */
export function withoutPassword(operand: string): string {
  const { prefix, path } = splitUri(operand);
  return (
    prefix.replace(/^(.*?:)??\/\/([^:]*):.*@/s, (_, scheme = "hdfs:", user) => `${scheme}//${user}@`) + path
  );
}

export function existing(item: Item): ExistingItem {
  if (!item.stats) throw new PathError("ENOENT", item.shown);
  return item as ExistingItem;
}

export function refuseFolder({ stats, shown }: ExistingItem): void {
  if (stats.isDirectory()) throw new PathError("EISDIR", shown);
}

/** A path that is written as a folder, such as `logs/` or `.`, is one even before it exists. */
export function looksLikeFolder({ shown }: { shown: string }): boolean {
  return /(^|\/)\.{0,2}$/.test(shown);
}

/** The item for a path in which no character is a wildcard. */
export async function lookUp(fs: FileSystem, operand: string): Promise<Item> {
  const shown = withoutPassword(operand);
  return { fs, path: fs.resolve(shown), shown, stats: await statIfExists(fs, shown) };
}

/** A pattern's matches, in order. A plain path gives one item, whether or not it exists. */
export async function expand(fs: FileSystem, operand: string): Promise<Counted<Item>> {
  const pattern = withoutPassword(operand);
  if (splitUri(pattern).path.includes(":")) {
    throw new UsageError(`${pattern} is not a path: a name in HDFS cannot hold a colon`);
  }
  const matches = itemSpool(byPath);
  for await (const stats of fs.glob(pattern, { withFileTypes: true })) {
    countEntry();
    matches.add({ fs, path: stats.path, shown: inFormOf(pattern, stats.path, fs), stats });
  }
  if (matches.length > 0 || /[*?[{]/.test(pattern.replace(/\\./g, ""))) return matches;
  const shown = pattern.replace(/\\(.)/g, "$1");
  return [{ fs, path: fs.resolve(shown), shown, stats: undefined }];
}

export async function* childrenOf({ fs, path, shown }: Item): AsyncGenerator<ExistingItem> {
  for await (const stats of fs.opendir(path)) {
    countEntry();
    yield { fs, path: stats.path, shown: showChild(shown, stats.name), stats };
  }
}

export function showChild(parent: string, name: string): string {
  return parent === "." ? name : `${parent.replace(/\/$/, "")}/${name}`;
}

export async function sortedChildrenOf(folder: Item): Promise<Counted<ExistingItem>> {
  const children = itemSpool(byPath);
  for await (const child of childrenOf(folder)) children.add(child);
  return children;
}

export async function statIfExists(fs: FileSystem, path: string): Promise<Stats | undefined> {
  try {
    return await fs.stat(path);
  } catch (error) {
    if (error instanceof HdfsError && error.code === "ENOENT") return undefined;
    throw error;
  }
}

function inFormOf(pattern: string, path: string, { home }: FileSystem): string {
  const { prefix } = splitUri(pattern);
  if (prefix) return (prefix.includes("//") ? prefix : `${prefix}//`) + path;
  return pattern.startsWith("/") ? path : posix.relative(home, path) || ".";
}
