/** What a file's name says about the log that it may have come from. All of these take and give whole paths. */
import { basename, dirname, extname, join } from "node:path";

const COMPRESSED = /\.(gz|bz2|xz|zst|lz4|zip|Z)$/;
/** At the end, or before the extension. */
const COUNTER = /\.\d{1,3}(?=(\.[a-z]+)?$)/i;
const DATE = /^(\d{4}[._-]?\d\d|\d\d[._-]\d\d[._-]\d{4})[\d._T:-]*$/;
const DRAFT = /^\.(.+)\.[A-Za-z0-9]{6}$/;

/** `app.log` for `.app.log.Ab12Cd`, which rsync writes and then renames over it. */
export function replacedByDraft(path: string): string | undefined {
  const name = DRAFT.exec(basename(path))?.[1];
  return name && join(dirname(path), name);
}

/** `app.log.1` for `app.log.1.gz`. Nothing for a name that is not a compressed file's. */
export function uncompressedName(path: string): string | undefined {
  return COMPRESSED.test(path) ? path.replace(COMPRESSED, "") : undefined;
}

/** `app.log` for `app.log.1` and `app.log.1.gz`, which the next rotation gives another number. */
export function withoutCounter(path: string): string {
  return (uncompressedName(path) ?? path).replace(COUNTER, "");
}

/**
 * The names that only a rotation turns into this one: `app.log` for `app.log.1`, `app.1.log`,
 * `app.log-20260131.gz` and `app-2026-01-31.log`. Not for `app-2.log`, which is as likely the log of a second worker.
 */
export function rotatedFrom(path: string): string[] {
  const plain = uncompressedName(path) ?? path;
  const extension = extname(plain);
  const dated = stemsOf(plain).flatMap((stem) => {
    const rest = plain.slice(stem.length + 1);
    if (DATE.test(rest)) return [stem];
    return extension !== "" && DATE.test(rest.slice(0, -extension.length)) ? [stem + extension] : [];
  });
  return [...new Set([plain, withoutCounter(plain), ...dated])].filter((other) => other !== path);
}

/**
 * What the names of one series have in common, by the stem that stays as it is: `app-#.log` for `app-1.log` and
 * `app-12.log.gz`, with the stem `app`.
 */
export function seriesOf(path: string): Map<string, string> {
  const plain = uncompressedName(path) ?? path;
  const series = stemsOf(plain).map(
    (stem) => [basename(stem), stem + plain.slice(stem.length).replace(/\d+/g, "#")] as const,
  );
  return new Map(series.filter(([, name]) => name !== plain));
}

/** The names that this one is derived from in any way: `app.log` also for `app.log.old` and `app-2.log`. */
export function namedAfter(path: string): string[] {
  const plain = uncompressedName(path) ?? path;
  const stems = stemsOf(plain).flatMap((stem) => [stem, stem + extname(plain)]);
  return [...new Set([plain, ...stems])].filter((other) => other !== path);
}

function stemsOf(path: string): string[] {
  const stems: string[] = [];
  for (let at = path.length - basename(path).length + 1; at < path.length; at++)
    if ("._-".includes(path.charAt(at))) stems.push(path.slice(0, at));
  return stems;
}
