import { join } from "node:path";
import { codeOf } from "../../base/errors.ts";
import type { Files } from "../../journal/files.ts";
import { IdTable } from "../id-table.ts";
import { parseSumsName, type Replica } from "./replica.ts";

const PAGE_SIZE = 32;
/** This leaves one of Node's four threads for the disk to the NameNode. */
const LISTINGS_AT_ONCE = 3;
/** No stamp is negative. */
const ABSENT = -1;

/**
 * A DataNode's replicas by id. Those that an earlier run finished are two numbers each until one is asked for:
 * a million objects would cost a start a second, and every later collection some more.
 */
export class Inventory {
  readonly #inUse = new IdTable<Replica>();
  /** By the first id of the page, the stamp and the length of each replica. */
  readonly #pages = new Map<number, number[]>();

  /** Lists a DataNode's folder of blocks, which need not exist, and changes nothing there. */
  static async take(files: Files, root: string): Promise<Inventory> {
    const inventory = new Inventory();
    const names = await files.list(root).catch((error: unknown) => {
      if (codeOf(error) !== "ENOENT") throw error;
      return [];
    });
    const folders = names.filter((name) => /^[0-9a-f]{2}$/.test(name));
    async function listRest(): Promise<void> {
      for (let folder = folders.pop(); folder; folder = folders.pop())
        for (const name of await files.list(join(root, folder))) inventory.#note(parseSumsName(name));
    }
    await Promise.all(Array.from({ length: LISTINGS_AT_ONCE }, listRest));
    return inventory;
  }

  get(id: number): Replica | undefined {
    const at = 2 * (id % PAGE_SIZE);
    const page = this.#pages.get(id - (id % PAGE_SIZE));
    if (page && page[at] !== ABSENT) {
      this.#inUse.add({ id, stamp: page[at] as number, length: page[at + 1] as number, open: undefined });
      page[at] = ABSENT;
    }
    return this.#inUse.get(id);
  }

  add(replica: Replica): void {
    this.#inUse.add(replica);
  }

  /** Removes a replica that `get` has given. */
  remove(replica: Replica): void {
    this.#inUse.remove(replica);
  }

  /** Shows each replica to `visit`, which must change none. */
  forEach(visit: (replica: Readonly<Replica>) => void): void {
    for (const replica of this.#inUse.values()) visit(replica);
    for (const [first, page] of this.#pages) {
      for (let at = 0; at < page.length; at += 2) {
        const stamp = page[at] as number;
        if (stamp !== ABSENT)
          visit({ id: first + at / 2, stamp, length: page[at + 1] as number, open: undefined });
      }
    }
  }

  #note(replica: Replica | undefined): void {
    if (replica?.open) this.#inUse.add(replica);
    if (!replica || replica.open) return;
    const index = replica.id % PAGE_SIZE;
    let page = this.#pages.get(replica.id - index);
    if (!page) {
      page = new Array<number>(2 * PAGE_SIZE).fill(ABSENT);
      this.#pages.set(replica.id - index, page);
    }
    page[2 * index] = replica.stamp;
    page[2 * index + 1] = replica.length;
  }
}
