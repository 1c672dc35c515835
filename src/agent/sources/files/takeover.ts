/** Cursors are named after their source. These move them when the source is renamed, and drop them on request. */
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { SourceContext } from "../../contracts/source.ts";
import type { Position } from "./position.ts";
import { positionsIn } from "./position-store.ts";
import { decodeCursor } from "./progress.ts";

const CURSOR = /^source\/(?<source>.+?)\/(?<id>\d+@.*)$/s;

export const cursorPrefixOf = (source: string): string => `source/${source}/`;

/** Takes the cursors of sources that have left the config, for the files that are this source's now. */
export async function takeOverCursors(
  { name, sourceNames, output, report }: SourceContext,
  isOurs: (position: Position) => boolean,
): Promise<void> {
  const moves = new Map<string, string>();
  const formerNames = new Set<string>();
  const held = output.cursors.flatMap((cursors) =>
    Array.from(cursors, (entry) => [...entry, cursors] as const),
  );
  for (const [cursor, value, cursors] of held) {
    const { source, id } = CURSOR.exec(cursor)?.groups ?? {};
    if (source === undefined || sourceNames.includes(source) || cursors.has(cursorPrefixOf(name) + id))
      continue;
    if (!isOurs(decodeCursor(cursor, value) as Position)) continue;
    moves.set(cursor, cursorPrefixOf(name) + id);
    formerNames.add(source);
  }
  if (moves.size === 0) return;
  await output.setCursors(function* (current) {
    for (const [from, to] of moves) {
      if (!current.has(from) || current.has(to)) continue;
      yield [to, current.get(from)];
      yield [from, undefined];
    }
  });
  report.info(
    `Goes on where the former source ${[...formerNames].join(", ")} had got to. Files: ${moves.size}.`,
  );
}

/** The name of the file in which a source saves its positions, in a folder that it may share. */
export const trackerNameOf = (source: string): string => `.howdah-${encodeURIComponent(source)}.json`;

/** The same for the positions that such sources saved in that folder, which serve a memory channel. */
export async function takeOverTrackers(
  folder: string,
  { name, sourceNames }: SourceContext,
  isOurs: (position: Position) => boolean,
): Promise<void> {
  const own = positionsIn(join(folder, trackerNameOf(name)));
  const inUse = sourceNames.map(trackerNameOf);
  for (const file of await readdir(folder).catch(() => [])) {
    if (!/^[.]howdah-.*[.]json$/.test(file) || inUse.includes(file)) continue;
    const former = positionsIn(join(folder, file));
    const positions = await former.load();
    const ours = positions.filter(([, position]) => isOurs(position));
    if (ours.length === 0) continue;
    await own.save([...new Map([...ours, ...(await own.load())])]);
    await former.save(positions.filter((entry) => !ours.includes(entry)));
  }
}

/** Removes the source's cursors, but for the ids that it `keeps`. */
export function dropCursors({ name, output }: SourceContext, keeps: (id: string) => boolean): Promise<void> {
  const prefix = cursorPrefixOf(name);
  return output.setCursors((current) =>
    [...current.keys()]
      .filter((cursor) => cursor.startsWith(prefix) && !keeps(cursor.slice(prefix.length)))
      .map((cursor) => [cursor, undefined]),
  );
}
