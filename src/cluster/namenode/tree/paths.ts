import { refusal } from "../../refusals.ts";
import type { File, Folder, Inode } from "./inodes.ts";

// Hadoop's limits.
const MAX_PATH_LENGTH = 8000;
const MAX_PATH_DEPTH = 1000;
const MAX_NAME_BYTES = 255;

/** How far a path leads. */
export interface ResolvedPath {
  readonly path: string;
  /** What the path names, if it exists. */
  readonly inode: Inode | undefined;
  /** The last thing on the path that exists. */
  readonly reached: Inode;
  /** The names after that. */
  readonly missing: readonly string[];
}

export interface Inodes {
  readonly root: Folder;
  inode(id: number): Inode | undefined;
}

/** As in Hadoop, `/.reserved/.inodes/NUMBER` leads to an inode wherever it has been moved. */
export function locate(inodes: Inodes, path: string): ResolvedPath {
  const names = namesOf(path);
  const start = names[0] === ".reserved" && names[1] === ".inodes" && inodes.inode(Number(names[2]));
  if (start) names.splice(0, 3);
  let reached: Inode = start || inodes.root;
  let depth = 0;
  for (const name of names) {
    const next: Inode | undefined = reached.children?.get(name);
    if (!next) break;
    reached = next;
    depth++;
  }
  return { path, inode: depth === names.length ? reached : undefined, reached, missing: names.slice(depth) };
}

function namesOf(path: string): string[] {
  if (path.length > MAX_PATH_LENGTH) throw tooLong();
  const names = path.split("/");
  if (names.length > 1 && names.at(-1) === "") names.pop();
  if (
    !path.startsWith("/") ||
    path.includes(":") ||
    names.slice(1).some((name) => ["", ".", ".."].includes(name))
  ) {
    throw refusal("invalidPath", `Invalid path name ${path}`);
  }
  if (names.length > MAX_PATH_DEPTH + 1) throw tooLong();
  return names.slice(1);
}

function tooLong(): Error {
  return refusal("io", `A path may have at most ${MAX_PATH_LENGTH} characters and ${MAX_PATH_DEPTH} levels.`);
}

export function existing({ inode, path }: ResolvedPath): Inode {
  if (!inode) throw refusal("notFound", `File does not exist: ${path}`);
  return inode;
}

export function existingFile(place: ResolvedPath): File {
  const inode = existing(place);
  if (inode.children) throw refusal("notFound", `Path is not a file: ${place.path}`);
  return inode;
}

/** The folder in which the missing part of a path can be made, and the names to store for it. */
export function roomFor({ reached, missing, path }: ResolvedPath): { folder: Folder; names: string[] } {
  if (!reached.children) throw refusal("notFolder", notAFolder(reached));
  const names = missing.map((name, index) => {
    if (name === ".snapshot" || (name === ".reserved" && index === 0 && !reached.parent)) {
      throw refusal("illegalArgument", `"${name}" is a reserved name.`);
    }
    const bytes = Buffer.from(name);
    if (bytes.length > MAX_NAME_BYTES) {
      throw refusal(
        "nameTooLong",
        `A name in ${path} has ${bytes.length} bytes, and the limit is ${MAX_NAME_BYTES}.`,
      );
    }
    // A copy, since V8 keeps the whole path in memory for as long as a slice of it lives.
    return bytes.toString();
  });
  return { folder: reached, names };
}

export function pathOf(inode: Inode): string {
  const names = [];
  for (let at = inode; at.parent; at = at.parent) names.push(at.name);
  return `/${names.reverse().join("/")}`;
}

export function notAFolder(file: File): string {
  return `${pathOf(file)} (is not a directory)`;
}
