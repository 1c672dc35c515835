const MAX_RUN = 512;
/** From this size on, the cache misses of a search cost more than a table of names does. */
const INDEXED_SIZE = 4096;

/** Orders names as HDFS does, by their UTF-8 bytes taken as signed, which puts all of ASCII last. */
export function compareNames(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let index = 0; index < shared; index++) {
    const left = a.charCodeAt(index);
    const right = b.charCodeAt(index);
    if (left !== right) return rankOf(left) - rankOf(right);
  }
  return a.length - b.length;
}

function rankOf(unit: number): number {
  if (unit < 0x80) return unit + 0x20000;
  const isSurrogate = unit >= 0xd800 && unit < 0xe000;
  return isSurrogate ? unit + 0x10000 : unit;
}

/**
 * A folder's entries, sorted by name. They are kept in short runs, so that adding one to a huge folder
 * moves few others, and an entry costs one pointer.
 */
export class Children<Entry extends { readonly name: string }> {
  /** None is empty. */
  readonly #runs: Entry[][] = [];
  #byName: Map<string, Entry> | undefined;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  get(name: string): Entry | undefined {
    if (this.#size >= INDEXED_SIZE)
      this.#byName ??= new Map(Array.from(this, (entry) => [entry.name, entry]));
    if (this.#byName) return this.#byName.get(name);
    const run = this.#runs[this.#runFor(name)];
    const entry = run?.[indexFor(run, name)];
    return entry?.name === name ? entry : undefined;
  }

  /** Adds an entry whose name is not taken. */
  add(entry: Entry): void {
    this.#size++;
    this.#byName?.set(entry.name, entry);
    const lastRun = this.#runs.at(-1);
    // Checkpoints and numbered files arrive in order, and need no search.
    if (!lastRun || compareNames((lastRun.at(-1) as Entry).name, entry.name) < 0) {
      if (lastRun && lastRun.length < MAX_RUN) lastRun.push(entry);
      else this.#runs.push([entry]);
      return;
    }
    const at = this.#runFor(entry.name);
    const run = this.#runs[at] as Entry[];
    run.splice(indexFor(run, entry.name), 0, entry);
    if (run.length > MAX_RUN) this.#runs.splice(at + 1, 0, run.splice(MAX_RUN / 2));
  }

  /** Removes an entry that is there. */
  remove({ name }: Entry): void {
    this.#size--;
    this.#byName?.delete(name);
    const at = this.#runFor(name);
    const run = this.#runs[at] as Entry[];
    run.splice(indexFor(run, name), 1);
    if (run.length === 0) this.#runs.splice(at, 1);
  }

  /** Up to `limit` entries that sort after `after`, and how many follow those. */
  page(after: string, limit: number): { entries: Entry[]; remaining: number } {
    const entries: Entry[] = [];
    let remaining = 0;
    for (const [at, run] of this.#runs.slice(this.#runFor(after)).entries()) {
      let from = at === 0 ? indexFor(run, after) : 0;
      if (run[from]?.name === after) from++;
      const taken = run.slice(from, from + limit - entries.length);
      entries.push(...taken);
      remaining += run.length - from - taken.length;
    }
    return { entries, remaining };
  }

  *[Symbol.iterator](): Generator<Entry> {
    for (const run of this.#runs) yield* run;
  }

  /** The first run that ends at or after `name`. */
  #runFor(name: string): number {
    const runs = this.#runs;
    return firstAtOrAfter(name, runs.length, (at) => ((runs[at] as Entry[]).at(-1) as Entry).name);
  }
}

function indexFor(run: readonly { name: string }[], name: string): number {
  return firstAtOrAfter(name, run.length, (at) => (run[at] as { name: string }).name);
}

function firstAtOrAfter(name: string, count: number, nameAt: (index: number) => string): number {
  let low = 0;
  for (let high = count; low < high; ) {
    const middle = (low + high) >>> 1;
    if (compareNames(nameAt(middle), name) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
