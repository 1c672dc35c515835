/**
 * Runs the model's histories so that a seed always gives the same one, races included.
 *
 * The folders and their content are real. What is left to chance on a real machine comes from the seed: how long
 * each call to the file system takes, when notices arrive, the files' times, and which inode a new file gets. Time
 * is simulated, so a history never waits.
 */
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { basename, dirname } from "node:path";
import { Transform } from "node:stream";
import zlib from "node:zlib";
import { type Machine, randomOf, replacing } from "./machine.ts";

const { fstatSync } = fs;
const EPOCH = 1.8e12;
const HUNG_MS = 600_000;

interface Inode {
  readonly ino: number;
  readonly born: number;
  modified: number;
  changed: number;
  handles: number;
  isDeleted: boolean;
}

/** zlib's streams work on other threads, and end when they please. */
function inflaterOf({ finishFlush }) {
  let [input, given] = [Buffer.alloc(0), 0];
  return new Transform({
    transform(chunk, _, done) {
      input = Buffer.concat([input, chunk]);
      const { buffer, engine } = zlib.inflateRawSync(input, { info: true, finishFlush });
      this.bytesWritten = engine.bytesWritten;
      this.push(buffer.subarray(given));
      given = buffer.length;
      if (engine.bytesWritten < input.length) this.push(null);
      done();
    },
  });
}

export class Simulation implements Machine {
  readonly root = fs.existsSync("/dev/shm") ? "/dev/shm" : undefined;
  readonly #random: () => number;
  /** How often a call is held up, as on a busy machine. */
  readonly #stalls: number;
  /** The step of the file system's clock. */
  readonly #tickMs: number;
  /** As `statfs` gives it: ext4, or NFS. */
  readonly #type: number;
  /** The latest first. */
  readonly #timers = [];
  /** By the real inode. */
  readonly #inodes = new Map<number, Inode>();
  readonly #watchers = new Set<{ folder: string; listener }>();
  #now = 0;
  #noticedAt = 0;

  constructor(seed: number) {
    this.#random = randomOf(`machine ${seed}`);
    this.#stalls = [0, 0.02, 0.1, 0.3][Math.floor(this.#random() * 4)];
    this.#tickMs = this.#random() < 0.5 ? 0.001 : 4;
    this.#type = this.#random() < 0.5 ? 0xef53 : 0x6969;
  }

