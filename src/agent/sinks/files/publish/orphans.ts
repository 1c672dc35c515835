/**
 * A staged file's cursor can be lost: with a memory channel, in a container that has no volume. The events are still
 * in the staging folder, and someone must publish them, but not while their sink may be writing. So the name of such
 * a file says until when it is its sink's. After that any sink may adopt it. If two do, both publish the same name.
 *
 * A file whose cursor is durable has no such time. Its agent may be down for days, and only its cursor tells which of
 * its batches were committed.
 */
import { posix } from "node:path";
import { sleep, untilAborted } from "../../../../base/deadline.ts";
import { codeOf, HowdahError } from "../../../../base/errors.ts";
import { type Reporter, sentence } from "../../../contracts/reporter.ts";
import type { AppendStrategy } from "../append/append-strategy.ts";
import type { StagingStore } from "../stores/store.ts";
import { StagedFileReader } from "./staged-file.ts";

export interface StagingPlace {
  readonly store: StagingStore;
  readonly folder: string;
  readonly destinationUri: string;
  /** The sink publishes nothing outside this folder. */
  readonly root: string;
}

const STAGED_NAME = /^(\d+)-\w+(?:\.until-(\d+))?\.staged$/;
/** For its sink to publish a file after the roll, and for clocks that differ. */
const GRACE_MS = 600_000;
const LOOK_EVERY_MS = 300_000;
const SUSPECT_AFTER_MS = 86_400_000;

/** `claimMs` is how long the file is written to, if other sinks may adopt it. */
export function stagedName(tag: string, claimMs: number | undefined): string {
  const now = Date.now();
  return `${now}-${tag}${claimMs === undefined ? "" : `.until-${now + claimMs + GRACE_MS}`}.staged`;
}

/** Looks at the start and at intervals, until `signal` aborts. It never fails. */
export async function watchForOrphans(
  place: StagingPlace,
  strategy: AppendStrategy,
  report: Reporter,
  signal: AbortSignal,
): Promise<void> {
  const reported = new Set<string>();
  function warnOnce(path: string, message: string): void {
    if (!reported.has(path)) report.warn(`The staged file ${place.store.uri}${path} ${message}`);
    reported.add(path);
  }
  while (!signal.aborted) {
    // A folder that is missing has no orphans, and a store that is away is reported by the sink's other calls.
    const files = await untilAborted(place.store.filesIn(place.folder), signal).catch(() => []);
    for (const { path } of files) {
      const [, begun, until] = STAGED_NAME.exec(posix.basename(path)) ?? [];
      const dueAt = until === undefined ? Number(begun) + SUSPECT_AFTER_MS : Number(until);
      if (!(Date.now() > dueAt) || signal.aborted || strategy.isKnown(path)) continue;
      if (until === undefined) {
        warnOnce(
          path,
          "is over a day old, and this channel has no record of it. If its agent's channel is lost, change its ending to .until-0.staged to have it published.",
        );
        continue;
      }
      await adopt(path, place, strategy).catch((error: unknown) => {
        if (codeOf(error) !== "ENOENT" && !signal.aborted)
          warnOnce(path, `cannot be adopted yet. ${sentence(error)}`);
      });
    }
    await sleep(LOOK_EVERY_MS, { signal }).catch(() => {});
  }
}

async function adopt(path: string, place: StagingPlace, strategy: AppendStrategy): Promise<void> {
  const { store, destinationUri, root } = place;
  const size = await store.recover(path, 0);
  if (size === 0) return store.remove(path);
  const reader = new StagedFileReader(path, store.read(path, size));
  const header = await reader.header().finally(() => reader.close());
  if (!header && reader.damagedBytes === 0) return store.remove(path);
  if (!header) throw new HowdahError("ERR_DAMAGED", "Its header is damaged. Check the disk.");
  const target = posix.normalize(header.target);
  if (!target.startsWith(posix.join(root, "/")))
    throw new HowdahError("ERR_BAD_PATH", `It is for ${target}, which is outside this sink's folder.`);
  const id = (await store.stat(path))?.ino ?? 0;
  await strategy.adopt(path, {
    store: destinationUri,
    target,
    staging: store.uri,
    id,
    length: 0,
    isChannelLost: true,
  });
}
