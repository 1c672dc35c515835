/** Cursors are named after their source. These move them when the source is renamed, and drop them on request. */
import type { SourceContext } from "../../component.ts";
import type { Position } from "./position.ts";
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
  for (const [cursor, value] of output.cursors.flatMap((cursors) => [...cursors])) {
    const { source, id } = CURSOR.exec(cursor)?.groups ?? {};
    if (source === undefined || sourceNames.includes(source)) continue;
    if (!isOurs(decodeCursor(cursor, value) as Position)) continue;
    moves.set(cursor, cursorPrefixOf(name) + id);
    formerNames.add(source);
  }
  if (moves.size === 0) return;
  await output.setCursors(function* (current) {
    for (const [from, to] of moves) {
      if (!current.has(from)) continue;
      if (!current.has(to)) yield [to, current.get(from)];
      yield [from, undefined];
    }
  });
  report.info(
    `Goes on where the former source ${[...formerNames].join(", ")} had got to. Files: ${moves.size}.`,
  );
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