  run(work) {
    return replacing(this.#replacements(), async () => {
      let isOver = false;
      const outcome = work();
      outcome.catch(() => {}).then(() => (isOver = true));
      // Each step waits until all that the one before has set off is done.
      await new Promise((resolve) => {
        const step = () => {
          const timer = this.#timers.pop();
          if (isOver || !timer || timer.at > HUNG_MS) return resolve();
          this.#now = timer.at;
          setImmediate(step);
          timer.ring();
        };
        setImmediate(step);
      });
      return isOver ? outcome : undefined;
    });
  }

  sleep(ms) {
    return new Promise((resolve) => this.#after(ms, resolve));
  }

  delay() {
    const isStalled = this.#random() < this.#stalls;
    return this.sleep(isStalled ? 40 * this.#random() ** 4 : 0.1 * this.#random());
  }

  async write(path, bytes, flag = "w") {
    if (flag === "w" || !fs.existsSync(path)) await this.#change(path, () => fs.writeFileSync(path, ""));
    if (bytes.length > 0) await this.#change(path, () => fs.appendFileSync(path, bytes));
  }

  async rename(from, to) {
    await this.delay();
    this.#unlink(to);
    fs.renameSync(from, to);
    this.#inodeOf(fs.lstatSync(to)).changed = this.#fileTime;
    for (const path of [from, to]) this.#notify("rename", path);
  }

  async remove(path) {
    await this.delay();
    this.#unlink(path);
    fs.unlinkSync(path);
    this.#notify("rename", path);
  }

  async link(target, path) {
    await this.delay();
    fs.symlinkSync(target, path);
    this.#notify("rename", path);
  }

  async copyTime(from, to) {
    const { modified } = this.#inodeOf(fs.statSync(from));
    await this.#change(to, () => {});
    this.#inodeOf(fs.statSync(to)).modified = modified;
  }

  get #fileTime() {
    return EPOCH + Math.floor(this.#now / this.#tickMs) * this.#tickMs;
  }

  async #change(path, change) {
    await this.delay();
    const isNew = !fs.existsSync(path);
    change();
    Object.assign(this.#inodeOf(fs.statSync(path)), { modified: this.#fileTime, changed: this.#fileTime });
    this.#notify(isNew ? "rename" : "change", path);
  }

  #unlink(path) {
    const stats = fs.lstatSync(path, { throwIfNoEntry: false });
    if (stats) Object.assign(this.#inodeOf(stats), { isDeleted: true, changed: this.#fileTime });
  }

  /** A new file gets the lowest number that is free, as on ext4. */
  #inodeOf(stats): Inode {
    const known = this.#inodes.get(stats.ino);
    if (known && (!known.isDeleted || known.handles > 0)) return known;
    const used = [...this.#inodes.values()].filter((each) => !each.isDeleted || each.handles > 0);
    let ino = 1;
    while (used.some((each) => each.ino === ino)) ino++;
    const now = this.#fileTime;
    const inode = { ino, born: now, modified: now, changed: now, handles: 0, isDeleted: false };
    this.#inodes.set(stats.ino, inode);
    return inode;
  }

  #disguise(stats, { bigint = false } = {}) {
    const { ino, born, modified, changed } = this.#inodeOf(stats);
    const ns = (ms) => BigInt(Math.round(ms * 1000)) * 1000n;
    if (!bigint) return Object.assign(stats, { ino, mtimeMs: modified });
    return Object.assign(stats, { ino, birthtimeNs: ns(born), mtimeNs: ns(modified), ctimeNs: ns(changed) });
  }

  /** Notices come in their order. */
  #notify(kind, path) {
    for (const watcher of this.#watchers) {
      if (watcher.folder !== dirname(path)) continue;
      this.#noticedAt = Math.max(this.#noticedAt, this.#now + this.#random() ** 4);
      const tell = () => this.#watchers.has(watcher) && watcher.listener(kind, basename(path));
      this.#after(Math.max(this.#noticedAt - this.#now, 0), tell);
    }
  }

  #after(ms, ring) {
    const timer = { at: this.#now + ms, ring, unref: () => timer };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return timer;
  }

  /** A call is made at some time after it is asked for, and its result comes later still. */
  #later(call) {
    return async (...args) => {
      await this.delay();
      try {
        return call(...args);
      } finally {
        await this.delay();
      }
    };
  }

  #open(path, flags = "r", mode = 0o666) {
    const fd = fs.openSync(path, flags, mode);
    const inode = this.#inodeOf(fstatSync(fd));
    inode.handles++;
    let isOpen = true;
    const whileOpen = (call) =>
      this.#later((...args) => {
        if (isOpen) return call(...args);
        throw Object.assign(new Error("file closed"), { code: "EBADF" });
      });
    return {
      fd,
      read: whileOpen((...args) => ({ bytesRead: fs.readSync(fd, ...args) })),
      write: whileOpen((...args) => ({ bytesWritten: fs.writeSync(fd, ...args) })),
      writev: whileOpen((...args) => ({ bytesWritten: fs.writevSync(fd, ...args) })),
      stat: whileOpen((options) => this.#disguise(fstatSync(fd), options)),
      sync: async () => {},
      datasync: async () => {},
      close: this.#later(() => {
        if (!isOpen) return;
        isOpen = false;
        inode.handles--;
        fs.closeSync(fd);
      }),
    };
  }

  #replacements() {
    const plainCalls = ["chmod", "mkdir", "readFile", "rename", "rm"];
    const clear = (timer) =>
      this.#timers.includes(timer) && this.#timers.splice(this.#timers.indexOf(timer), 1);
    const setInterval = (ring, ms) => {
      if (ms <= HUNG_MS) throw new Error("The simulation has no timers that repeat");
      return this.#after(ms, ring);
    };
    const watch = (folder, listener) => {
      const watcher = { folder, listener };
      this.#watchers.add(watcher);
      return Object.assign(new EventEmitter(), { close: () => this.#watchers.delete(watcher) });
    };
    return [
      [
        fs.promises,
        {
          ...Object.fromEntries(plainCalls.map((name) => [name, this.#later(fs[`${name}Sync`])])),
          statfs: this.#later(() => ({ type: this.#type })),
          realpath: this.#later(fs.realpathSync.native),
          readdir: this.#later((path) => fs.readdirSync(path).sort()),
          stat: this.#later((path, options) => this.#disguise(fs.statSync(path), options)),
          lstat: this.#later((path, options) => this.#disguise(fs.lstatSync(path), options)),
          open: this.#later((...args) => this.#open(...args)),
        },
      ],
      [fs, { watch, fstatSync: (fd, options) => this.#disguise(fstatSync(fd), options) }],
      [zlib, { createInflateRaw: inflaterOf }],
      [Date, { now: () => Math.floor(EPOCH + this.#now) }],
      [performance, { now: () => this.#now }],
      [
        globalThis,
        {
          setTimeout: (ring, ms) => this.#after(Math.max(ms, 1), ring),
          setInterval,
          clearTimeout: clear,
          clearInterval: clear,
        },
      ],
    ];
  }
}
