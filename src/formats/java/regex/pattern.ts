import { HowdahError, messageOf } from "../../../base/errors.ts";
import {
  HARMLESS_STEPS,
  isWithinBudget,
  PatternTimeout,
  searchAlone,
  searchEach,
  type Texts,
} from "./budget.ts";
import { worstCaseOf } from "./cost.ts";
import { invalid } from "./scanner.ts";
import { Translator } from "./translator.ts";

export { PatternTimeout };

/** The length of a translated pattern. */
const SURE_TO_COMPILE = 2000;
/** A starred class with no sets inside, as `Translator` writes it, at the start or the end. */
const PADDING = /^\(\?:\[+[^[\]]*\]+\)\*\??|\(\?:\[+[^[\]]*\]+\)\*\??$/g;
/** Each takes V8 up to a tenth of a millisecond to compile, and nothing can interrupt that. A `\b` has twelve. */
const COSTLY_PART = /\\[pP]\{|\(\?<?[=!]/;
const MAX_COSTLY_PARTS = 24_000;

/**
 * A regular expression in Java's syntax and with Java's meaning. Errors in it complete "<pattern>, …".
 * Every search has a time budget, and throws a `PatternTimeout` when that is used up.
 */
export class JavaPattern {
  /** As it was written. */
  readonly text: string;
  readonly groupCount: number;
  /** Its groups have other numbers than Java's. */
  readonly #anywhere: RegExp;
  readonly #whole: RegExp;
  /** For each of Java's group numbers, its place in a match. */
  readonly #places: readonly number[];
  readonly #groupNames: ReadonlyMap<string, number>;
  readonly #unsteadyGroups: ReadonlySet<number>;
  readonly #worstCase: (length: number) => number;
  /** The worst case for the texts of up to n² characters, by n. */
  readonly #steps: number[] = [];

  constructor(pattern: string, rewrite: (source: string) => string = (source) => source) {
    const {
      source: translated,
      groupCount,
      groupNames,
      unsteadyGroups,
      needsIgnoreCase,
    } = new Translator(pattern);
    const source = rewrite(translated);
    if (source.split(COSTLY_PART).length > MAX_COSTLY_PARTS + 1) {
      const limit = "24,000 Unicode classes and lookarounds, or 2,000 word boundaries";
      throw new HowdahError(
        "ERR_PATTERN",
        `which has over ${limit}. Write \\b(one|two)\\b, and not \\bone\\b|\\btwo\\b`,
      );
    }
    const flags = needsIgnoreCase ? "iv" : "v";
    const { unnamed, numbers } = withNumberedGroups(source);
    try {
      this.#anywhere = new RegExp(unnamed, flags);
      this.#whole = new RegExp(`^(?:${unnamed})$`, flags);
    } catch (error) {
      throw invalid(messageOf(error).replace(/.*: /s, "").toLowerCase());
    }
    this.text = pattern;
    this.groupCount = groupCount;
    this.#places = Array.from({ length: groupCount + 1 }, (_, group) => numbers.get(`g${group}`) ?? 0);
    this.#groupNames = groupNames;
    this.#unsteadyGroups = unsteadyGroups;
    // The bound knows nothing of what the `i` flag adds to a set.
    this.#worstCase = needsIgnoreCase ? (): number => Infinity : worstCaseOf(source);
    if (source.length > SURE_TO_COMPILE) this.#requireCompiles();
  }

  /** V8 compiles a pattern at its first use on each kind of string, and only then finds it too large. */
  #requireCompiles(): void {
    try {
      for (const text of ["", "\u0100"]) {
        this.test(text);
        this.matches(text);
      }
    } catch (error) {
      if (error instanceof SyntaxError) throw new HowdahError("ERR_PATTERN", "which is too large. Divide it");
      if (!(error instanceof PatternTimeout)) throw error;
    }
  }

  /** The same for `test`, without a `.*` at either end. That changes no answer, and takes quadratic time. */
  unpadded(): Pick<JavaPattern, "test" | "each"> {
    return new JavaPattern(this.text, (source) => source.replace(PADDING, ""));
  }

  /** Whether it is found anywhere in the text. */
  test(text: string): boolean {
    return this.#needsBudget(text) ? this.#timed(text, () => this.test(text)) : this.#anywhere.test(text);
  }

  /** Whether it matches the whole text. */
  matches(text: string): boolean {
    return this.#needsBudget(text) ? this.#timed(text, () => this.matches(text)) : this.#whole.test(text);
  }

  /** Why these groups must not be used, if one could have another value than in Java. */
  problemOfGroups(groups: readonly number[]): string | undefined {
    const group = groups.find((each) => this.#unsteadyGroups.has(each));
    if (group === undefined) return undefined;
    return `group ${group} is in a repeat whose last round may skip it or be empty, which howdah does not support. Put the group around the repeat, or write it as (?:…)`;
  }

  /** The first match, and then its groups by Java's numbers. */
  find(text: string): (string | undefined)[] | undefined {
    if (this.#needsBudget(text)) return this.#timed(text, () => this.find(text));
    const match = this.#anywhere.exec(text);
    return match ? this.#places.map((place) => match[place]) : undefined;
  }

  /** The pieces between the matches. */
  split(text: string): string[] {
    if (this.#needsBudget(text)) return this.#timed(text, () => this.split(text));
    const pieces = [];
    let from = 0;
    for (const match of text.matchAll(this.#everywhere())) {
      pieces.push(text.slice(from, match.index));
      from = match.index + match[0].length;
    }
    return [...pieces, text.slice(from)];
  }

  /** Gives `replaceAll`, or `replaceFirst`, for a replacement in which `$1` and `${name}` are groups and a backslash quotes. */
  replacer(replacement: string, { once = false } = {}): (text: string) => string {
    const parts = this.#partsOf(replacement);
    const everywhere = this.#everywhere();
    const replace = (text: string): string => {
      if (this.#needsBudget(text)) return this.#timed(text, replace);
      let replaced = "";
      let from = 0;
      for (const match of text.matchAll(everywhere)) {
        replaced += text.slice(from, match.index);
        for (const part of parts)
          replaced += typeof part === "string" ? part : (match[this.#places[part] as number] ?? "");
        from = match.index + match[0].length;
        if (once) break;
      }
      return replaced + text.slice(from);
    };
    return replace;
  }

  /**
   * The cheap way to search many texts, which also lets other work run between slow ones: it gives a promise
   * only then. `search` uses this pattern alone, and changes nothing, as it may be cut off and run again.
   */
  each<T>(
    texts: Texts,
    search: (text: string) => T,
  ): (T | PatternTimeout)[] | Promise<(T | PatternTimeout)[]> {
    let steps = 0;
    for (let index = 0; index < texts.length; index++)
      steps += this.#stepsFor(texts.sizeAt?.(index) ?? (texts.at(index) as string).length);
    return searchEach(this.text, texts, search, steps <= HARMLESS_STEPS);
  }

  #stepsFor(length: number): number {
    const size = Math.ceil(Math.sqrt(length));
    this.#steps[size] ??= this.#worstCase(size * size);
    return this.#steps[size];
  }

  #needsBudget(text: string): boolean {
    return !isWithinBudget() && !(this.#stepsFor(text.length) <= HARMLESS_STEPS);
  }

  #timed<T>(text: string, search: (text: string) => T): T {
    const result = searchAlone(this.text, text, search);
    if (result instanceof PatternTimeout) throw result;
    return result;
  }

  #everywhere(): RegExp {
    return new RegExp(this.#anywhere, `g${this.#anywhere.flags}`);
  }

  /** Texts, and the numbers of groups. */
  #partsOf(replacement: string): (string | number)[] {
    const tokens = replacement.matchAll(/\\(.)|\$(\d+)|\$\{(\w+)\}|[\\$]|([^\\$]+)/gs);
    return [...tokens].flatMap(([token, quoted, digits = "", name, text]) => {
      const literal = quoted ?? text;
      if (literal !== undefined) return [literal];
      let length = 1;
      while (length < digits.length && Number(digits.slice(0, length + 1)) <= this.groupCount) length++;
      const group = digits === "" ? this.#groupNames.get(name ?? "") : Number(digits.slice(0, length));
      const unusable = this.problemOfGroups([group ?? 0]);
      if (unusable) throw new HowdahError("ERR_PATTERN", `in which ${unusable}`);
      if (group !== undefined && group <= this.groupCount) return [group, digits.slice(length)];
      const problem = token.length === 1 ? "needs a backslash before it" : "is no group of the pattern";
      throw new HowdahError("ERR_PATTERN", `in which ${token} ${problem}`);
    });
  }
}

/** V8 builds a dictionary for each match of a pattern with named groups, which costs more than most searches. */
function withNumberedGroups(source: string): { unnamed: string; numbers: Map<string, number> } {
  const numbers = new Map<string, number>();
  let count = 0;
  const opened = source.replace(/\\.|\((?:\?<(\w+)>|(?!\?))/gs, (token, name: string | undefined) => {
    if (token.startsWith("\\")) return token;
    numbers.set(name ?? "", ++count);
    return "(";
  });
  const unnamed = opened.replace(/\\k<(\w+)>|\\./gs, (token, name: string | undefined) =>
    name ? `(?:\\${numbers.get(name)})` : token,
  );
  return { unnamed, numbers };
}
