/**
 * Staged files in an object store, for a channel that has no disk of its own. Each flush stores one object, a chunk,
 * at `PATH/OFFSET`. A chunk is created only if it is absent, so an empty one at a file's end shuts out its writer, as
 * the recovery of a lease does on HDFS.
 */
import { codeOf, HowdahError } from "../../../../base/errors.ts";
import type { ObjectStore, StoredObject } from "./object-store.ts";
import { fileMoved, OWNER_ONLY, type StagingStore, type StoreWriter } from "./store.ts";

/** A staged file's name is never used twice, so it needs no inode number to tell it from another. */
const ID = 1;
const REQUESTS_AT_ONCE = 4;
const OFFSET_DIGITS = 15;
const CHUNK_NAME = /\/\d{15}$/;

const chunkPath = (path: string, offset: number): string =>
  `${path}/${String(offset).padStart(OFFSET_DIGITS, "0")}`;
const offsetOf = (chunk: StoredObject): number => Number(chunk.path.slice(-OFFSET_DIGITS));

export class ChunkedStore implements StagingStore {
  readonly uri: string;
  readonly home: string;
  readonly #objects: ObjectStore;

  constructor(objects: ObjectStore) {
    this.uri = objects.uri;
    this.home = objects.home;
    this.#objects = objects;
  }

  async create(path: string): Promise<StoreWriter> {
    const unflushed: Buffer[] = [];
    let length = 0;
    let flushed = Promise.resolve();
    const flush = (): Promise<void> => {
      flushed = flushed.then(async () => {
        const bytes = Buffer.concat(unflushed.splice(0));
        if (bytes.length > 0) await this.#putChunk(path, length, bytes);
        length += bytes.length;
      });
      return flushed;
    };
    // Only the check after a flush matters, since a chunk of a deleted file does no harm.
    const checkNotMoved = async (maxAgeMs = 0): Promise<void> => {
      if (maxAgeMs === 0 && length > 0 && !(await this.stat(path))) throw fileMoved(this.uri + path);
    };
    return {
      id: ID,
      write: async (bytes) => void unflushed.push(bytes),
      flush,
      checkNotMoved,
      close: () => flush().then(() => checkNotMoved()),
      abandon: () => flushed.then(nothing, nothing),
    };
  }

  async isEncrypted(folder: string): Promise<boolean> {
    return (await this.#objects.isEncrypted?.(folder)) ?? false;
  }

  isRefusal(): boolean {
    return false;
  }

  async stat(path: string): ReturnType<StagingStore["stat"]> {
    return (await this.#objects.exists(chunkPath(path, 0))) ? { ino: ID, mode: OWNER_ONLY } : undefined;
  }

  async filesIn(folder: string): ReturnType<StagingStore["filesIn"]> {
    const paths = (await this.#chunksUnder(folder)).map(({ path }) => path.replace(CHUNK_NAME, ""));
    return Array.from(new Set(paths), (path) => ({ path, mode: OWNER_ONLY }));
  }

  async recover(path: string): Promise<number> {
    for (;;) {
      const chunks = await this.#chunksUnder(path);
      const last = chunks.at(-1);
      // Its first chunk is deleted first, so one that lacks it was being deleted.
      if (!last || offsetOf(chunks[0] as StoredObject) > 0) return 0;
      const length = offsetOf(last) + last.size;
      if (last.size === 0 || (await this.#createIfAbsent(chunkPath(path, length), Buffer.alloc(0))))
        return length;
    }
  }

  async *read(path: string, end: number): AsyncGenerator<Buffer> {
    const chunks = (await this.#chunksUnder(path)).filter((chunk) => offsetOf(chunk) < end);
    let length = 0;
    while (chunks.length > 0) {
      const reads = chunks.splice(0, REQUESTS_AT_ONCE).map((chunk) => this.#objects.read(chunk.path));
      for (const bytes of await Promise.all(reads)) {
        yield bytes.subarray(0, end - length);
        length += bytes.length;
      }
    }
    if (length < end) throw new HowdahError("EIO", `Chunks of ${this.uri}${path} are missing.`);
  }

  async remove(path: string): Promise<void> {
    const chunks = await this.#chunksUnder(path);
    // The first goes alone and first: a writer that still finds it has not been shut out.
    for (let count = 1; chunks.length > 0; count = REQUESTS_AT_ONCE)
      await Promise.all(chunks.splice(0, count).map((chunk) => this.#objects.remove(chunk.path)));
    await this.#objects.removeFolder?.(path);
  }

  interrupt(reason: unknown): void {
    this.#objects.interrupt(reason);
  }

  close(): Promise<void> {
    return this.#objects.close();
  }

  async #putChunk(path: string, offset: number, bytes: Buffer): Promise<void> {
    const chunk = chunkPath(path, offset);
    if (await this.#createIfAbsent(chunk, bytes)) return;
    // The answer to an earlier try may have been lost.
    if (!bytes.equals(await this.#objects.read(chunk))) throw fileMoved(this.uri + path);
  }

  async #createIfAbsent(path: string, bytes: Buffer): Promise<boolean> {
    try {
      await this.#objects.create(path, bytes, OWNER_ONLY);
      return true;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
      return false;
    }
  }

  async #chunksUnder(path: string): Promise<StoredObject[]> {
    return (await this.#objects.list(`${path}/`)).filter((object) => CHUNK_NAME.test(object.path));
  }
}

function nothing(): undefined {
  return undefined;
}
