import { HowdahError } from "../../../../base/errors.ts";
import { isCount, parseJsonCursor } from "../../../common/cursor-json.ts";
import type { Cursors, CursorTake, CursorUpdate } from "../../../contracts/cursors.ts";
import type { SinkContext } from "../../../contracts/sink.ts";
import type { CursorMirror } from "./cursor-mirror.ts";

/** What the channel knows of a file that is not finished. */
export interface FileCursor {
  /** The `uri` of the store that holds it once it is finished. */
  readonly store: string;
  /** Its name once it is finished. */
  readonly target: string;
  /** For a staged file, from which `target` is published: the `uri` of the store that holds the staged file. */
  readonly staging?: string;
  /** Of a staged file: whether all that is left to do is to delete it. */
  readonly isPublished?: boolean;
  /** Its inode number. No byte is written to a file until this is recorded. */
  readonly id?: number;
  /** Its committed length: the bytes whose events have left the channel. */
  readonly length: number;
  /** Where later batches end, recorded before it is written. The first release did not record this. */
  readonly pending?: readonly number[];
  /** Whether the file has the in-use bit until it is finished. */
  readonly hasInUseBit?: boolean;
  /** Whether the pending batches were in a memory channel that is gone, so that the file has their only copy. */
  readonly isChannelLost?: boolean;
}

const VERSION = 1;
const FILE_CURSOR = /^sink (\S+) file (.*)$/s;

/** One sink's cursors: one for each unfinished file, by its path, and one that counts the sink's commits. */
export class FileCursors {
  readonly #channel: SinkContext["channel"];
  readonly #mirror: CursorMirror | undefined;
  readonly #prefix: string;
  readonly #counterName: string;
  #commits: number;
  /** The cursor that was written last, which a busy file would otherwise parse again for each batch. */
  #latest: { cursor: FileCursor; text: string } | undefined;

  constructor(channel: SinkContext["channel"], sink: string, mirror?: CursorMirror) {
    this.#channel = channel;
    this.#mirror = mirror;
    this.#prefix = `sink ${sink} file `;
    this.#counterName = `sink ${sink} commits`;
    this.#commits = Number(channel.cursors.get(this.#counterName) ?? 0);
  }

  /** Throws if one of the cursors cannot be read. */
  paths(): string[] {
    const names = [...this.#channel.cursors.keys()].filter((name) => name.startsWith(this.#prefix));
    return names.map((name) => name.slice(this.#prefix.length)).filter((path) => this.get(path));
  }

  get(path: string, cursors: Cursors = this.#channel.cursors): FileCursor | undefined {
    const text = cursors.get(this.#prefix + path);
    if (text === undefined) return undefined;
    return text === this.#latest?.text ? this.#latest.cursor : parseCursor(path, text);
  }

  async set(path: string, cursor: FileCursor | undefined): Promise<void> {
    await this.#channel.setCursors(() => [this.#entry(path, cursor)]);
    await this.mirror(path);
  }

  /** Writes a cursor again, and gives it. That settles whether a commit that failed has reached the channel's disk. */
  async settle(path: string): Promise<FileCursor> {
    await this.#channel.setCursors((current) => [this.#entry(path, this.#existing(path, current))]);
    return this.#existing(path, this.#channel.cursors);
  }

  /** Records where the batches that are about to be written will end, with the file's `id` and `hasInUseBit`. */
  async recordPending(path: string, ends: readonly number[], identity: Partial<FileCursor>): Promise<void> {
    await this.#channel.setCursors((current) => {
      const cursor = this.#existing(path, current);
      // A durable channel has all these batches again after a crash, so only where the last ends matters.
      const pending = [...(cursor.pending ?? []), ...ends].slice(this.#channel.persistsCursors ? -1 : 0);
      return [this.#entry(path, { ...cursor, ...identity, pending })];
    });
    await this.mirror(path);
  }

  /**
   * Commits a take with the new lengths of its files. If it `follows` a commit that may still be under way, it
   * fails unless that one succeeds: its lengths include that one's bytes.
   */
  commit(take: CursorTake, lengths: readonly [string, number][], follows: boolean): Promise<void> {
    const previous = String(this.#commits);
    const count = String(++this.#commits);
    const update: CursorUpdate = (current) => {
      if (follows && current.get(this.#counterName) !== previous) {
        throw new HowdahError("ERR_COMMIT", "The channel refused the commit of an earlier batch.");
      }
      const files = lengths.map(([path, length]) => {
        const { pending = [], ...cursor } = this.#existing(path, current);
        return this.#entry(path, { ...cursor, length, pending: pending.filter((end) => end > length) });
      });
      return [[this.#counterName, count], ...files];
    };
    // The mirror knows these lengths already, as ends of pending batches.
    return take.commit(update);
  }

  /** Whether any sink of the channel has a cursor for this file. */
  isKnown(path: string): boolean {
    return [...this.#channel.cursors.keys()].some((name) => FILE_CURSOR.exec(name)?.[2] === path);
  }

  /** The files of the sinks that have left the config. */
  orphans(
    sinks: readonly string[],
    cursors: Cursors = this.#channel.cursors,
  ): { sink: string; path: string; cursor: FileCursor }[] {
    return [...cursors].flatMap(([name, text]) => {
      const [, sink, path = ""] = FILE_CURSOR.exec(name) ?? [];
      return sink === undefined || sinks.includes(sink)
        ? []
        : [{ sink, path, cursor: parseCursor(path, text) }];
    });
  }

  /** Takes over the orphans in one store, and gives their paths. If several sinks try, each file goes to one. */
  async adoptOrphans(sinks: readonly string[], store: string): Promise<string[]> {
    let paths: string[] = [];
    await this.#channel.setCursors((current) => {
      const orphans = this.orphans(sinks, current).filter(({ cursor }) => cursor.store === store);
      paths = orphans.map(({ path }) => path);
      return orphans.flatMap(({ sink, path, cursor }) => [
        [`sink ${sink} commits`, undefined] as const,
        [`sink ${sink} file ${path}`, undefined] as const,
        this.#entry(path, cursor),
      ]);
    });
    return paths;
  }

  /** With a memory channel, copies the cursor to disk. */
  mirror(path: string): Promise<void> | undefined {
    return this.#mirror?.save(path, this.#channel.cursors.get(this.#prefix + path));
  }

  #existing(path: string, current: Cursors): FileCursor {
    const cursor = this.get(path, current);
    if (!cursor) throw new HowdahError("ERR_CLOSED", `${path} was abandoned.`);
    return cursor;
  }

  #entry(path: string, cursor: FileCursor | undefined): [string, string | undefined] {
    this.#latest = cursor && { cursor, text: JSON.stringify({ version: VERSION, ...cursor }) };
    return [this.#prefix + path, this.#latest?.text];
  }
}

/** The final paths in `store` of the files that any sink of a channel has begun and not finished, staged ones too. */
export function unfinishedTargets(cursors: Cursors, store: string): string[] {
  return [...cursors].flatMap(([name, text]) => {
    const path = FILE_CURSOR.exec(name)?.[2];
    const cursor = path === undefined ? undefined : parseCursor(path, text);
    return cursor?.store === store ? [cursor.target] : [];
  });
}

export function parseCursor(path: string, text: string): FileCursor {
  return parseJsonCursor<FileCursor>(
    `The cursor of ${path}`,
    text,
    VERSION,
    ({ store, target, length, pending = [] }) =>
      typeof store === "string" &&
      typeof target === "string" &&
      Array.isArray(pending) &&
      [length, ...pending].every(isCount),
  );
}
