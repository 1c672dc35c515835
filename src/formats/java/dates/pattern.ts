/** What Java's date patterns share. Errors complete "<pattern>, …". */
import { HowdahError } from "../../../base/errors.ts";

/** A run of one letter, such as `yyyy`, or text that stands for itself. */
export type Token = { readonly letter: string; readonly width: number } | string;

export const MONTHS: string[] =
  "January February March April May June July August September October November December".split(" ");
/** From Sunday, as `Date` counts them. */
export const WEEKDAYS: string[] = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

const MAX_LENGTH = 1000;

export function tokensOf(pattern: string): Token[] {
  if (pattern.length > MAX_LENGTH)
    throw new HowdahError("ERR_PATTERN", `which is over ${MAX_LENGTH} characters long`);
  const found = pattern.matchAll(/([a-zA-Z])\1*|''|'((?:[^']|'')*)'?|[^a-zA-Z']+/g);
  return Array.from(found, ([token, letter, quoted]) =>
    letter ? { letter, width: token.length } : (quoted ?? token).replaceAll("''", "'"),
  );
}

export function unsupported(letter: string): never {
  throw new HowdahError("ERR_PATTERN", `in which ${letter} is not a date letter that howdah has`);
}
