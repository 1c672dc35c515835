import { UsageError } from "./usage-error.ts";

export type ModeChange = (mode: number, isFolder: boolean) => number;

const STICKY = 0o1000;
/** The sticky bit goes with the others' bits. */
const CLASSES = { u: 0o700, g: 0o070, o: STICKY | 0o007 };
const RIGHTS = { r: 0o444, w: 0o222, x: 0o111, X: 0o111, t: STICKY };

/** Reads a mode as Hadoop does: with no umask, and where two clauses name one class, only the last counts. */
export function parseModeChange(text: string): ModeChange {
  if (/^\+?[01]?[0-7]{3}$/.test(text.trim())) return () => Number.parseInt(text, 8);
  const changes = new Map<number, ModeChange>();
  for (const clause of text.trim().split(/(?<![,\s])\s*,[,\s]*(?!$)/)) {
    const [, who = "", operator, letters = ""] = /^([ugoa]*)[-+=]*([-+=])([rwxXt]+),*$/.exec(clause) ?? [];
    if (!operator) throw new UsageError(`chmod : mode '${text}' does not match the expected pattern.`);
    const named = Object.entries(CLASSES).filter(([name]) => who.includes(name) || !/[ugo]/.test(who));
    for (const [, mask] of named) changes.set(mask, classChange(operator, letters));
  }
  return (mode, isFolder) =>
    [...changes].reduce((result, [mask, change]) => (result & ~mask) | (change(mode, isFolder) & mask), mode);
}

function classChange(operator: string, letters: string): ModeChange {
  const rights = [...letters].reduce((bits, letter) => bits | RIGHTS[letter as keyof typeof RIGHTS], 0);
  return (mode, isFolder) => {
    const mayGrantExecute = !letters.includes("X") || isFolder || (mode & RIGHTS.x) !== 0;
    const bits = mayGrantExecute ? rights : rights & ~RIGHTS.x;
    if (operator === "=") return bits;
    return operator === "+" ? mode | bits : mode & ~bits;
  };
}
