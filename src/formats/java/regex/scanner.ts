import { HowdahError } from "../../../base/errors.ts";

/** The message completes "<pattern>, …". */
export function invalid(problem: string): HowdahError {
  return new HowdahError("ERR_PATTERN", `which is not a regular expression: ${problem}`);
}

export function unsupported(construct: string): HowdahError {
  return new HowdahError("ERR_PATTERN", `which uses ${construct}. That has no equivalent in howdah`);
}

const CONTROLS: Record<string, number> = { t: 9, n: 10, f: 12, r: 13, a: 7, e: 27 };

/** Reads the text of a Java pattern from left to right. */
export class Scanner {
  readonly #text: string;
  #at = 0;

  constructor(pattern: string) {
    // Java, too, turns a quotation into escapes before anything else.
    this.#text = pattern.replace(/\\Q(.*?)(?:\\E|$)|\\./gsu, (whole, quoted?: string) =>
      quoted === undefined ? whole : quoted.replace(/./gsu, (char) => `\\x{${hex(char.codePointAt(0))}}`),
    );
  }

  get isAtEnd(): boolean {
    return this.#at === this.#text.length;
  }

  /** Whether a sticky expression matches here. */
  sees(token: RegExp): boolean {
    token.lastIndex = this.#at;
    return token.test(this.#text);
  }

  /** Steps over a sticky expression, if it matches here. */
  take(token: RegExp): RegExpExecArray | undefined {
    token.lastIndex = this.#at;
    const match = token.exec(this.#text) ?? undefined;
    if (match) this.#at = token.lastIndex;
    return match;
  }

  /** One character, as it stands or as an escape. */
  codePoint(): number {
    const plain = this.take(/[^\\]/suy)?.[0] ?? this.take(/\\([^a-zA-Z\d])/suy)?.[1];
    if (plain !== undefined) return plain.codePointAt(0) as number;
    const pair = this.take(/\\u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})/iy);
    if (pair) return String.fromCharCode(...pair.slice(1).map(fromHex)).codePointAt(0) as number;
    const digits = this.take(/\\x([\da-fA-F]{2})|\\x\{([\da-fA-F]+)\}|\\u([\da-fA-F]{4})/y);
    if (digits) return fromHex(digits.slice(1).join(""));
    const octal = this.take(/\\0([0-3][0-7]{2}|[0-7]{1,2})/y);
    if (octal) return Number.parseInt(octal[1] as string, 8);
    const control = this.take(/\\c(.)/sy);
    if (control) return (control[1] as string).charCodeAt(0) ^ 64;
    const letter = this.take(/\\(.)/sy)?.[1];
    if (letter === "N") throw unsupported("a character given by name, \\N{…}");
    const code = CONTROLS[letter ?? ""];
    if (code !== undefined) return code;
    throw invalid(letter === undefined ? "it ends too early" : `\\${letter} means nothing here`);
  }
}

export const hex = (codePoint = 0): string => codePoint.toString(16);

const fromHex = (digits: string): number => Number.parseInt(digits, 16);
