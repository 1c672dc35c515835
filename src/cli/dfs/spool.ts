/**
 * Java's shell sorts what it prints and lines up its columns, so a command must see all entries before it prints the
 * first. Held as objects, a million take most of a gigabyte. So, as in `sort`, those beyond a few thousand go to a
 * temporary file in sorted runs, which are merged as they are read back.
 */
import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HowdahError } from "../../hdfs/index.ts";

const RUN_LENGTH = 20_480;
/** A merge holds one page of each run. */
const PAGE_LENGTH = 32;

/** Values that can be gone through once. */
export interface Counted<T> extends Iterable<T> {
  readonly length: number;
}

export interface SpoolOptions<T, Packed> {
  /** Without this, and among equals, values keep the order in which they were added. */
  readonly compare?: ((one: T, other: T) => number) | undefined;
  /** Gives what JSON can hold. */
  pack(value: T): Packed;
  unpack(packed: Packed): T;
}

interface Run {
  readonly start: number;
  readonly pageBytes: number[];
}

/** A run that is being merged, and its next value. */
interface Head<T> {
  readonly order: number;
  readonly rest: Iterator<T>;
  value: T;
}

export class Spool<T, Packed = unknown> implements Counted<T> {
  readonly #options: SpoolOptions<T, Packed>;
  readonly #runs: Run[] = [];
  #held: T[] = [];
  #length = 0;
  #file: number | undefined;
  #fileBytes = 0;

  constructor(options: SpoolOptions<T, Packed>) {
    this.#options = options;
  }

  get length(): number {
    return this.#length;
  }

  add(value: T): void {
    this.#length++;
    if (this.#held.push(value) === RUN_LENGTH) this.#spill();
  }

  *[Symbol.iterator](): Generator<T> {
    const runs = [...this.#runs.map((run) => this.#read(run)), this.#takeSorted().values()];
    const { compare } = this.#options;
    try {
      if (compare) yield* merge(runs, compare);
      else for (const run of runs) yield* run;
    } finally {
      if (this.#file !== undefined) closeSync(this.#file);
    }
  }

  #takeSorted(): T[] {
    const { compare } = this.#options;
    const values = this.#held;
    this.#held = [];
    return compare ? values.sort(compare) : values;
  }

  #spill(): void {
    const values = this.#takeSorted();
    const run: Run = { start: this.#fileBytes, pageBytes: [] };
    try {
      this.#file ??= openNamelessFile();
      for (let at = 0; at < values.length; at += PAGE_LENGTH) {
        const page = JSON.stringify(values.slice(at, at + PAGE_LENGTH).map(this.#options.pack));
        writeFileSync(this.#file, page);
        run.pageBytes.push(Buffer.byteLength(page));
        this.#fileBytes += run.pageBytes.at(-1) as number;
      }
    } catch (cause) {
      const message = `So many entries need a temporary file, and none can be written in ${tmpdir()} (${(cause as Error).message}). Set TMPDIR to a folder with room.`;
      throw new HowdahError("EIO", message, { cause });
    }
    this.#runs.push(run);
  }

  *#read({ start, pageBytes }: Run): Generator<T> {
    let position = start;
    for (const length of pageBytes) {
      const page = Buffer.allocUnsafe(length);
      position += readSync(this.#file as number, page, 0, length, position);
      for (const packed of JSON.parse(page.toString()) as Packed[]) yield this.#options.unpack(packed);
    }
  }
}

export function mapCounted<T, U>(values: Counted<T>, to: (value: T) => U): Counted<U> {
  return {
    length: values.length,
    *[Symbol.iterator](): Generator<U> {
      for (const value of values) yield to(value);
    },
  };
}

export function joinCounted<T>(groups: readonly Counted<T>[]): Counted<T> {
  return {
    length: groups.reduce((sum, { length }) => sum + length, 0),
    *[Symbol.iterator](): Generator<T> {
      for (const group of groups) yield* group;
    },
  };
}

/** No other process can open it, and it is gone when this one is, however that ends. */
function openNamelessFile(): number {
  const path = join(tmpdir(), `howdah-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return file;
}

function* merge<T>(runs: readonly Iterator<T>[], compare: (one: T, other: T) => number): Generator<T> {
  /** The one that comes next is last. */
  const heads: Head<T>[] = [];
  const advance = (rest: Iterator<T>, order: number): void => {
    const { done, value } = rest.next();
    if (done) return;
    let [low, high] = [0, heads.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = heads[middle] as Head<T>;
      if ((compare(value, other.value) || order - other.order) < 0) low = middle + 1;
      else high = middle;
    }
    heads.splice(low, 0, { order, rest, value });
  };
  runs.forEach(advance);
  for (let head = heads.pop(); head; head = heads.pop()) {
    yield head.value;
    advance(head.rest, head.order);
  }
}
