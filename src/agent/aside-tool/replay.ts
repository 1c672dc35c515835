/** `howdah aside replay`: queues what is set aside, and sees to it that a flow takes it. */
import { stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { type Abortable, sleep } from "../../base/deadline.ts";
import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import { FolderLock } from "../../journal/folder-lock.ts";
import { makePrivateFolder, unlessMissing } from "../aside/folder.ts";
import { RECORDS_SUFFIX } from "../aside/record.ts";
import { countRecords } from "../aside/record-file.ts";
import { ReplayQueue } from "../aside/replay-queue.ts";
import type { Log } from "../contracts/reporter.ts";
import { REPLAY_POLL_MS } from "../runtime/replay/replayer.ts";
import { Importer } from "./importer.ts";
import {
  type AsideOptions,
  filesOf,
  openPlaces,
  type Places,
  recordFilesIn,
  TAKEN_PREFIX,
} from "./places.ts";
import { ReplayFlow } from "./stand-in.ts";

const POLL_MS = 50;
/** A sink closes a file of records within half a minute. */
const CLOSING_MS = 40_000;

export interface ReplayOptions extends AsideOptions, Abortable {
  /** A source whose interceptors the events that a sink rejected go through first. */
  through?: string | undefined;
  /** How long to wait with no progress. The default is five minutes. */
  timeoutMs?: number | undefined;
  /** Hears of a wait that may be long. */
  onWait?(message: string): void;
  /** For the flow that it runs if the agent is stopped. */
  log: Log;
}

export interface ReplayOutcome {
  /** How many events went into the flow. Those that are still bad are set aside anew. */
  readonly replayed: number;
  /** How many events the local store holds afterwards. */
  readonly inLocalStore: number;
  /** Of a stopped agent: how many events its sinks have left in its channels. */
  readonly undelivered: number;
}

/** Sends each event that an agent has set aside through its flow again, once. */
export async function replaySetAside(options: ReplayOptions): Promise<ReplayOutcome> {
  const places = await openPlaces(options);
  try {
    const { through } = options;
    if (through !== undefined && !places.plan.sources.some(({ name }) => name === through))
      throw new HowdahError("ERR_CONFIG", `The agent has no source ${through}.`);
    await requireOwner(places);
    return await new ReplayRun(places, options).run();
  } catch (error) {
    throw places.secrets.hideIn(error);
  } finally {
    await places.close();
  }
}

/** Root could do the work, and would leave files that the agent cannot open. */
async function requireOwner({ plan, store }: Places): Promise<void> {
  const claims = plan.channels.flatMap(({ component, settings }) => component.claims?.(settings) ?? []);
  for (const folder of [store.folder, ...claims.map(({ what }) => what)]) {
    const owner = (await stat(folder).catch(unlessMissing(undefined)))?.uid ?? 0;
    if (owner !== 0 && process.getuid?.() === 0)
      throw new HowdahError(
        "ERR_REPLAY",
        `${folder} belongs to user ${owner}. Run this as that user, not as root.`,
      );
  }
}

function tryLock(folder: string): Promise<FolderLock | undefined> {
  return FolderLock.acquire(folder).catch((error: unknown) => {
    if (codeOf(error) !== "ERR_LOCKED") throw error;
    return undefined;
  });
}

async function isLocked(folder: string): Promise<boolean> {
  const lock = await tryLock(folder);
  await lock?.release();
  return !lock;
}

class ReplayRun {
  readonly #places: Places;
  readonly #options: ReplayOptions;
  readonly #queue: ReplayQueue;
  #standIn: ReplayFlow | undefined;
  #standsInAt: number | undefined;
  #queued = 0;

  constructor(places: Places, options: ReplayOptions) {
    this.#places = places;
    this.#options = options;
    this.#queue = new ReplayQueue(places.store.folder);
  }

  async run(): Promise<ReplayOutcome> {
    const { folder } = this.#places.store;
    const imports = join(folder, "import");
    await makePrivateFolder(imports);
    const lock = await this.#lock(imports);
    let undelivered = 0;
    try {
      await this.#untilClosed();
      if (!this.#places.isSinksOnly) await this.#queueLocal();
      await this.#queueFromSinks(new Importer(imports, this.#queue, this.#options.through));
      await this.#untilReplayed();
      this.#standIn?.drain();
      await this.#until(() => this.#standIn?.isDelivering && this.#standIn.backlog, "the sinks to deliver");
      undelivered = this.#standIn?.backlog ?? 0;
    } finally {
      await this.#standIn?.stop();
      await lock.release();
    }
    const refused = (await this.#queue.files()).filter(({ isRefused }) => isRefused);
    for (const file of refused)
      this.#options.onProblem(`Cannot replay ${file.path}: ${await this.#queue.refusalOf(file)}`);
    return {
      replayed: Math.max(0, this.#queued - (await countRecords(refused.map(({ path }) => path)))),
      inLocalStore: await countRecords(await recordFilesIn(folder)),
      undelivered,
    };
  }

  async #lock(folder: string): Promise<FolderLock> {
    let lock: FolderLock | undefined;
    await this.#until(async () => {
      lock = await tryLock(folder);
      return !lock;
    }, "another replay to end");
    return lock as FolderLock;
  }

  async #queueLocal(): Promise<void> {
    const paths = await recordFilesIn(this.#places.store.folder);
    const earlier = await this.#queue.files();
    this.#queued += await countRecords([...paths, ...earlier.map(({ path }) => path)]);
    const files = paths.map((path) => ({ path, id: basename(path, RECORDS_SUFFIX) }));
    await this.#queue.add([...earlier.filter(({ isRefused }) => isRefused), ...files], this.#options.through);
  }

  async #queueFromSinks(importer: Importer): Promise<void> {
    const { onProblem } = this.#options;
    // All are listed first, so that events which are set aside anew are not taken again.
    const work = [];
    for (const place of this.#places.sinkPlaces) {
      await importer.recover(place);
      for (const name of await filesOf(place, onProblem)) {
        if (!place.folder.isInUse(name)) work.push({ place, name });
        else
          onProblem(`${place.folder.uri}/${name} is left for a later replay, as its sink has not closed it.`);
      }
    }
    let bytes = 0;
    for (const { place, name } of work) {
      try {
        const size = await importer.import(place, name);
        this.#queued += size.events;
        bytes += size.bytes;
      } catch (error) {
        await importer.recover(place);
        if (codeOf(error) !== "ENOENT")
          onProblem(`Cannot replay ${place.folder.uri}/${name}: ${messageOf(error)}`);
      }
      // A sink's folder may hold far more than this machine has room for.
      if (bytes < this.#places.store.maxBytes / 4) continue;
      await this.#untilReplayed();
      bytes = 0;
    }
  }

  /** Gives the sinks time to finish the files that are open now, which they may have left in a crash. */
  async #untilClosed(): Promise<void> {
    const { signal, timeoutMs = Infinity } = this.#options;
    const endsAt = performance.now() + Math.min(timeoutMs, CLOSING_MS);
    for (const { folder } of this.#places.sinkPlaces) {
      const names = (): Promise<string[]> => folder.names().catch(() => []);
      const open = (await names()).filter((name) => !name.startsWith(TAKEN_PREFIX) && folder.isInUse(name));
      if (open.length > 0)
        this.#options.onWait?.(`Waiting for the sink to close its files in ${folder.uri}.`);
      while (performance.now() < endsAt && (await names()).some((name) => open.includes(name))) {
        if (this.#hasFileChannel) await this.#standInIfNeeded();
        await sleep(4 * POLL_MS, { signal });
      }
    }
  }

  async #untilReplayed(): Promise<void> {
    await this.#until(async () => {
      const { length } = await this.#queue.waiting();
      if (length > 0) await this.#standInIfNeeded();
      return length;
    }, "the flow to take the events. They stay queued, and the agent replays them when it can");
    this.#standsInAt = undefined;
  }

  get #hasFileChannel(): boolean {
    return this.#places.plan.channels.some(({ type }) => type === "file" || type === "spillablememory");
  }

  /** A file channel's lock shows whether the agent is running. With none, it has a moment to take the queue's. */
  async #standInIfNeeded(): Promise<void> {
    const { plan, secrets } = this.#places;
    const { log, hadoopConf = {} } = this.#options;
    this.#standsInAt ??= performance.now() + (this.#hasFileChannel ? 0 : 3 * REPLAY_POLL_MS);
    if (this.#standIn || performance.now() < this.#standsInAt) return;
    if (this.#hasFileChannel || !(await isLocked(this.#queue.folder))) {
      this.#standIn = await ReplayFlow.start(plan, {
        hadoopConf,
        hideSecrets: (text) => secrets.hide(text),
        log: (entry) => log({ ...entry, message: secrets.hide(entry.message) }),
      });
    }
    this.#standsInAt = performance.now() + 3 * REPLAY_POLL_MS;
  }

  /** Waits until `left` gives nothing. Any change in what it gives is progress. */
  async #until(left: () => unknown, what: string): Promise<void> {
    const { signal, timeoutMs = 300_000 } = this.#options;
    let [last, changedAt] = [undefined as unknown, 0];
    for (let now = await left(); now; now = await left()) {
      if (now !== last) [last, changedAt] = [now, performance.now()];
      if (performance.now() - changedAt > timeoutMs)
        throw new HowdahError("ERR_TIMEOUT", `Waited ${timeoutMs / 1000} s for ${what}.`);
      await sleep(POLL_MS, { signal });
    }
  }
}
