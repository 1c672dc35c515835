import { stat } from "node:fs/promises";
import { basename, join, sep } from "node:path";
import { whereStateIs } from "../../contracts/reporter.ts";
import type { Source, SourceContext } from "../../contracts/source.ts";
import { PositionStore } from "../files/position-store.ts";
import { dropCursors, takeOverCursors } from "../files/takeover.ts";
import { isFileOf } from "./file-group.ts";
import { keepUnread } from "./keeping.ts";
import { flumePositionFile } from "./position-file.ts";
import { PositionLock } from "./position-lock.ts";
import { TailState } from "./tail-state.ts";
import { Tailer, type TailerOptions } from "./tailer.ts";

export interface TailOptions extends Omit<TailerOptions, "isOwn" | "sinceOf"> {
  readonly positionFile: string;
  readonly skipToEnd: boolean;
  readonly reread: string | undefined;
}

/** What each source has, until a successor takes it or the source is released. */
const held = new WeakMap<Source, TailState>();

const folderNameOf = (source: string): string => `source-${encodeURIComponent(source)}`;

/** Opens a `taildir` source with what an earlier run has left: on disk, in the channels, or open in this process. */
export async function openTail(options: TailOptions, context: SourceContext): Promise<Source> {
  const root = `${options.positionFile}.howdah.d`;
  const lock = await PositionLock.acquire(options.positionFile, root);
  try {
    return await openLocked(options, context, root, lock);
  } catch (error) {
    await lock.release();
    throw error;
  }
}

async function openLocked(
  options: TailOptions,
  context: SourceContext,
  root: string,
  lock: PositionLock,
): Promise<Source> {
  const { positionFile, groups } = options;
  const { report } = context;
  const folder = join(root, folderNameOf(context.name));
  const savedAt = (await stat(positionFile).catch(() => undefined))?.mtimeMs;
  report.info(whereStateIs("its positions", positionFile, savedAt === undefined));
  const isOurs = (path: string): boolean => groups.some((group) => isFileOf(group, path));
  const folders = context.sourceNames.map(folderNameOf);
  const isFormer = (name: string): boolean => !folders.includes(name);
  const predecessor = context.predecessors.find((source) => {
    const former = held.get(source);
    if (!former) return false;
    const name = basename(former.folder);
    return (
      name === basename(folder) ||
      (isFormer(name) && [...former.logs.values()].some((log) => isOurs(log.name.path)))
    );
  });
  const state =
    (predecessor && held.get(predecessor)) ?? (await TailState.loadOrTakeOver(folder, isFormer, isOurs));
  const format = flumePositionFile(positionFile, (id) => state.logs.get(id)?.last.inode);
  const store = new PositionStore(format, await format.load(), options.writePosInterval, report);
  const ownFiles = ["", ".tmp", ".howdah", ".howdah.tmp", ".howdah.d"].map((suffix) => positionFile + suffix);
  const tailerOptions: TailerOptions = {
    ...options,
    isOwn: (path) => ownFiles.includes(path) || path.startsWith(root + sep),
    sinceOf: (group) => state.since.get(group.text) as number,
  };
  async function start(skipToEnd: boolean): Promise<Tailer> {
    const tailer = new Tailer(tailerOptions, context, state, store);
    await tailer.start(skipToEnd);
    return tailer;
  }
  let unused: Tailer | undefined;
  let running: Tailer | undefined;
  try {
    await state.moveTo(folder);
    await takeOverCursors(context, ({ path, stamp }) => !stamp && isOurs(path));
    // Without notes, the position file is Flume's or an earlier release's, and what was written since is unread.
    let since = (state.since.size === 0 && savedAt) || Date.now();
    if (savedAt === undefined && !predecessor) state.startOver();
    if (options.reread !== undefined && options.reread !== state.reread) {
      await startOver(state, store, context, isOurs);
      if (savedAt !== undefined)
        report.info(`Reads its files from their start, as reread is now ${options.reread}.`);
      state.reread = options.reread;
      await state.save();
      since = Date.now();
    }
    state.since = new Map(groups.map(({ text }) => [text, state.since.get(text) ?? since]));
    // A full disk must not keep the agent from emptying its channels. The saves that follow report it.
    await state.save().catch(() => {});
    if (savedAt === undefined) await store.flush().catch(() => {});
    unused = await start(options.skipToEnd);
  } catch (error) {
    await store.close().catch(() => {});
    if (!predecessor) await state.open.closeAllBut(new Set());
    throw error;
  }
  report.info(`Following ${groups.map(({ text }) => text).join(", ")}.`);
  function markStopped(): void {
    lock.hasStopped = true;
  }
  const source: Source = {
    async run(signal): Promise<void> {
      signal.addEventListener("abort", markStopped, { once: true });
      running = unused ?? (await start(false));
      unused = undefined;
      await running.run(signal);
    },
    caughtUpAt: () => running?.caughtUpAt ?? -Infinity,
    async close(): Promise<void> {
      markStopped();
      unused?.close();
      await state.save().finally(() => store.close());
    },
    async release(): Promise<void> {
      try {
        if (!held.delete(source)) return;
        await keepUnread(state, store.positions, report);
        await state.open.closeAllBut(new Set());
      } finally {
        await lock.release();
      }
    },
  };
  if (predecessor) held.delete(predecessor);
  held.set(source, state);
  return source;
}

/** The caller notes last that this is done, so a crash on the way repeats it, before anything is read. */
async function startOver(
  state: TailState,
  store: PositionStore,
  context: SourceContext,
  isOurs: (path: string) => boolean,
): Promise<void> {
  state.startOver();
  await dropCursors(context, (id) => state.logs.has(id));
  for (const [id, { path }] of [...store.positions])
    if (isOurs(path) && !state.logs.has(id)) store.delete(id);
  await store.flush();
}
