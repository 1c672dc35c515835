/**
 * The local store of events that were set aside: a dead letter queue, with a file for each batch that had any.
 *
 * A record must be durable before the commit that moves a cursor past its event, and must not count if that
 * commit never happens, since the event then comes again and may even pass. Writing it before or after the
 * commit gets one of the two wrong. So the file is written as a draft, the commit carries a cursor that names
 * it, and only then is it renamed. After a crash, the channel's cursors tell which drafts count.
 *
 * A source's channels commit apart, and when a batch comes again for one that lags, an event may get another
 * verdict. So a draft counts for exactly the channels that committed it, and a replay gives its events to those.
 */
import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type Abortable, sleep, withDeadline } from "../../base/deadline.ts";
import { HowdahError, messageOf } from "../../base/errors.ts";
import type { CursorChannel, CursorUpdate } from "../contracts/cursors.ts";
import { namesIn, renameDurably, spaceFor, unlessMissing, writePrivateFile } from "./folder.ts";
import { encodeRecord, forChannels, RECORDS_SUFFIX } from "./record.ts";
import { readRecords } from "./record-file.ts";
import { type AsideSettings, shortHash } from "./settings.ts";
import { SpaceMeter } from "./space.ts";

/** The rest of the cursor's name is the draft's path, and its value is how many channels were to commit it. */
const CURSOR_PREFIX = "aside draft 1 ";
const RETRY_MS = 200;

/** A channel whose commit decides whether a draft counts for it. */
export interface CommittingChannel {
  readonly name: string;
  readonly part: Pick<CursorChannel, "cursors" | "persistsCursors" | "setCursors">;
}

export interface DraftOptions extends Abortable {
  /** How long to wait for space, or for a disk that fails. */
  readonly timeoutMs: number;
  /** For records that take the place of others, and so may exceed the bound. */
  readonly isReplay?: boolean | undefined;
  /** Hears why it has to wait. */
  onWait(error: unknown): void;
}

/** Records that are durable, and wait for their commit. */
export interface Draft {
  /** Adds what each channel's commit must carry. */
  along(cursors: CursorUpdate | undefined): CursorUpdate | undefined;
  /** Keeps or removes the records once every commit has ended, and tells whether they were kept. */
  settle(): Promise<boolean>;
}

export class AsideStore {
  #settings: AsideSettings;
  #space: SpaceMeter;
  /** Ends the names of a channel's drafts, so that agents which share a folder leave each other's alone. */
  readonly #endings = new WeakMap<CommittingChannel["part"], string>();
  /** Space is given out in order, or a batch could wait for ever for what the batches behind it hold. */
  #reserving: Promise<unknown> = Promise.resolve();
  #drafts = 0;

  constructor(settings: AsideSettings) {
    this.#settings = settings;
    this.#space = new SpaceMeter(settings.folder);
  }

  get settings(): AsideSettings {
    return this.#settings;
  }

