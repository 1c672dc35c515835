import type { Charset } from "../../config/charset.ts";

export interface LineRules {
  /** In Java's characters, which are UTF-16 units. */
  readonly maxLineLength: number;
  readonly input: Charset;
}

export interface Lines {
  /** The start and end of each line, without its `\n`. */
  readonly ranges: number[];
  /** Where the next line starts. */
  readonly next: number;
  /** Whether a line was cut at `maxLineLength`. */
  readonly hasCut: boolean;
}

/**
 * Finds lines as Flume's LINE deserializer does: only `\n` ends one, and a line that reaches the limit goes
 * on in the next event. Bytes after the last line end are left for the next call, unless `isLast`.
 */
export function splitLines(
  bytes: Buffer,
  from: number,
  { maxLines, isLast }: { maxLines: number; isLast: boolean },
  rules: LineRules,
): Lines {
  const ranges: number[] = [];
  let next = from;
  let hasCut = false;
  while (next < bytes.length && ranges.length < maxLines * 2) {
    const newline = rules.input.indexOfNewline(bytes, next);
    const end = newline < 0 ? bytes.length : newline;
    // No character is shorter than a byte, so only a long line has to be counted.
    const cut = end - next < rules.maxLineLength ? -1 : findCut(bytes, next, end, rules);
    const isCut = cut >= 0 && (cut < end || newline >= 0);
    if (!isCut && newline < 0 && !isLast) break;
    ranges.push(next, isCut ? cut : end);
    next = isCut ? cut : Math.min(end + rules.input.newlineBytes, bytes.length);
    hasCut ||= isCut;
  }
  return { ranges, next, hasCut };
}

/** Where the line has `maxLineLength` characters, or -1 if it is shorter. A surrogate pair stays whole. */
function findCut(bytes: Buffer, start: number, end: number, { maxLineLength, input }: LineRules): number {
  if (input.isUtf8) return findUtf8Cut(bytes, start, end, maxLineLength);
  const line = bytes.subarray(start, Math.min(end, start + 4 * (maxLineLength + 1)));
  if (input.decode(line).length < maxLineLength) return -1;
  const decoder = input.decoder();
  for (let at = 0, characters = 0; at < line.length; ) {
    const text = decoder.write(line.subarray(at, ++at));
    characters += text.length;
    if (text !== "" && characters >= maxLineLength && !/[\ud800-\udbff]$/.test(text)) return start + at;
  }
  return -1;
}

function findUtf8Cut(bytes: Buffer, start: number, end: number, maxLineLength: number): number {
  let characters = 0;
  for (let at = start; at < end; ) {
    const lead = bytes[at++] as number;
    const longest = lead < 0xc0 ? at : Math.min(end, at + (lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3));
    while (at < longest && (bytes[at] as number) >> 6 === 0b10) at++;
    characters += lead < 0xf0 ? 1 : 2;
    if (characters >= maxLineLength) return at;
  }
  return -1;
}
