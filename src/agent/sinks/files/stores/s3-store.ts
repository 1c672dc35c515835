import type { Abortable } from "../../../../base/deadline.ts";
import { HowdahError } from "../../../../base/errors.ts";
import type { S3Client } from "../../../s3/client.ts";
import type { ObjectStore, StoredObject } from "./object-store.ts";
import type { StoreCalls } from "./store-calls.ts";

export class S3Store implements ObjectStore {
  readonly uri: string;
  readonly home = "/";
  readonly #client: S3Client;
  readonly #calls: StoreCalls;
  readonly #stopWatching: () => void;

  constructor(client: S3Client, calls: StoreCalls) {
    this.uri = client.uri;
    this.#client = client;
    this.#calls = calls;
    this.#stopWatching = calls.watchProgress(() => client.bytesMoved);
  }

  create(path: string, bytes: Buffer | AsyncIterable<Buffer>): Promise<void> {
    const content = Buffer.isBuffer(bytes) ? [bytes] : bytes;
    return this.#call("write", path, (key, options) => this.#client.create(key, content, options));
  }

  exists(path: string): Promise<boolean> {
    return this.#call("look at", path, (key, options) => this.#client.exists(key, options));
  }

  abortUploads(path: string): Promise<void> {
    return this.#call("abort the uploads of", path, (key, options) =>
      this.#client.abortUploads(key, options),
    );
  }

  overwrite(path: string, bytes: Buffer): Promise<void> {
    return this.#call("write", path, (key, options) => this.#client.overwrite(key, bytes, options));
  }

  read(path: string): Promise<Buffer> {
    return this.#call("read", path, (key, options) => this.#client.read(key, options));
  }

  async list(prefix: string): Promise<StoredObject[]> {
    const objects = await this.#call("list", prefix, (key, options) => this.#client.list(key, options));
    return objects.map(({ key, size, mtimeMs }) => ({ path: `/${key}`, size, mtimeMs }));
  }

  remove(path: string): Promise<void> {
    return this.#call("delete", path, (key, options) => this.#client.remove(key, options));
  }

  interrupt(reason: unknown): void {
    this.#calls.interrupt(reason);
  }

  close(): Promise<void> {
    this.#stopWatching();
    this.interrupt(new HowdahError("ERR_CLOSED", `The sink has closed ${this.uri}.`));
    return this.#client.close();
  }

  async #call<T>(
    verb: string,
    path: string,
    call: (key: string, options: Abortable) => Promise<T>,
  ): Promise<T> {
    // SeaweedFS takes a backslash for a slash, so with one a header could lead out of the sink's folder.
    if (path.split(/[/\\]/).includes(".."))
      throw new HowdahError(
        "EINVAL",
        `${this.uri}${path} has a part that some servers take for the folder above.`,
      );
    return this.#calls.run(`${verb} ${this.uri}${path}`, (options) => call(path.slice(1), options));
  }
}
