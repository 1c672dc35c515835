/**
 * Each folder that is owed a marker has a cursor. It is committed with the folder's events, so no crash can leave
 * events whose folder is forgotten. The sinks of a channel share these cursors, and the one that wrote last owns each.
 */
import { isCount, parseJsonCursor } from "../../../common/cursor-json.ts";
import type { Cursors, CursorUpdate, EventId } from "../../../contracts/cursors.ts";

export interface MarkerCursor {
  readonly sink: string;
  /** The first moment after the folder's time range. */
  readonly end: number;
  /** How many events the folder has got since its last marker. */
  readonly events: number;
  /** Names the latest batch with events there. */
  readonly batch: string;
  /** Whether the first of them came when that time, or a later one, had been marked. */
  readonly isLate: boolean;
}

/** A batch's events in one folder. */
export interface FolderEvents {
  readonly end: number;
  readonly events: number;
}

const VERSION = 1;
export const MARKER_CURSORS = "marker";

export class MarkerCursors {
  readonly #sink: string;
  readonly #prefix: string;
  /** Holds the end of the latest time range that has a marker. */
  readonly #markedName: string;

  constructor(sink: string, store: string, folderTemplate: string) {
    this.#sink = sink;
    this.#prefix = `${MARKER_CURSORS} ${store} `;
    this.#markedName = `${MARKER_CURSORS}s ${store} ${folderTemplate}`;
  }

  /** By the marker's path. */
  all(cursors: Cursors): [path: string, cursor: MarkerCursor][] {
    const paths = [...cursors.keys()]
      .filter((name) => name.startsWith(this.#prefix))
      .map((name) => name.slice(this.#prefix.length));
    return paths.map((path) => [path, this.#get(cursors, path) as MarkerCursor]);
  }

  /** For a batch's commit. `onLate` is told how many of its events are late. */
  storing(
    folders: ReadonlyMap<string, FolderEvents>,
    first: EventId,
    onLate: (events: number) => void,
  ): CursorUpdate {
    return (current) => {
      let late = 0;
      const entries = Array.from(folders, ([path, { end, events }]) => {
        const before = this.#get(current, path) ?? { events: 0, isLate: end <= this.#markedThrough(current) };
        if (before.isLate) late += events;
        const batch = `${first.epoch}-${first.sequence}`;
        return this.#entry(path, {
          sink: this.#sink,
          end,
          events: before.events + events,
          batch,
          isLate: before.isLate,
        });
      });
      onLate(late);
      return entries;
    };
  }

  /** For markers that were written for these cursors. Events that came meanwhile are late, and need another. */
  marked(written: readonly [string, MarkerCursor][], onLate: (events: number) => void): CursorUpdate {
    return (current) => {
      let late = 0;
      const entries = written.map(([path, then]) => {
        const now = this.#get(current, path);
        if (!now || now.batch === then.batch) return this.#entry(path, undefined);
        const events = Math.max(now.events - then.events, 0);
        if (!now.isLate) late += events;
        return this.#entry(path, { ...now, events, isLate: true });
      });
      onLate(late);
      const through = Math.max(this.#markedThrough(current), ...written.map(([, { end }]) => end));
      return [...entries, [this.#markedName, JSON.stringify({ version: VERSION, through })]];
    };
  }

  #markedThrough(cursors: Cursors): number {
    const text = cursors.get(this.#markedName);
    if (text === undefined) return -Infinity;
    return parseJsonCursor<{ through: number }>("The cursor of the markers", text, VERSION, ({ through }) =>
      isCount(through),
    ).through;
  }

  #get(cursors: Cursors, path: string): MarkerCursor | undefined {
    const text = cursors.get(this.#prefix + path);
    if (text === undefined) return undefined;
    return parseJsonCursor<MarkerCursor>(
      `The cursor of ${path}`,
      text,
      VERSION,
      ({ sink, end, events, batch }) =>
        typeof sink === "string" && typeof batch === "string" && [end, events].every(isCount),
    );
  }

  #entry(path: string, cursor: MarkerCursor | undefined): [string, string | undefined] {
    return [this.#prefix + path, cursor && JSON.stringify({ version: VERSION, ...cursor })];
  }
}
