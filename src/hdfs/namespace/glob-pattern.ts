/** Hadoop's globs: `*`, `?`, `[a-c]`, `[^a]` or `[!a]`, `{a,b/c}`, and `\` before a character that is meant as it is. */
import { HdfsError } from "../errors.ts";

const MAX_ALTERNATIVES = 10_000;
/** Of all the alternatives together. */
const MAX_EXPANDED_LENGTH = 4_000_000;
const TOKEN = /\\.|\[(?:\\.|[^\]\\])+\]|./gsu;

/** Follows each choice that is part of one name. No name in HDFS holds it. */
const CHOICE_END = "\0";

/**
 * The patterns, free of braces, that `pattern` stands for. A choice with no slash is matched against a folder's
 * entries, so `logs/{,a}` and `logs/{.,a}` never stand for `logs` itself.
 */
export function expandBraces(pattern: string): string[] {
  const isNoEntry = (name: string): boolean => name.includes(CHOICE_END) && /^\.{0,2}$/.test(unmark(name));
  return expandMarked(pattern)
    .filter((path) => !path.split("/").some(isNoEntry))
    .map(unmark);
}

function unmark(text: string): string {
  return text.replaceAll(CHOICE_END, "");
}

function expandMarked(pattern: string): string[] {
  if (pattern.includes(CHOICE_END)) throw illegal(pattern, "it holds a NUL");
  const enclosing: { before: string[]; finished: string[] }[] = [];
  let current = [""];
  let appended = 0;
  const requireFit = (length: number): void => {
    if (length > MAX_EXPANDED_LENGTH)
      throw illegal(pattern, `its alternatives have over ${MAX_EXPANDED_LENGTH} characters`);
  };
  for (const token of tokensOf(pattern)) {
    const group = enclosing.at(-1);
    appended += current.length;
    requireFit(appended);
    if (token === "{") {
      enclosing.push({ before: current, finished: [] });
      current = [""];
    } else if (group && (token === "," || token === "}")) {
      group.finished.push(...current.map((choice) => (choice.includes("/") ? choice : choice + CHOICE_END)));
      if (group.before.length * group.finished.length > MAX_ALTERNATIVES) {
        throw illegal(pattern, `it has over ${MAX_ALTERNATIVES} alternatives`);
      }
      current =
        token === "," ? [""] : group.before.flatMap((start) => group.finished.map((end) => start + end));
      if (token === "}") enclosing.pop();
    } else {
      current = current.map((text) => text + token);
    }
  }
  if (enclosing.length > 0) throw illegal(pattern, "{ is not finished");
  requireFit(current.reduce((length, text) => length + text.length, 0));
  return current;
}

/** It stops at the first bracket with no end, since each would be searched for to the end of the pattern. */
function tokensOf(pattern: string): string[] {
  return Array.from(pattern.matchAll(TOKEN), ([token]) => {
    if (token === "[" || token === "\\") throw illegal(pattern, `${token} is not finished`);
    return token;
  });
}

/** One name of a pattern without braces: the name itself if it has no wildcard, or else a test for names. */
export function compileName(pattern: string): string | ((name: string) => boolean) {
  const tokens = tokensOf(pattern);
  if (!tokens.some((token) => /^[*?[]/.test(token))) return tokens.map(unquote).join("");
  const steps = tokens.map((token) => (token === "*" ? undefined : characterTest(token)));
  return (name) => matches(steps, [...name]);
}

/** A test of one name, with no folders, against a pattern in Hadoop's syntax. */
export function globMatcher(pattern: string): (name: string) => boolean {
  const tests = expandBraces(pattern).map(compileName);
  return (name) => tests.some((test) => (typeof test === "string" ? test === name : test(name)));
}

type CharacterTest = (character: string) => boolean;

function characterTest(token: string): CharacterTest {
  if (token === "?") return () => true;
  if (!token.startsWith("[")) return (character) => character === unquote(token);
  const isNegated = /^\[[!^]/.test(token);
  const ranges = [...token.slice(isNegated ? 2 : 1, -1).matchAll(/\\?(.)(?:-\\?(.))?/gsu)];
  return (character) =>
    isNegated !== ranges.some(([, low = "", high = low]) => low <= character && character <= high);
}

/** An undefined step is a star. Only the latest star is ever retried: a RegExp would retry them all. */
function matches(steps: (CharacterTest | undefined)[], characters: string[]): boolean {
  let step = 0;
  let star: { step: number; at: number } | undefined;
  for (let at = 0; at < characters.length; ) {
    if (step < steps.length && !steps[step]) star = { step: ++step, at };
    else if (steps[step]?.(characters[at] as string)) [step, at] = [step + 1, at + 1];
    else if (star) [step, at] = [star.step, ++star.at];
    else return false;
  }
  return steps.slice(step).every((test) => !test);
}

function unquote(token: string): string {
  return token.replace(/^\\/, "");
}

function illegal(pattern: string, why: string): HdfsError {
  return new HdfsError("EINVAL", { syscall: "glob", path: pattern }, `Illegal file pattern: ${why}`);
}
