import { posix } from "node:path";

export interface FileName {
  /** While the file is in use. */
  readonly path: string;
  /** Once it is finished. */
  readonly target: string;
}

export interface Affixes {
  readonly suffix: string;
  /** With none, it is one that hides the file. */
  readonly inUsePrefix: string | undefined;
  readonly inUseSuffix: string;
}

/** Spark takes a name with an equals sign for a partition's, and reads it even if it starts with an underscore. */
export function hidingPrefix(name: string): string {
  return name.includes("=") ? "." : "_";
}

/** Names files as Flume does: the stem, a dot, a time in milliseconds that rises with each file, and the suffix. */
export class FileNames {
  readonly #affixes: Affixes;
  /** The latest number of each stem, while any of them is ahead of the clock. */
  readonly #numbers = new Map<string, number>();
  #highest = 0;
  #now = 0;

  constructor(affixes: Affixes) {
    this.#affixes = affixes;
  }

  next(stem: string, tag?: string): FileName {
    const { suffix, inUsePrefix, inUseSuffix } = this.#affixes;
    const target = posix.normalize(`${stem}.${this.#nextNumber(stem)}${tag ? `-${tag}` : ""}${suffix}`);
    const { dir, base } = posix.parse(target);
    const prefix = inUsePrefix ?? hidingPrefix(base);
    return { path: posix.join(dir, prefix + base + inUseSuffix), target };
  }

  #nextNumber(stem: string): number {
    this.#now = Math.max(this.#now, Date.now());
    if (this.#now > this.#highest) this.#numbers.clear();
    const number = Math.max(this.#now, (this.#numbers.get(stem) ?? 0) + 1);
    this.#numbers.set(stem, number);
    this.#highest = Math.max(this.#highest, number);
    return number;
  }
}
