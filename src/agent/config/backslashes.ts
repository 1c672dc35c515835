/**
 * A properties file drops a backslash that it has no use for, so `\d{16}` reaches a component as `d{16}`. That is
 * still a valid pattern, and so only the text as written can show the mistake.
 */
import type { Escapes } from "../contracts/settings.ts";
import type { Problem } from "./problem.ts";

export interface LostBackslash {
  readonly severity: Problem["severity"];
  /** The first of the worst, such as `\d`. */
  readonly escape: string;
  /** The value as it should be written. */
  readonly mended: string;
}

interface Character {
  readonly written: string;
  readonly value: string;
  /** Whether the file's reader drops its backslash. */
  readonly isBare: boolean;
}

type Harm = Problem["severity"] | undefined;

const CONTROLS: Record<string, string> = { t: "\t", n: "\n", r: "\r", f: "\f" };

export function lostBackslash(written: string, escapes: Escapes): LostBackslash | undefined {
  if (!written.includes("\\")) return undefined;
  const characters = charactersOf(written);
  const harms = (escapes === "replacement" ? harmsInReplacement : harmsInPattern)(characters)
    // Among wildcards, a dot is always a dot.
    .map((harm) => (escapes === "wildcards" && harm === "warning" ? undefined : harm));
  const at = harms.includes("error") ? harms.indexOf("error") : harms.indexOf("warning");
  if (at < 0) return undefined;
  const mend = ({ written }: Character, index: number): string =>
    harms[index] ? `\\${written === "\\ " ? "\\x20" : written}` : written;
  return {
    severity: harms[at] as Problem["severity"],
    escape: (characters[at] as Character).written,
    mended: characters.map(mend).join("").trimEnd(),
  };
}

function charactersOf(text: string): Character[] {
  return Array.from(text.matchAll(/\\u([\da-fA-F]{4})|\\(.)|./gsu), ([written, code, escaped]) => {
    if (code) return { written, value: String.fromCharCode(Number.parseInt(code, 16)), isBare: false };
    const control = escaped && CONTROLS[escaped];
    return {
      written,
      value: control ?? escaped ?? written,
      isBare: !!escaped && !control && escaped !== "\\",
    };
  });
}

function harmsInReplacement(characters: Character[]): Harm[] {
  return characters.map(({ value, isBare }, at) =>
    isBare && value === "$" && characters[at - 1]?.value !== "\\" ? "error" : undefined,
  );
}

/** Follows the pattern as its writer meant it, with each dropped backslash in place. */
function harmsInPattern(characters: Character[]): Harm[] {
  const isBlank = ({ value }: Character): boolean => value.trim() === "";
  const first = characters.findIndex((each) => !isBlank(each));
  const last = characters.findLastIndex((each) => !isBlank(each));
  const skipsBlanks = /\(\?[a-zA-Z]{0,8}x/.test(characters.map(({ value }) => value).join(""));
  let isEscaped = false;
  let isQuoted = false;
  const classStarts: number[] = [];
  return characters.map(({ written, value, isBare }, at): Harm => {
    if (isEscaped) {
      isEscaped = false;
      isQuoted = value === "Q" || (isQuoted && value !== "E");
      return undefined;
    }
    if (/^\\.$/.test(written) && /\s/.test(value) && (at < first || at > last || skipsBlanks)) return "error";
    if (isBare) {
      if (isQuoted && value !== "E") return undefined;
      isQuoted = value === "Q";
      if (/[a-zA-Z\d]/.test(value) || (skipsBlanks && value === "#")) return "error";
      const start = classStarts.at(-1);
      return start === undefined ? harmOutsideClass(value) : harmInClass(characters, at, start);
    }
    if (value === "\\") isEscaped = true;
    else if (value === "[" && !isQuoted) classStarts.push(at);
    else if (value === "]" && !isQuoted) classStarts.pop();
    return undefined;
  });
}

function harmOutsideClass(value: string): Harm {
  if (value === ".") return "warning";
  return "[(){*+?|^$".includes(value) ? "error" : undefined;
}

function harmInClass(characters: Character[], at: number, start: number): Harm {
  const [before, value, after] = [at - 1, at, at + 1].map((index) => characters[index]?.value);
  const isFirst = at === start + 1;
  const makesRange = value === "-" && !isFirst && after !== "]" && !(at === start + 2 && before === "^");
  const intersects = value === "&" && (before === "&" || after === "&");
  return value === "[" || value === "]" || (value === "^" && isFirst) || makesRange || intersects
    ? "error"
    : undefined;
}
