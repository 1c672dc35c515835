/** A deleted file lasts only while it is open. A stop copies what is still needed of it, for the next start. */
import { open, rename, rm } from "node:fs/promises";
import { diskFiles } from "../../../journal/files.ts";
import { type Reporter, sentence } from "../../contracts/reporter.ts";
import { CHUNK_BYTES, type Position, SPAN } from "../files/position.ts";
import type { FollowedLog } from "./followed-log.ts";
import { OpenLogFile, readAt } from "./open-file.ts";
import type { TailState } from "./tail-state.ts";

export function reportLoss(report: Reporter, log: FollowedLog, bytes: number, cause: string): void {
  const { name, last } = log;
  const alias = last.real === name.path ? "" : ` (last seen as ${last.real})`;
  report.count("LostByteCount", bytes);
  report.gaveUp(`${bytes} bytes of ${name.path}${alias} were not read, and are lost. ${cause}`);
}

/** `safe` has the positions up to which events would outlive the process. */
export async function keepUnread(
  state: TailState,
  safe: ReadonlyMap<string, Position>,
  report: Reporter,
): Promise<void> {
  for (const log of state.logs.values()) {
    const opened = state.open.get(log.file);
    if (!opened) continue;
    const from = safe.get(log.id)?.offset ?? 0;
    const place = state.keepingPlaceOf(log);
    const isPacked = opened.encoding === "gzip";
    let unread = log.last.size - from;
    try {
      const { nlink, size } = await opened.handle.stat();
      if (!isPacked && !log.isPadded) unread = size - from;
      const isNeeded = unread > 0 || (isPacked && log.stamp === undefined);
      if (!isNeeded) await state.vacate(log);
      if (!isNeeded || log.keptAt === place || (nlink > 0 && !log.isAway)) continue;
      await copy(opened, isPacked ? 0 : from, place);
      await diskFiles.syncFolder(state.folder);
      await state.vacate(log);
      report.info(`Keeps what is unread of ${log.name.path}, which is gone, in ${place}.`);
    } catch (error) {
      if (unread > 0 && (log.isAway || log.keptAt === undefined))
        reportLoss(report, log, unread, `They could not be kept for the next start: ${sentence(error)}`);
    }
  }
}

/** The copy has each byte at its old offset, with the ones that fingerprints cover, so positions hold in it. */
async function copy({ handle }: OpenLogFile, from: number, place: string): Promise<void> {
  const draft = `${place}.tmp`;
  const output = await open(draft, "w", 0o600);
  try {
    for (let at = 0; ; ) {
      const bytes = await readAt(handle, at, at === 0 ? SPAN : CHUNK_BYTES);
      if (bytes.length === 0) break;
      const { bytesWritten } = await output.write(bytes, 0, bytes.length, at);
      at = Math.max(at + bytesWritten, from - SPAN);
    }
    await output.sync();
    await rename(draft, place);
  } finally {
    await output.close();
    await rm(draft, { force: true });
  }
}

/** Makes the copy that a stop has kept the log's file. */
export async function openKept(state: TailState, log: FollowedLog, place: string): Promise<void> {
  const { opened, file } = await OpenLogFile.open(place);
  opened.isPinned = true;
  state.open.add(file, opened);
  log.file = { ...file, real: log.last.real };
  log.isAway = true;
  log.isDeleted = true;
}
