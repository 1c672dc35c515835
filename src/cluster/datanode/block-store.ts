import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import type { Checksum } from "../../hdfs/proto/data-transfer.gen.ts";
import type { Files } from "../../journal/files.ts";
import { Inventory } from "./inventory.ts";
import { dataPathOf, folderOf, type Replica, SUMS_HEADER_BYTES, sumsPathOf } from "./replica.ts";
import { ReplicaFiles } from "./replica-files.ts";
import { ReplicaReader } from "./replica-reader.ts";
import { repairOpenReplica } from "./replica-repair.ts";
import { ReplicaWriter } from "./replica-writer.ts";

export interface BlockStoreOptions {
  folder: string;
  files: Files;
  warn(message: string): void;
  /** That of the folder, if the caller has had it taken beforehand. */
  inventory?: Promise<Inventory> | undefined;
}

export interface NewReplica {
  id: number;
  stamp: number;
  checksum: Checksum;
  isCopy?: boolean;
}

/** The replicas of one DataNode. Whatever opens, replaces or removes one is called inside `withBlock`. */
export class BlockStore {
  readonly replicas: Inventory;
  /** Called when a replica comes, goes, or has a new stamp or state. */
  onChange: (replica: Replica, isRemoved: boolean) => void = () => {};
  readonly #root: string;
  readonly #files: Files;
  readonly #warn: (message: string) => void;
  readonly #folders = new Map<string, Promise<void>>();
  readonly #writers = new Map<number, ReplicaWriter>();
  readonly #turns = new Map<number, Promise<unknown>>();
  #usedBytes = 0;

  private constructor({ folder, files, warn }: BlockStoreOptions, replicas: Inventory) {
    this.replicas = replicas;
    this.#root = folder;
    this.#files = files;
    this.#warn = warn;
  }

  static async open(options: BlockStoreOptions): Promise<BlockStore> {
    const { folder, files, inventory = Inventory.take(files, folder) } = options;
    const store = new BlockStore(options, await inventory);
    await files.makeFolder(folder);
    const unfinished: Replica[] = [];
    store.replicas.forEach((replica) => {
      if (replica.open) unfinished.push(replica);
      else store.#usedBytes += replica.length;
    });
    for (const replica of unfinished) await store.#takeOver(replica);
    return store;
  }

  get usedBytes(): number {
    return this.#usedBytes;
  }

  space(): ReturnType<Files["space"]> {
    return this.#files.space(this.#root);
  }

  /** Runs `work` once all earlier work on the block has ended, so that what it checks stays true. */
  withBlock<T>(id: number, work: (replica: Replica | undefined) => Promise<T>): Promise<T> {
    const result = Promise.resolve(this.#turns.get(id)).then(() => work(this.replicas.get(id)));
    const turn: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#turns.get(id) === turn && this.#turns.delete(id));
    this.#turns.set(id, turn);
    return result;
  }

  async create({ id, stamp, checksum, isCopy }: NewReplica): Promise<ReplicaWriter> {
    if (this.replicas.get(id)) throw new HowdahError("EEXIST", `This DataNode already has block ${id}.`);
    const open = { kind: isCopy ? "copy" : "written", visibleLength: 0 } as const;
    const replica = { id, stamp, length: 0, open: { ...open } };
    let opened: ReplicaFiles | undefined;
    try {
      await this.#makeFolder(folderOf(this.#root, id));
      opened = await this.#openFiles(replica, "create");
      await opened.writeHeader({ checksum, syncedLength: 0 });
    } catch (error) {
      await opened?.close();
      await this.#removeFiles(replica);
      throw error;
    }
    this.replicas.add(replica);
    if (!isCopy) this.onChange(replica, false);
    return this.#writerOf(replica, opened, checksum);
  }

  /** Goes on with a replica whose writer has been stopped, under a new stamp and from `length`. */
  async reopen(replica: Replica, stamp: number, length: number): Promise<ReplicaWriter> {
    const writer = await this.#withHeader(replica, "update", (...parts) => this.#writerOf(replica, ...parts));
    try {
      await writer.resume(stamp, length);
      return writer;
    } catch (error) {
      await writer.close();
      throw error;
    }
  }

  async stopWriter(id: number): Promise<void> {
    await this.#writers.get(id)?.interrupt();
  }

  read(replica: Replica): Promise<ReplicaReader> {
    const writer = this.#writers.get(replica.id);
    const open = (): Promise<ReplicaReader> =>
      this.#withHeader(replica, "read", (...parts) => new ReplicaReader(replica, ...parts));
    // A writer that finishes renames the file of checksums.
    return writer ? open().catch(() => writer.idle.then(open)) : open();
  }

  async remove(replica: Replica): Promise<void> {
    await this.stopWriter(replica.id);
    await this.#removeFiles(replica);
    this.replicas.remove(replica);
    this.#usedBytes -= replica.length;
    if (replica.open?.kind !== "copy") this.onChange(replica, true);
  }

  #writerOf(replica: Replica, opened: ReplicaFiles, checksum: Checksum): ReplicaWriter {
    const writer = new ReplicaWriter({
      files: this.#files,
      root: this.#root,
      replica,
      opened,
      checksum,
      onGrowth: (bytes) => {
        this.#usedBytes += bytes;
      },
      onChange: () => this.onChange(replica, false),
      onClose: () => this.#writers.delete(replica.id),
    });
    this.#writers.set(replica.id, writer);
    return writer;
  }

