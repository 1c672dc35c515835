import { join } from "node:path";
import { codeOf } from "../../base/errors.ts";
import type { Files } from "../../journal/files.ts";
import { IdMap, IdTable } from "../id-table.ts";
import { parseSumsName, type Replica } from "./replica.ts";

/** This leaves one of Node's four threads for the disk to the NameNode. */
const LISTINGS_AT_ONCE = 3;

/**
 * A DataNode's replicas by id. Those that an earlier run finished are two numbers each until one is asked for:
 * a million objects would cost a start a second, and every later collection some more.
 */
export class Inventory {
  readonly #inUse = new IdTable<Replica>();
  /** These two have the same ids: those of the replicas that are not in use. */
  readonly #stamps = new IdMap<number>();
  readonly #lengths = new IdMap<number>();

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
    const stamp = this.#stamps.get(id);
    if (stamp !== undefined) {
      this.#inUse.add(this.#finished(id, stamp));
      this.#stamps.delete(id);
      this.#lengths.delete(id);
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
    this.#stamps.forEach((stamp, id) => {
      visit(this.#finished(id, stamp));
    });
  }

  #finished(id: number, stamp: number): Replica {
    return { id, stamp, length: this.#lengths.get(id) as number, open: undefined };
  }

  #note(replica: Replica | undefined): void {
    if (replica?.open) this.#inUse.add(replica);
    if (!replica || replica.open) return;
    this.#stamps.set(replica.id, replica.stamp);
    this.#lengths.set(replica.id, replica.length);
  }
}
