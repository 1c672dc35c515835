import { basename, dirname, join, parse, resolve, sep } from "node:path";
import { JavaPattern, PatternTimeout } from "../../../formats/java/regex/pattern.ts";

/** A level of a group's folder that is a name, a name with `*` in it, or `**` for any number of levels. */
export type Level = string | JavaPattern | typeof ANY_LEVELS;
export const ANY_LEVELS: unique symbol = Symbol("**");

/** The value of `filegroups.GROUP`. */
export interface GroupPath {
  /** As it was written, made absolute. */
  readonly text: string;
  /** The part of the folder before any wildcard. */
  readonly root: string;
  readonly levels: readonly Level[];
  readonly names: JavaPattern;
}

export interface FileGroup extends GroupPath {
  readonly headers: ReadonlyMap<string, string>;
}

/** Errors complete "<key> is <value>, …". */
export function parseGroupPath(written: string): GroupPath {
  const folder = resolve(dirname(written));
  const { root } = parse(folder);
  const parts = folder.slice(root.length).split(sep);
  const literal = parts.findIndex((part) => part.includes("*"));
  const levels = literal < 0 ? [] : parts.splice(literal);
  return {
    text: join(folder, basename(written)),
    root: join(root, ...parts),
    levels: levels.map((level) => {
      if (level === "**") return ANY_LEVELS;
      return level.includes("*") ? levelPattern(level) : level;
    }),
    names: namesPattern(written),
  };
}

function namesPattern(written: string): JavaPattern {
  try {
    return new JavaPattern(basename(written));
  } catch (error) {
    const advice = globAdvice(written);
    if (advice && error instanceof Error) error.message += `. ${advice}`;
    throw error;
  }
}

/** For a name such as `app-*.log`, in which a star repeats the character before it. */
export function globAdvice(written: string): string | undefined {
  const name = basename(written);
  const isGlob = /(^|[^.*])\*/.test(name) && !/[\\()[\]|+^${}]/.test(name);
  if (!isGlob) return undefined;
  const pattern = name.replaceAll(".", "[.]").replaceAll("?", ".").replace(/\*+/g, ".*");
  return `A file name is a regular expression and not a glob. Write ${written.slice(0, -name.length)}${pattern}`;
}

function levelPattern(level: string): JavaPattern {
  const quoted = level.split(/\*+/).map((text) => text.replace(/[\\^$.|?+()[\]{}]/g, "\\$&"));
  return new JavaPattern(`(?s)${quoted.join(".*")}`);
}

/** Whether a file is one of the group's. It goes by the path alone. A name that its pattern hangs on is not. */
export function isFileOf(group: GroupPath, path: string): boolean {
  try {
    return isFolderOf(group, dirname(path)) && group.names.matches(basename(path));
  } catch (error) {
    if (error instanceof PatternTimeout) return false;
    throw error;
  }
}

function isFolderOf({ root, levels }: GroupPath, folder: string): boolean {
  const prefix = join(root, sep);
  if (!join(folder, sep).startsWith(prefix)) return false;
  let reached = levelsAt(levels, [0]);
  for (const name of folder.slice(prefix.length).split(sep).filter(Boolean))
    reached = descend(levels, reached, name);
  return reached.includes(levels.length);
}

/** The numbers of the levels that may come next, as `**` can stand for nothing. All levels done is their count. */
export function levelsAt(levels: readonly Level[], from: readonly number[]): number[] {
  const reached = new Set(from);
  for (const at of reached) if (levels[at] === ANY_LEVELS) reached.add(at + 1);
  return [...reached];
}

/** The same, inside the folder of that name. None if the group has no files in or below it. */
export function descend(levels: readonly Level[], reached: readonly number[], name: string): number[] {
  const next = reached.flatMap((at) => {
    const level = levels[at];
    if (level === ANY_LEVELS) return [at];
    return (typeof level === "string" ? level === name : level?.matches(name)) ? [at + 1] : [];
  });
  return levelsAt(levels, next);
}
