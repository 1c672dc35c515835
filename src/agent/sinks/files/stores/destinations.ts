/** How a file is made to appear whole, on each kind of store. */
import { createHash, randomBytes } from "node:crypto";
import { posix } from "node:path";
import { codeOf, HowdahError } from "../../../../base/errors.ts";
import type { ObjectStore } from "./object-store.ts";
import type { AppendStore, Destination } from "./store.ts";

const MAX_NAME_BYTES = 255;
const MAX_KEY_BYTES = 1024;

/**
 * Writes under a hidden name and renames. That name is in the file's own folder, whose erasure-coding policy and
 * encryption zone it thereby takes. It is new for each try, so that nobody can rename another's half-written file.
 */
export function folderDestination(store: AppendStore): Destination {
  return {
    async prepare(path): Promise<void> {
      refuseIfLonger(posix.basename(path), MAX_NAME_BYTES);
      await store.makeFolder(posix.dirname(path)).catch((error: unknown) => {
        if (codeOf(error) !== "EEXIST") throw error;
        throw new HowdahError("ENOTDIR", `${store.uri}${posix.dirname(path)} is a file, and not a folder.`);
      });
    },
    has: async (path) => (await store.stat(path)) !== undefined,
    async put(path, bytes, mode): Promise<void> {
      const attempt = newAttempt(path);
      const writer = await store.createWhole(attempt, mode);
      try {
        for await (const chunk of bytes) await writer.write(chunk);
        await writer.close();
        await store.rename(attempt, path);
      } catch (error) {
        await writer.abandon().catch(() => {});
        await store.remove(attempt).catch(() => {});
        throw error;
      }
    },
    async discardAttempts(path): Promise<void> {
      if (!(await store.stat(posix.dirname(path)))) return;
      for (const file of await store.filesIn(posix.dirname(path)))
        if (file.path.startsWith(attemptPrefix(path))) await store.remove(file.path);
    },
  };
}

export function newAttempt(path: string): string {
  return `${attemptPrefix(path)}${randomBytes(4).toString("hex")}.tmp`;
}

/** It holds a hash of the file's name, which may itself be as long as a name can be. */
export function attemptPrefix(path: string): string {
  const hash = createHash("sha256").update(posix.basename(path)).digest("hex").slice(0, 16);
  return posix.join(posix.dirname(path), `_${hash}-`);
}

export function objectDestination(store: ObjectStore): Destination {
  return {
    async prepare(path): Promise<void> {
      if (store.removeFolder) refuseIfLonger(posix.basename(path), MAX_NAME_BYTES);
      else refuseIfLonger(path.slice(1), MAX_KEY_BYTES);
      // With wrong credentials, a wrong bucket or no store, events stay in the channel. The path is new, so this reads
      // nothing. `exists` would not do: S3's answer to HEAD is the same for a missing key and a missing bucket.
      await store.read(path).catch((error: unknown) => {
        if (codeOf(error) !== "ENOENT") throw error;
      });
    },
    has: (path) => store.exists(path),
    put: (path, bytes, mode) => store.create(path, bytes, mode),
    discardAttempts: (path) => store.abortUploads(path),
  };
}

function refuseIfLonger(name: string, maxBytes: number): void {
  if (Buffer.byteLength(name) > maxBytes)
    throw new HowdahError("ENAMETOOLONG", `The name ${name} is longer than ${maxBytes} bytes.`);
}
