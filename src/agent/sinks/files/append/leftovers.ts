import { sentence } from "../../../contracts/reporter.ts";
import type { SinkContext } from "../../../contracts/sink.ts";
import type { CursorMirror } from "./cursor-mirror.ts";
import { type FileCursors, parseCursor } from "./file-cursors.ts";

/**
 * Takes over the unfinished files whose sink is gone: it was renamed or removed, or it died with a memory channel.
 * Gives their paths.
 */
export async function adoptLeftovers(
  { sinksOfChannel, report }: SinkContext,
  store: string,
  cursors: FileCursors,
  mirror: CursorMirror | undefined,
): Promise<string[]> {
  const paths: string[] = [];
  try {
    const orphans = cursors.orphans(sinksOfChannel);
    for (const other of new Set(orphans.map(({ cursor }) => cursor.store))) {
      if (other === store) paths.push(...(await cursors.adoptOrphans(sinksOfChannel, store)));
      else
        report.info(
          `A former sink's files on ${other} are left to a sink of this channel that writes there.`,
        );
    }
  } catch (error) {
    report.warn(`Cannot take over a former sink's files until the next start. ${sentence(error)}`);
  }
  await mirror?.inherit(async (inherited) => {
    const adopt = async ([path, text]: [string, string]): Promise<void> => {
      // After a reload, the memory channel is still there, with a better cursor.
      if (cursors.get(path)) return cursors.mirror(path);
      await cursors.set(path, { ...parseCursor(path, text), isChannelLost: true });
      paths.push(path);
    };
    await Promise.all(Array.from(inherited, adopt));
  });
  return paths;
}
