import { namedAfter, rotatedFrom, withoutCounter } from "./rotated-names.ts";
import type { KnownLog, SeenFile } from "./scene.ts";

/** The files that no log has yet. They are indexed, so that a log finds its own without a search of the folder. */
export class FreeFiles {
  readonly #files: Map<string, SeenFile>;
  /** Every file that was free at first: by inode, by name, and by each name that its own may be derived from. */
  readonly #index = new Map<string, SeenFile[]>();

  constructor(files: readonly SeenFile[]) {
    this.#files = new Map(files.map((file) => [file.key, file]));
    for (const file of files) {
      for (const clue of [file.inode, file.real, file.name?.path ?? file.real, ...namedAfter(file.real)]) {
        const others = this.#index.get(clue);
        if (others) others.push(file);
        else this.#index.set(clue, [file]);
      }
    }
  }

  get size(): number {
    return this.#files.size;
  }

  [Symbol.iterator](): Iterator<SeenFile> {
    return this.#files.values();
  }

  has({ key }: SeenFile): boolean {
    return this.#files.has(key);
  }

  add(file: SeenFile): void {
    this.#files.set(file.key, file);
  }

  delete({ key }: SeenFile): void {
    this.#files.delete(key);
  }

  withInode(inode: string): SeenFile[] {
    return this.#lookUp([inode], (file) => this.has(file));
  }

  /** Includes the file at that path. */
  namedAfter(path: string): SeenFile[] {
    return this.#lookUp([path], (file) => this.has(file));
  }

  /** The files that are named after a log, or have taken its place. */
  relativesOf(log: KnownLog, isWanted: (file: SeenFile) => boolean): SeenFile[] {
    if (this.size === 0) return [];
    const names = namesOf(log);
    const isRelative = (file: SeenFile): boolean =>
      tookPlaceOf(file, log) || namedAfter(file.real).some((path) => names.includes(path));
    return this.#lookUp(
      [...names, log.name.path],
      (file) => this.has(file) && isWanted(file) && isRelative(file),
    );
  }

  #lookUp(clues: string[], isWanted: (file: SeenFile) => boolean): SeenFile[] {
    const found = new Set<SeenFile>();
    for (const clue of new Set(clues))
      for (const file of this.#index.get(clue) ?? []) if (isWanted(file)) found.add(file);
    return [...found];
  }
}

function namesOf({ home, last, oldHomes = [] }: KnownLog): string[] {
  return [...new Set([home, last.real, withoutCounter(last.real), ...oldHomes])];
}

export function isRotationOf(file: SeenFile, log: KnownLog): boolean {
  const names = namesOf(log);
  return rotatedFrom(file.real).some((path) => names.includes(path));
}

export function tookPlaceOf(file: SeenFile, { name, home, last, hasName }: KnownLog): boolean {
  // A link that leads elsewhere now may have left a replacement behind, which no other log would get.
  if (!hasName) return file.real === home && last.real === home && !file.name;
  return file.real === home || file.name?.path === name.path;
}

/** Whether a file that no group matches was finished before the source first looked. */
export function isOld({ name, modified }: SeenFile, log: KnownLog): boolean {
  return !name && modified <= log.name.since && modified < log.last.modified;
}
