import { sentence } from "../../../contracts/reporter.ts";
import type { SinkContext } from "../../../contracts/sink.ts";
import type { CursorMirror } from "./cursor-mirror.ts";
import { type FileCursors, parseCursor } from "./file-cursors.ts";

/** For each channel, how many of its sinks are reading a mirror. */
const inheriting = new WeakMap<SinkContext["channel"], number>();

/** Whether a memory channel's sinks may have unfinished files that its cursors do not name yet. */
export function isAdopting(channel: SinkContext["channel"]): boolean {
  return (inheriting.get(channel) ?? 0) > 0;
}

/**
 * Takes over the unfinished files whose sink is gone: it was renamed or removed, or it died with a memory channel.
 * Gives their paths.
 */
export async function adoptLeftovers(
  { channel, sinksOfChannel, report }: SinkContext,
  store: string,
  cursors: FileCursors,
  mirror: CursorMirror | undefined,
): Promise<string[]> {
  const paths: string[] = [];
  const count = (change: number): unknown => inheriting.set(channel, (inheriting.get(channel) ?? 0) + change);
  count(1);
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
  count(-1);
  return paths;
}
