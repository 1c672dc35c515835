import { isDeepStrictEqual } from "node:util";
import { codeOf, HowdahError } from "../../../base/errors.ts";
import { type Files, privateFiles } from "../../../journal/files.ts";
import { FolderLock } from "../../../journal/folder-lock.ts";
import { DamageError } from "../../../journal/format.ts";
import { segmentStarts } from "../../../journal/journal.ts";
import { surveySegments } from "../../../journal/salvage.ts";
import { countOf, SpanSet } from "../../common/span-set.ts";
import { restrictToOwner } from "./folder.ts";
import { Ledger } from "./ledger.ts";
import { changeIn } from "./record.ts";

export interface ChannelReport {
  /** How many events are intact and not yet delivered. */
  readonly events: number;
  /** How many undelivered events are known to lie in the damage. */
  readonly lostEvents: number;
  /** The size of the journal, in bytes. */
  readonly bytes: number;
  /** How far each source and sink has got. The values are theirs to read. */
  readonly cursors: ReadonlyMap<string, string>;
  readonly damage: readonly { readonly file: string; readonly offset: number }[];
}

const INSPECTION_MS = 60_000;

/**
 * Reads the whole of a file channel's folder, and changes nothing. It takes no lock, so an agent may be running, or
 * start meanwhile. A segment that the agent deletes, or a write that is under way, can look like damage for a moment.
 * So damage counts only if two readings in a row agree on it, with no segment deleted during either.
 */
export async function inspectChannel(folder: string): Promise<ChannelReport> {
  await requireChannel(folder);
  const oldestSegment = async (): Promise<number | undefined> =>
    (await segmentStarts(privateFiles, folder))[0];
  const endsAt = performance.now() + INSPECTION_MS;
  let suspicion: unknown;
  for (let readings = 0; readings < 4 || performance.now() < endsAt; readings++) {
    const oldest = await oldestSegment();
    const report = await examine(privateFiles, folder, { mends: false }).catch((error: unknown) => {
      if (codeOf(error) !== "ENOENT") throw error;
    });
    if (report?.damage.length === 0 && report.lostEvents === 0) return report;
    const finding = report && oldest === (await oldestSegment()) ? [oldest, report.damage] : undefined;
    if (report && finding && isDeepStrictEqual(finding, suspicion)) return report;
    suspicion = finding;
  }
  throw new HowdahError(
    "ERR_TIMEOUT",
    `The files in ${folder} change faster than they can be read. Try again when the agent is less busy.`,
  );
}

/** Makes a damaged file channel usable again, with every batch that is intact. It gives what it found. */
export async function repairChannel(folder: string): Promise<ChannelReport> {
  await requireChannel(folder);
  const lock = await FolderLock.acquire(folder);
  return examine(privateFiles, folder, { mends: true })
    .finally(() => restrictToOwner(folder))
    .finally(() => lock.release());
}

async function requireChannel(folder: string): Promise<void> {
  if ((await segmentStarts(privateFiles, folder)).length === 0) {
    const message = `${folder} holds no file channel of howdah's. Give the folder that dataDirs names.`;
    throw new HowdahError("ERR_NO_CHANNEL", message);
  }
}

export async function examine(
  files: Files,
  folder: string,
  { mends }: { mends: boolean },
): Promise<ChannelReport> {
  const damage: { file: string; offset: number }[] = [];
  const ledger = await Ledger.read(files, folder).catch((error: unknown) => {
    if (!(error instanceof DamageError)) throw error;
    damage.push({ file: error.file, offset: error.offset });
    return new Ledger();
  });
  const hasCheckpoint = damage.length === 0;
  const intact = new SpanSet();
  let start: number | undefined;
  let end = 0;
  for await (const segment of surveySegments(files, folder)) {
    start ??= segment.start;
    end = segment.end;
    for (const { payload, position, next } of segment.records) {
      const change = changeIn(payload, folder);
      if (change.put) intact.add(change.put.span);
      if (position >= ledger.position) ledger.apply(change, next);
    }
    damage.push(...segment.gaps.map(({ file, offset }) => ({ file, offset })));
    if (mends) await segment.mend();
  }
  const isCutShort = ledger.head < (start ?? 0) || ledger.position > end;
  if (hasCheckpoint && isCutShort) damage.push({ file: folder, offset: 0 });
  // With no checkpoint, nothing says what became of the events before the oldest file: they were delivered.
  if (!hasCheckpoint)
    ledger.taken.add({ start: 0, end: intact.spans[0]?.start ?? ledger.taken.spans.at(-1)?.end ?? 0 });
  ledger.nextSequence = Math.max(ledger.nextSequence, ledger.taken.spans.at(-1)?.end ?? 0);
  const held = ledger.taken.missingFrom({ start: 0, end: ledger.nextSequence });
  const lost = held.flatMap((span) => intact.missingFrom(span));
  for (const span of lost) ledger.taken.add(span);
  ledger.head = start ?? 0;
  ledger.position = end;
  if (mends && (damage.length > 0 || lost.length > 0)) await ledger.write(files, folder);
  return {
    events: ledger.size,
    lostEvents: countOf(lost),
    bytes: end - ledger.head,
    cursors: ledger.cursors,
    damage,
  };
}