  adjust(settings: AsideSettings): void {
    if (settings.folder !== this.#settings.folder) this.#space = new SpaceMeter(settings.folder);
    this.#settings = settings;
  }

  /** Settles the drafts that a crash left for the channels that are new here. An `identity` lasts across restarts. */
  async recover(channels: readonly (CommittingChannel & { readonly identity: string })[]): Promise<void> {
    const { folder } = this.#settings;
    for (const { part, identity } of channels.filter(({ part }) => !this.#endings.has(part))) {
      for (const name of [...part.cursors.keys()]) {
        if (name.startsWith(CURSOR_PREFIX)) await settle(name.slice(CURSOR_PREFIX.length), channels);
      }
      const ending = `.${shortHash(identity)}.draft`;
      // A folder that cannot be read is reported when an event needs it.
      for (const name of await namesIn(folder).catch(() => [])) {
        if (name.endsWith(ending)) await settle(join(folder, name), channels);
      }
      this.#endings.set(part, ending);
    }
  }

  async draft(
    records: Buffer,
    channels: readonly CommittingChannel[],
    options: DraftOptions,
  ): Promise<Draft> {
    const time = new Date().toISOString().replace(/[-:.]/g, "");
    const id = `${time}-${String(this.#drafts++ % 1e6).padStart(6, "0")}-${randomUUID().slice(-12)}`;
    const durable = channels.find(({ part }) => part.persistsCursors);
    const ending = this.#endings.get((durable ?? channels[0])?.part as CommittingChannel["part"]) ?? ".draft";
    const draft = join(this.#settings.folder, id + ending);
    // With no channel to remember the commit, a crash may repeat a record, as it may the other events.
    const path = durable ? draft : finalPathOf(draft);
    await this.#write(spaceFor(records.length), options, async () => {
      await writePrivateFile(draft, [records]);
      if (!durable) await renameDurably(draft, path);
    });
    const cursor = [CURSOR_PREFIX + path, String(channels.length)] as const;
    return {
      along: (cursors) =>
        channels.length === 0 ? cursors : (current) => [...(cursors?.(current) ?? []), cursor],
      settle: async () => channels.length === 0 || settle(path, channels),
    };
  }

  async #write(bytes: number, options: DraftOptions, write: () => Promise<void>): Promise<void> {
    const { signal, timeoutMs, isReplay } = options;
    const endsAt = performance.now() + timeoutMs;
    const space = this.#space;
    const keepTrying = async (attempt: () => Promise<void>): Promise<void> => {
      for (;;) {
        try {
          return await attempt();
        } catch (cause) {
          const error = cause instanceof HowdahError ? cause : this.#cannotWrite(cause);
          if (performance.now() >= endsAt) throw error;
          options.onWait(error);
          await sleep(RETRY_MS, { signal });
        }
      }
    };
    const earlier = isReplay ? Promise.resolve() : this.#reserving;
    const reserved = withDeadline(earlier, {
      signal,
      timeoutMs: Math.max(timeoutMs, RETRY_MS),
      onTimeout: () => this.#full(),
    }).then(() =>
      keepTrying(async () => {
        if (!(await space.reserve(bytes, isReplay ? Infinity : this.#settings.maxBytes))) throw this.#full();
      }),
    );
    if (!isReplay) this.#reserving = reserved.catch(() => earlier);
    await reserved;
    await keepTrying(write).finally(() => space.settle(bytes));
  }

  #full(): HowdahError {
    const { folder, maxBytes } = this.#settings;
    return new HowdahError(
      "ERR_ASIDE_FULL",
      `${folder} has no room for more bad events within aside.maxBytes (${maxBytes}). Mend their cause and run howdah aside replay, delete files there, or raise the limit.`,
    );
  }

  #cannotWrite(cause: unknown): HowdahError {
    const message = `Cannot set events aside in ${this.#settings.folder} (${messageOf(cause)}). Mend that, or set aside.dir.`;
    return new HowdahError("ERR_ASIDE_WRITE", message, { cause });
  }
}

function finalPathOf(draft: string): string {
  return draft.replace(/(\.\w+)?\.draft$/, RECORDS_SUFFIX);
}

/** Keeps a draft for the channels that have its cursor, and tells whether any has. A crash may cut it short. */
async function settle(draft: string, channels: readonly CommittingChannel[]): Promise<boolean> {
  const cursor = CURSOR_PREFIX + draft;
  const holders = channels.filter(({ part }) => part.cursors.has(cursor));
  if (holders.length === 0) {
    await rm(draft, { force: true });
    return false;
  }
  const isPartial = holders.length < Number(holders[0]?.part.cursors.get(cursor));
  if (isPartial) await narrow(draft, holders).catch(unlessMissing(undefined));
  await renameDurably(draft, finalPathOf(draft)).catch(unlessMissing(undefined));
  await Promise.all(holders.map(({ part }) => part.setCursors(() => [[cursor, undefined]])));
  return true;
}

async function narrow(draft: string, holders: readonly CommittingChannel[]): Promise<void> {
  const names = holders.map(({ name }) => name);
  const lines: Buffer[] = [];
  for await (const record of readRecords(draft))
    lines.push(encodeRecord(forChannels(record, names), record.time));
  await writePrivateFile(`${draft}.new`, [Buffer.concat(lines)]);
  await renameDurably(`${draft}.new`, draft);
}
