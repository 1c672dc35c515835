/** The agent of the model test: the real source on a real file channel, which can be stopped, killed and reloaded. */
import * as fs from "node:fs";
import { join } from "node:path";
import { Exit } from "../../../../src/agent/aside/exit.ts";
import { AsideStore } from "../../../../src/agent/aside/store.ts";
import { Reserve } from "../../../../src/agent/channels/file/reserve.ts";
import { Reporter } from "../../../../src/agent/contracts/reporter.ts";
import { ChannelProcessor } from "../../../../src/agent/runtime/channel-processor.ts";
import taildir from "../../../../src/agent/sources/taildir.ts";
import { diskFiles, privateFiles } from "../../../../src/journal/files.ts";
import { FolderLock } from "../../../../src/journal/folder-lock.ts";
import { MemoryDisk } from "../../../support/memory-disk.ts";
import { bodiesOf, openChannel } from "../../channels/file-channel-support.ts";
import { settingsOf } from "../source-rig.ts";

const nothing = async () => {};

/** No history cuts the power, fills a disk or starts a second agent. Guarding against those is most of a start's cost. */
export const SHORTCUTS = [
  [FolderLock, { acquire: async () => ({ release: nothing }) }],
  [Reserve.prototype, { growTo: nothing }],
  [diskFiles, { makeFolder: nothing, syncFolder: nothing }],
  [
    privateFiles,
    {
      open: async (path) => ({
        write: async (_, parts) => fs.writeFileSync(path, Buffer.concat(parts)),
        sync: nothing,
        close: nothing,
      }),
      rename: async (from, to) => fs.renameSync(from, to),
      syncFolder: nothing,
    },
  ],
];

export class ModelAgent {
  /** How often each line has come out of the channel. */
  readonly delivered = new Map<string, number>();
  /** The lines that this process has read, whether or not the channel had room for them. */
  readonly read = new Set<string>();
  readonly log: string[] = [];
  readonly #stateDir: string;
  readonly #keys;
  readonly #disk = new MemoryDisk();
  #channel;
  #running;
  #sink;

  constructor(machine, stateDir, keys) {
    this.#disk.beforeChange = () => machine.delay();
    this.#stateDir = stateDir;
    this.#keys = { ...keys, positionFile: join(stateDir, "positions.json") };
  }

  get isRunning() {
    return this.#running !== undefined;
  }

  async start({ drain = false, predecessors = [] } = {}) {
    this.#channel ??= await openChannel(this.#disk, { capacity: 40, maxFileSize: 1e6 });
    const report = new Reporter("source", ({ level, message }) => this.log.push(`${level} ${message}`));
    const share = (required) => {
      for (const body of bodiesOf({ batch: required })) this.read.add(body);
      return [{ required }];
    };
    const route = {
      interceptors: [],
      selector: { isRepeatable: true, share },
      channels: [{ part: this.#channel, report }],
    };
    const aside = new AsideStore({
      folder: join(this.#stateDir, "aside"),
      maxBytes: 1e6,
      maxFailuresInARow: 100,
    });
    const output = new ChannelProcessor(route, report, new Exit("r", aside, report));
    const context = { name: "r", report, output, drain, sourceNames: ["r"], predecessors };
    const source = await taildir.open(settingsOf(taildir, this.#keys), context);
    const stopping = new AbortController();
    this.#running = { source, stopping, ended: source.run(stopping.signal) };
  }

  async stop() {
    const source = await this.#halt();
    await source.close();
    await source.release?.();
  }

  async reload() {
    const source = await this.#halt();
    await source.close();
    await this.start({ predecessors: [source] });
    await source.release?.();
  }

  /** A stop, of which nothing reaches the disk. */
  async kill() {
    const source = await this.#halt();
    const before = `${this.#stateDir}.before`;
    const isWhole = (path) => !path.endsWith(".tmp");
    fs.cpSync(this.#stateDir, before, { recursive: true, preserveTimestamps: true, filter: isWhole });
    await source.close();
    await source.release?.();
    fs.rmSync(this.#stateDir, { recursive: true });
    fs.renameSync(before, this.#stateDir);
    this.read.clear();
  }

  /** While the sink is down, the channel fills. */
  async setSink(isUp) {
    if (!isUp) {
      this.#sink?.stopping.abort();
      await this.#sink?.ended;
      this.#sink = undefined;
    } else if (!this.#sink) {
      const stopping = new AbortController();
      this.#sink = { stopping, ended: this.#deliver(stopping.signal).catch(() => {}) };
    }
  }

  /** Reads what is left, as `--drain` does. */
  async finish() {
    await this.setSink(true);
    if (this.isRunning) await this.stop();
    await this.start({ drain: true });
    await this.#running.ended;
    await this.stop();
    await this.#channel.emptied({});
    await this.setSink(false);
    await this.#channel.close();
  }

  async #halt() {
    const { source, stopping, ended } = this.#running;
    this.#running = undefined;
    stopping.abort();
    await ended;
    return source;
  }

  async #deliver(signal) {
    for (;;) {
      const take = await this.#channel.take(100, { timeoutMs: Infinity, signal });
      for (const body of bodiesOf(take)) this.delivered.set(body, (this.delivered.get(body) ?? 0) + 1);
      await take.commit();
    }
  }
}
