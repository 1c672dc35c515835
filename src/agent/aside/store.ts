/**
 * The local store of events that were set aside: a dead letter queue, with a file for each batch that had any.
 *
 * A record must be durable before the commit that moves a cursor past its event, and must not count if that
 * commit never happens, since the event then comes again and may even pass. Writing it before or after the
 * commit gets one of the two wrong. So the file is written as a draft, the commit carries a cursor that names
 * it, and only then is it renamed. After a crash, the channel's cursors tell which drafts count.
 */
import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type Abortable, sleep, withDeadline } from "../../rpc/deadline.ts";
import { HowdahError, messageOf } from "../../rpc/errors.ts";
import type { Channel, CursorUpdate } from "../channels/channel.ts";
import { namesIn, renameDurably, spaceFor, unlessMissing, writePrivateFile } from "./folder.ts";
import { RECORDS_SUFFIX } from "./record.ts";
import { type AsideSettings, shortHash } from "./settings.ts";
import { SpaceMeter } from "./space.ts";

/** The rest of the cursor's name is the draft's path, and its value is the file's final path. */
const CURSOR_PREFIX = "aside draft 1 ";
const RETRY_MS = 200;

/** The channel whose commit decides whether a draft counts. */
export type Witness = Pick<Channel, "cursors" | "isDurable" | "setCursors">;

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
  /** Adds what the witness's commit must carry. */
  along(cursors: CursorUpdate | undefined): CursorUpdate | undefined;
  /** Keeps or removes the records once the commit has ended, and tells whether they were kept. */
  settle(isCommitted: boolean): Promise<boolean>;
}

export class AsideStore {
  #settings: AsideSettings;
  #space: SpaceMeter;
  /** Ends the names of a channel's drafts, so that agents which share a folder leave each other's alone. */
  readonly #endings = new WeakMap<Witness, string>();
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

  /** Settles the drafts that a crash left for a channel that has just opened. `identity` lasts across restarts. */
  async recover(channel: Witness, identity: string): Promise<void> {
    const { folder } = this.#settings;
    const ending = `.${shortHash(identity)}.draft`;
    this.#endings.set(channel, ending);
    for (const [name, path] of [...channel.cursors]) {
      if (name.startsWith(CURSOR_PREFIX)) await confirm(channel, name.slice(CURSOR_PREFIX.length), path);
    }
    // A folder that cannot be read is reported when an event needs it.
    for (const name of await namesIn(folder).catch(() => [])) {
      if (name.endsWith(ending)) await rm(join(folder, name), { force: true });
    }
  }

  async draft(records: Buffer, witness: Witness | undefined, options: DraftOptions): Promise<Draft> {
    const time = new Date().toISOString().replace(/[-:.]/g, "");
    const id = `${time}-${String(this.#drafts++ % 1e6).padStart(6, "0")}-${randomUUID().slice(-12)}`;
    const stem = join(this.#settings.folder, id);
    const [draft, path] = [
      stem + ((witness && this.#endings.get(witness)) ?? ".draft"),
      stem + RECORDS_SUFFIX,
    ];
    await this.#write(spaceFor(records.length), options, async () => {
      await writePrivateFile(draft, [records]);
      if (!witness?.isDurable) await renameDurably(draft, path);
    });
    if (!witness?.isDurable) {
      // Nothing would remember the commit, so here a crash may repeat a record, as it may the other events.
      return { along: (cursors) => cursors, settle: async (isCommitted) => isCommitted || discard(path) };
    }
    return {
      along: (cursors) => (current) => [...(cursors?.(current) ?? []), [CURSOR_PREFIX + draft, path]],
      settle: () =>
        witness.cursors.has(CURSOR_PREFIX + draft) ? confirm(witness, draft, path) : discard(draft),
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

async function confirm(witness: Witness, draft: string, path: string): Promise<true> {
  await renameDurably(draft, path).catch(unlessMissing(undefined));
  await witness.setCursors(() => [[CURSOR_PREFIX + draft, undefined]]);
  return true;
}

async function discard(path: string): Promise<false> {
  await rm(path, { force: true });
  return false;
}
