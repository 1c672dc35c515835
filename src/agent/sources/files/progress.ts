import { HowdahError } from "../../../base/errors.ts";
import { EventBatch } from "../../../flume/events/batch.ts";
import { isCount, parseJsonCursor } from "../../common/cursor-json.ts";
import type { CursorUpdate } from "../../contracts/cursors.ts";
import type { OutputOptions } from "../../contracts/source.ts";
import type { Position } from "./position.ts";

const VERSION = 1;

/** Starts a put. `reached` is the position that every channel has once it and the puts before it are stored. */
export type Send = (batch: EventBatch, options: OutputOptions, reached: Position | undefined) => void;

/** Gives what a position comes to in the file as it is now, or nothing if it is of other content. */
export type Carry = (position: Position) => Promise<Position | undefined>;

type PutExtras = Pick<OutputOptions, "origin" | "rejected">;

/** What one channel has of the file, counting the puts that are under way. */
interface Holding {
  position: Position | undefined;
  cursor: string | undefined;
}

/** How far each of a source's channels has got in one file. Each keeps that in a cursor, with its events. */
export class FileProgress {
  /** The offset up to which every channel has the events, not counting the puts that are under way. */
  storedOffset: number;
  readonly #name: string;
  readonly #channels: Holding[];
  readonly #send: Send;
  /** From the source's position file. It serves channels that forget their cursors, or that Flume overtook. */
  #saved: Position | undefined;

  constructor(name: string, cursors: (string | undefined)[], saved: Position | undefined, send: Send) {
    this.#name = name;
    this.#channels = cursors.map((cursor) => ({ cursor, position: decodeCursor(name, cursor) }));
    this.#saved = saved;
    this.#send = send;
    this.storedOffset = (this.position ?? saved)?.offset ?? 0;
  }

  /** Where to read from: the lowest of the channels' positions. Nothing if a channel has none. */
  get position(): Position | undefined {
    return this.#channels
      .map(({ position }) => position)
      .reduce((a, b) => a && b && (a.offset <= b.offset ? a : b));
  }

  /** Any position that is on record. Before `resume`, the file may not be the one that it was taken from. */
  get claim(): Position | undefined {
    return this.#channels.find(({ position }) => position?.offset)?.position ?? this.#saved ?? this.position;
  }

  /** The same, and a position that Flume has saved since. */
  get claims(): Position[] {
    const { claim } = this;
    const flumes = this.#saved?.head === undefined && this.#saved !== claim ? this.#saved : undefined;
    return [claim, flumes].filter((position) => position !== undefined);
  }

  /** The next position at which a channel joins in. A batch must not reach across it. */
  get nextJoin(): Position | undefined {
    const lowest = this.position?.offset ?? 0;
    const further = this.#channels.flatMap(({ position }) =>
      position && position.offset > lowest ? position : [],
    );
    return further.sort((a, b) => a.offset - b.offset)[0];
  }

  get boundary(): number {
    return this.nextJoin?.offset ?? Infinity;
  }

  /** Whether every channel has the file up to exactly that offset, by a position that has fingerprints. */
  isAt(offset: number): boolean {
    const saved = this.#saved;
    if (saved && saved.offset > offset) return false;
    return this.#channels.every(
      ({ position = saved }) => position?.offset === offset && position.head !== undefined,
    );
  }

  /** Keeps those positions of `source` that `carry` accepts. A channel that is left with none gets `otherwise`. */
  async resume(carry: Carry, otherwise?: Position, source: FileProgress = this): Promise<void> {
    const saved = source.#saved && (await carry(source.#saved));
    const positions: (Position | undefined)[] = [];
    for (const { position } of source.#channels) {
      const own = position && (await carry(position));
      positions.push((own && own.offset >= (saved?.offset ?? 0) ? own : saved) ?? otherwise);
    }
    this.#saved = undefined;
    for (const [index, channel] of this.#channels.entries()) channel.position = positions[index];
    this.storedOffset = this.position?.offset ?? 0;
    // Until the last channel's cursor is stored, the file has reached nothing new.
    for (const channel of this.#channels) {
      const reached = channel === this.#channels.at(-1) ? this.position : undefined;
      const isStored = channel.cursor === encode(channel.position);
      this.#store(EventBatch.empty, isStored ? [] : [channel], channel.position, reached);
    }
  }

  /** Puts the events that end at `position` into the channels that lack them. */
  put(batch: EventBatch, position: Position, extras: PutExtras = {}): void {
    const lacking = this.#channels.filter((channel) => (channel.position?.offset ?? -1) < position.offset);
    this.#store(batch, lacking, position, position, extras);
  }

  /** Removes the cursors. */
  erase(): void {
    const holders = this.#channels.filter(({ cursor }) => cursor !== undefined);
    this.#store(EventBatch.empty, holders, undefined, undefined);
  }

  #store(
    batch: EventBatch,
    into: Holding[],
    position: Position | undefined,
    reached?: Position,
    { origin, rejected }: PutExtras = {},
  ): void {
    const name = this.#name;
    const cursor = encode(position);
    const expected = into.map((channel) => channel.cursor);
    // Several puts are under way at once. If one fails, the next must not carry the cursor past its events.
    const cursors: CursorUpdate = (current) => {
      if (expected.includes(current.get(name))) return [[name, cursor]];
      throw new HowdahError("ERR_OUT_OF_TURN", "An earlier batch of the same file was not stored.");
    };
    for (const channel of into) {
      channel.position = position;
      channel.cursor = cursor;
    }
    const alreadyHeld = this.#channels.map((channel) => !into.includes(channel));
    this.#send(batch, { cursors, alreadyHeld, origin, rejected }, reached);
  }
}

function encode(position: Position | undefined): string | undefined {
  if (!position) return undefined;
  const { path, offset, head, tail, ahead, stamp } = position;
  return JSON.stringify({ version: VERSION, path, offset, head, tail, ahead, stamp });
}

export function decodeCursor(name: string, cursor: string | undefined): Position | undefined {
  if (cursor === undefined) return undefined;
  return parseJsonCursor<Position>(
    `The cursor ${name}`,
    cursor,
    VERSION,
    ({ path, offset }) => typeof path === "string" && isCount(offset),
  );
}
