/**
 * Which file a log goes on in when its own file is cut, replaced or gone. Each file that may be the one is a claim,
 * and all logs' claims are granted in one order: the more bytes are proved to be the same, the earlier. Names and
 * times only break ties. Letting each log choose for itself fails, as a log that has no more than a banner fits
 * every file of its program, and would take the one that another log needs.
 */
import { isRotationOf, tookPlaceOf } from "./free-files.ts";
import type { KnownLog, Likeness, SeenFile } from "./scene.ts";

/** Fewer equal bytes than this may be no more than a banner that every log of a program starts with. */
export const BANNER_BYTES = 4096;

/**
 * What a file is to a log, the likeliest first. Its own is `intact` or `cut`. A `rotation` was made after that, and has
 * a rotation's name or one that no group matches. A `relative` is any other that is named after it, as `app-2.log` is.
 */
const TIES = ["intact", "rotation", "replacement", "cut", "relative"] as const;
export type Tie = (typeof TIES)[number];

export interface Claim<Log> {
  readonly log: Log;
  readonly file: SeenFile;
  readonly tie: Tie;
  /** How many of their first bytes are known to be the same. */
  readonly proof: number;
  /** Where reading would go on. */
  readonly shared: number;
  /** How far the file is taken to have the log's bytes. */
  readonly reach: number;
  readonly unproved?: Likeness["unproved"];
}

export function tieOf(file: SeenFile, log: KnownLog, hasLastWrite = true): Tie {
  if (tookPlaceOf(file, log)) return "replacement";
  const isLater = file.born >= log.last.born && (!hasLastWrite || file.modified >= log.last.modified);
  return isLater && (!file.name || isRotationOf(file, log)) ? "rotation" : "relative";
}

/** Whether a log's own file is still the log's. One that has only its banner may have been cut and filled again. */
export function isIntact({ holdsAll, shared, reach = 0 }: Likeness, { last }: KnownLog): boolean {
  return holdsAll && (reach >= last.size || shared >= BANNER_BYTES);
}

export function ownClaim<Log extends KnownLog>(log: Log, file: SeenFile, likeness: Likeness): Claim<Log> {
  const { shared, reach = shared } = likeness;
  if (isIntact(likeness, log))
    return { log, file, tie: "intact", proof: proofOf(likeness, log), shared, reach };
  return { log, file, tie: "cut", proof: shared, shared, reach: shared < BANNER_BYTES ? shared : reach };
}

/** `own` is what the log's own file still has of it, if that file is left. */
export function claimsOf<Log extends KnownLog>(
  log: Log,
  own: readonly [SeenFile, Likeness] | undefined,
  relatives: ReadonlyMap<SeenFile, Likeness>,
): Claim<Log>[] {
  const { offset, last } = log;
  const left = own?.[1].shared ?? 0;
  const claims: Claim<Log>[] = [];
  let isBanner = false;
  for (const [file, likeness] of relatives) {
    const { holdsAll, shared, reach, endsThere, unproved } = likeness;
    const hasEnd = holdsAll && reach !== undefined && reach >= last.size;
    const tie = tieOf(file, log, hasEnd);
    const isRotation = isRotationOf(file, log);
    isBanner ||= shared >= left && !endsThere;
    // A copy lacks the lines that were written, and maybe read, between the copy and the cut.
    const signsOfCopy = [
      isRotation,
      endsThere,
      isRotation ? shared >= BANNER_BYTES : isMostOf(log, shared),
    ].filter(Boolean).length;
    let fits: boolean;
    if (!holdsAll) fits = tie !== "replacement" && shared > left && signsOfCopy >= 2;
    else if (offset === 0) fits = hasEnd ? tie !== "relative" || isRotation : tie === "rotation" && !!reach;
    else fits = reach !== undefined || shared >= BANNER_BYTES || tie === "replacement";
    const proof = proofOf(likeness, log);
    const isCut = tie === "replacement" && !hasEnd && shared < BANNER_BYTES;
    if (fits)
      claims.push({ log, file, tie, proof, shared, unproved, reach: isCut ? shared : (reach ?? shared) });
  }
  // A power cut takes a file's end.
  const isPartLeft = left > 0 && (own?.[1].holdsAll || (isMostOf(log, left) && !isBanner));
  if (own && (isPartLeft || isIntact(own[1], log))) claims.push(ownClaim(log, ...own));
  return claims;
}

/** Where all else is equal, the older log gets the older file. */
export function byStrength(a: Claim<KnownLog>, b: Claim<KnownLog>): number {
  return (
    b.proof - a.proof ||
    TIES.indexOf(a.tie) - TIES.indexOf(b.tie) ||
    a.log.last.modified - b.log.last.modified ||
    (a.shared < a.log.offset || a.reach < a.log.last.size ? -1 : 1) * (a.file.modified - b.file.modified)
  );
}

function proofOf({ holdsAll, shared, reach = 0 }: Likeness, { last }: KnownLog): number {
  return holdsAll && reach >= last.size && last.tail !== undefined ? Math.max(last.size, shared) : shared;
}

function isMostOf({ offset }: KnownLog, bytes: number): boolean {
  return bytes >= BANNER_BYTES && bytes >= offset / 2;
}
