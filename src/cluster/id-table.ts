const PAGE_SIZE = 32;

/**
 * A map for ids that are given out in order. Neighbours share a page, so an entry costs a third of what it does
 * in a `Map`, and a restart hashes one id in 32.
 */
export class IdMap<Value> {
  /** None is empty. */
  readonly #pages = new Map<number, (Value | undefined)[]>();

  get(id: number): Value | undefined {
    return this.#pages.get(pageOf(id))?.[id % PAGE_SIZE];
  }

  set(id: number, value: Value): void {
    let page = this.#pages.get(pageOf(id));
    if (!page) {
      page = new Array(PAGE_SIZE);
      this.#pages.set(pageOf(id), page);
    }
    page[id % PAGE_SIZE] = value;
  }

  /** Deletes an id that is there. */
  delete(id: number): void {
    const page = this.#pages.get(pageOf(id)) as (Value | undefined)[];
    page[id % PAGE_SIZE] = undefined;
    if (page.every((value) => value === undefined)) this.#pages.delete(pageOf(id));
  }

  /** The map may change meanwhile. */
  *values(): Generator<Value> {
    for (const page of this.#pages.values()) for (const value of page) if (value !== undefined) yield value;
  }

  forEach(visit: (value: Value, id: number) => void): void {
    for (const [number, page] of this.#pages) {
      for (let index = 0; index < PAGE_SIZE; index++) {
        const value = page[index];
        if (value !== undefined) visit(value, number * PAGE_SIZE + index);
      }
    }
  }
}

/** Entries by their own ids. */
export class IdTable<Entry extends { readonly id: number }> extends IdMap<Entry> {
  add(entry: Entry): void {
    this.set(entry.id, entry);
  }

  remove({ id }: Entry): void {
    this.delete(id);
  }
}

function pageOf(id: number): number {
  return Math.floor(id / PAGE_SIZE);
}
