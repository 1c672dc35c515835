/**
 * A folder is locked by listening on a local socket named after it. The system frees that however the
 * process ends, and others can ask the holder for a note, which therefore is never stale.
 *
 * On Linux the socket's name belongs to one network namespace, and a second container would not see it. There
 * the holder also takes the kernel's lock on the folder, which is freed in the same way.
 */
import { once } from "node:events";
import { opendir, rm, stat } from "node:fs/promises";
import { connect, createServer, type Server, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { type Abortable, withDeadline } from "../base/deadline.ts";
import { codeOf, HowdahError } from "../base/errors.ts";
import { flockFolder } from "./flock.ts";

/** Linux's abstract names and Windows' pipes vanish with their process. Elsewhere a socket file stays. */
const NAMESPACES: Partial<Record<NodeJS.Platform, string>> = { linux: "\0", win32: "\\\\.\\pipe\\" };
const NAMESPACE = NAMESPACES[process.platform];

async function socketOf(folder: string): Promise<string> {
  const { dev, ino } = await stat(folder, { bigint: true });
  const name = `${NAMESPACE ?? "/tmp/"}howdah-lock-${dev}-${ino}`;
  // Some Node releases pad an abstract name to its full length and others do not; this one needs no padding.
  return process.platform === "linux" ? name.padEnd(108, "-") : name;
}

export class FolderLock {
  readonly #server: Server = createServer((socket) => this.#answer(socket)).unref();
  /** Kept open so that, if the folder is deleted, no new one gets its inode and with it this lock. */
  #pin: { close(): Promise<void> } | undefined;
  readonly #askers = new Set<Socket>();
  #note: string | undefined;

  private constructor() {}

  /** Locks a folder that exists, or fails with `ERR_LOCKED`. */
  static async acquire(folder: string): Promise<FolderLock> {
    const path = await socketOf(folder);
    if (NAMESPACE === undefined) await removeIfStale(path);
    const lock = new FolderLock();
    try {
      await once(lock.#server.listen({ path, exclusive: true }), "listening");
      lock.#server.on("error", () => {});
      lock.#pin = await (process.platform === "linux" ? flockFolder(folder) : opendir(folder));
      if (!lock.#pin) throw inUse(folder);
    } catch (cause) {
      await lock.release();
      throw codeOf(cause) === "EADDRINUSE" ? inUse(folder) : cause;
    }
    return lock;
  }

  /** Waits for the note of whoever holds the lock. Undefined if nobody does, or they let go first. */
  static async ask(
    folder: string,
    { timeoutMs, signal }: Abortable & { timeoutMs: number },
  ): Promise<string | undefined> {
    const socket = connect(await socketOf(folder));
    const onTimeout = (): HowdahError =>
      new HowdahError(
        "ERR_LOCKED",
        `${folder} is in use by a howdah that gave no answer in ${timeoutMs} ms. Stop that one, or choose another folder.`,
      );
    const note = text(socket).catch(() => "");
    return (
      (await withDeadline(note, { timeoutMs, signal, onTimeout }).finally(() => socket.destroy())) ||
      undefined
    );
  }

  /** Sets the note, for those who are waiting and those who ask later. */
  announce(note: string): void {
    this.#note = note;
    for (const socket of this.#askers) if (socket.writable) socket.end(note);
  }

  async release(): Promise<void> {
    if (!this.#server.listening) return;
    const closed = once(this.#server.close(), "close");
    for (const socket of this.#askers) socket.destroy();
    await Promise.all([closed, this.#pin?.close()]);
  }

  #answer(socket: Socket): void {
    this.#askers.add(socket);
    socket
      .on("error", () => {})
      .on("close", () => this.#askers.delete(socket))
      .resume();
    if (this.#note !== undefined) socket.end(this.#note);
  }
}

function inUse(folder: string): HowdahError {
  const message = `${folder} is in use by a running howdah, perhaps in another container. Stop that one, or choose another folder.`;
  return new HowdahError("ERR_LOCKED", message);
}

async function removeIfStale(path: string): Promise<void> {
  const socket = connect(path);
  await once(socket, "connect").catch(async (error: unknown) => {
    if (codeOf(error) === "ECONNREFUSED") await rm(path, { force: true });
  });
  socket.destroy();
}
