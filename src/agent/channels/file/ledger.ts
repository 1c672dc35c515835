import { join } from "node:path";
import type { Files } from "../../../journal/files.ts";
import { requireVersion } from "../../../journal/format.ts";
import { readSnapshot, writeSnapshot } from "../../../journal/snapshot.ts";
import { SpanSet } from "../../common/span-set.ts";
import { type Change, Checkpoint } from "../../proto/channel.gen.ts";
import { applyCursors, type CursorChange } from "../rules.ts";
import { VERSION } from "./record.ts";

/** Not `checkpoint`, which is the name of a file of Flume's. */
export const checkpointIn = (folder: string): string => join(folder, "ledger");

/** The most that the encoding adds to a cursor's name and value. */
const CURSOR_OVERHEAD_BYTES = 12;

const bytesOf = (name: string, value: string | undefined): number =>
  value === undefined ? 0 : Buffer.byteLength(name) + Buffer.byteLength(value) + CURSOR_OVERHEAD_BYTES;

/** The sum of a channel's durable changes. It holds no events, so it does not grow with the backlog. */
export class Ledger {
  readonly cursors = new Map<string, string>();
  readonly taken = new SpanSet();
  nextSequence = 0;
  /** Every change before this position in the journal is counted. */
  position = 0;
  /** No event before this position is still held. */
  head = 0;
  /** About the size of a checkpoint. */
  bytes = 0;

  /** The ledger as of the folder's checkpoint, or an empty one. */
  static async read(files: Files, folder: string): Promise<Ledger> {
    const ledger = new Ledger();
    const path = checkpointIn(folder);
    const position = await readSnapshot(files, path, (record) => {
      const { version, nextSequence, taken, cursors, head } = Checkpoint.decode(record);
      requireVersion(path, version, VERSION);
      for (const span of taken) ledger.taken.add(span);
      ledger.#setCursors(cursors);
      ledger.nextSequence = nextSequence;
      ledger.head = head;
    });
    ledger.position = position ?? 0;
    return ledger;
  }

  /** How many events the channel holds. */
  get size(): number {
    return this.nextSequence - this.taken.count;
  }

  /** `next` is the position after the change's record. */
  apply({ put, taken, cursors }: Change, next: number): void {
    if (put) this.nextSequence = put.span.end;
    if (taken) this.taken.add(taken);
    this.#setCursors(cursors);
    this.position = next;
  }

  /** The most that `bytes` can be after these changes. */
  bytesWith(changes: readonly Change[]): number {
    let { bytes } = this;
    for (const { cursors } of changes)
      for (const cursor of cursors) bytes += Math.max(0, this.#growthBy(cursor));
    return bytes;
  }

  /** A copy that also counts changes which are not in the journal. */
  with(changes: readonly Change[]): Ledger {
    const { nextSequence, position, head, bytes } = this;
    const state = { cursors: new Map(this.cursors), taken: new SpanSet(this.taken.spans) };
    const copy = Object.assign(new Ledger(), { ...state, nextSequence, position, head, bytes });
    for (const change of changes) copy.apply(change, position);
    return copy;
  }

  /** Saves the ledger as it is at the moment of the call. */
  write(files: Files, folder: string): Promise<void> {
    const { nextSequence, head, position } = this;
    const cursors = Array.from(this.cursors, ([name, value]) => ({ name, value }));
    const taken = [...this.taken.spans];
    const record = Checkpoint.encode({ version: VERSION, nextSequence, head, taken, cursors });
    return writeSnapshot(files, checkpointIn(folder), position, [record]);
  }

  #setCursors(changes: readonly CursorChange[]): void {
    for (const change of changes) {
      this.bytes += this.#growthBy(change);
      applyCursors(this.cursors, [change]);
    }
  }

  #growthBy({ name, value }: CursorChange): number {
    return bytesOf(name, value) - bytesOf(name, this.cursors.get(name));
  }
}