  #openFiles(replica: Replica, mode: "read" | "update" | "create"): Promise<ReplicaFiles> {
    return ReplicaFiles.open(this.#files, this.#root, replica, mode);
  }

  async #withHeader<T>(
    replica: Replica,
    mode: "read" | "update",
    make: (opened: ReplicaFiles, checksum: Checksum) => T,
  ): Promise<T> {
    const opened = await this.#openFiles(replica, mode);
    try {
      return make(opened, (await opened.readHeader()).checksum);
    } catch (error) {
      await opened.close();
      throw error;
    }
  }

  /** The checksums go last: while they exist, a restart finds the replica and it is removed again. */
  async #removeFiles(replica: Replica): Promise<void> {
    await this.#files.remove(dataPathOf(this.#root, replica.id));
    await this.#files.remove(sumsPathOf(this.#root, replica));
  }

  /** Deals with a replica that an earlier run left open. */
  async #takeOver(replica: Replica): Promise<void> {
    if (await this.#isStillborn(replica)) {
      await this.#removeFiles(replica);
      this.replicas.remove(replica);
    } else {
      await this.#repair(replica);
      this.#usedBytes += replica.length;
    }
  }

  /** Whether a crash came before the replica could hold anything that was acknowledged. */
  async #isStillborn(replica: Replica): Promise<boolean> {
    if (replica.open?.kind === "copy") return true;
    return (await this.#files.size(sumsPathOf(this.#root, replica))) < SUMS_HEADER_BYTES;
  }

  /** One bad replica must not keep the others from being served. */
  async #repair(replica: Replica): Promise<void> {
    try {
      const opened = await this.#openFiles(replica, "update");
      replica.length = await repairOpenReplica(opened).finally(() => opened.close());
      replica.open = { kind: "found", visibleLength: replica.length };
    } catch (error) {
      if (codeOf(error) === "ERR_FORMAT_VERSION") throw error;
      this.#warn(`Nothing can be read of unfinished block ${replica.id}. ${messageOf(error)}`);
      // Damage lasts, so the replica counts as empty. Any other failure may pass, and must not cost its bytes.
      const isLost = ["ERR_DAMAGED", "ENOENT"].includes(codeOf(error) ?? "");
      replica.open = { kind: isLost ? "found" : "unreadable", visibleLength: 0 };
    }
  }

  #makeFolder(folder: string): Promise<void> {
    let made = this.#folders.get(folder);
    if (!made) {
      made = this.#files.makeFolder(folder);
      this.#folders.set(folder, made);
      made.catch(() => this.#folders.delete(folder));
    }
    return made;
  }
}
