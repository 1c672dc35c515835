/**
 * An upper bound on the steps that a backtracking engine takes, for a pattern as `Translator` writes it. It need
 * not be tight: it only tells which searches are so cheap that they need no time limit.
 */
import { BARRIER } from "./translator.ts";

/** For a text of some length, and from one place in it: in how many ways a part can match, and the steps to try all. */
type Cost = (length: number) => { ways: number; steps: number };

interface PatternPart {
  /** The set that its first character must be in, if that is known. */
  readonly first?: string | undefined;
  readonly isOneCharacter?: boolean;
  /** A way to match does not count if the character after it is outside `next`, since that ends it at once. */
  costBefore(next: string | undefined): Cost;
}

const OPENING = /^\(\?(?::|<?[=!]|<\w+>)/;
const TOKEN = /\(\?(?::|<?[=!]|<\w+>)|(?:[*+?]|\{[\d,]+\})\??|\\[upP]\{[^}]*\}|\\k<\w+>|\\?./gsu;

const oneStep: Cost = () => ({ ways: 1, steps: 1 });

/** The most steps that it takes to try a pattern at every place of a text. */
export function worstCaseOf(source: string): (length: number) => number {
  const tokens = (source.match(TOKEN) ?? []).filter((token) => token !== BARRIER).reverse();
  const branches = alternatives(tokens, true).map(({ part, isAnchored }) => ({
    cost: part.costBefore(undefined),
    isAnchored,
  }));
  return (length) =>
    branches.reduce(
      (sum, { cost, isAnchored }) => sum + length + cost(length).steps * (isAnchored ? 1 : length + 1),
      0,
    );
}

/** `tokens` is a stack, with the next one last. A lookbehind is not matched forward. */
function alternatives(tokens: string[], isForward: boolean): { part: PatternPart; isAnchored: boolean }[] {
  const branches = [];
  do {
    const isAnchored = tokens.at(-1) === "^" && !isQuantifier(tokens.at(-2));
    const parts: PatternPart[] = [];
    while (![undefined, "|", ")"].includes(tokens.at(-1))) {
      const part = atom(tokens, isForward);
      parts.push(isQuantifier(tokens.at(-1)) ? repeated(part, tokens.pop() as string) : part);
    }
    branches.push({ part: sequence(isForward ? parts : parts.reverse()), isAnchored });
  } while (tokens.pop() === "|");
  return branches;
}

const isQuantifier = (token = ""): boolean => /^[*+?{]/.test(token);

function atom(tokens: string[], isForward: boolean): PatternPart {
  let token = tokens.pop() as string;
  if (OPENING.test(token)) return group(token, tokens, isForward);
  if (token.startsWith("\\k")) return { costBefore: () => (length) => ({ ways: 1, steps: length + 1 }) };
  if (token === "^" || token === "$") return { costBefore: () => oneStep };
  for (let depth = token === "[" ? 1 : 0; depth > 0; ) {
    const inner = tokens.pop();
    depth += Number(inner === "[") - Number(inner === "]");
    token += inner;
  }
  return { first: token, isOneCharacter: true, costBefore: () => oneStep };
}

function group(opening: string, tokens: string[], isForward: boolean): PatternPart {
  const isLookaround = /[=!]$/.test(opening);
  const parts = alternatives(tokens, isLookaround ? !opening.includes("<") : isForward).map(
    ({ part }) => part,
  );
  if (parts.length === 1 && !isLookaround) return parts[0] as PatternPart;
  return {
    costBefore(next) {
      const costs = parts.map((part) => part.costBefore(isLookaround ? undefined : next));
      return (length) => {
        const each = costs.map((cost) => cost(length));
        const sum = (what: "ways" | "steps"): number => each.reduce((total, cost) => total + cost[what], 0);
        return { ways: isLookaround ? 1 : sum("ways"), steps: sum("steps") + 1 };
      };
    },
  };
}

function sequence(parts: readonly PatternPart[]): PatternPart {
  if (parts.length === 1) return parts[0] as PatternPart;
  return {
    first: parts[0]?.first,
    costBefore(next) {
      const costs = parts.map((part, at) =>
        part.costBefore(at + 1 < parts.length ? parts[at + 1]?.first : next),
      );
      return (length) => {
        let [ways, steps] = [1, 1];
        for (const part of costs.map((cost) => cost(length))) {
          steps += ways * part.steps;
          ways *= part.ways;
        }
        return { ways, steps };
      };
    },
  };
}

function repeated(part: PatternPart, quantifier: string): PatternPart {
  const counts =
    { "*": "0,", "+": "1,", "?": "0,1" }[quantifier[0] as string] ?? quantifier.replace(/[{}?]/g, "");
  const [min = 0, max = min] = counts.split(",").map((count) => (count === "" ? Infinity : Number(count)));
  const cost = part.costBefore(undefined);
  return {
    first: min > 0 ? part.first : undefined,
    costBefore(next) {
      const hasOneEnd = part.isOneCharacter && areDisjoint(part.first, next);
      return (length) => {
        const { ways, steps } = cost(length);
        // Past the least count, a round must move on in the text.
        const rounds = Math.min(max, min + length);
        const paths = ways === 1 ? 1 : ways ** rounds;
        return { ways: hasOneEnd ? 1 : (rounds - min + 1) * paths, steps: (rounds + 1) * paths * steps };
      };
    },
  };
}

/** Two sets of ranges that overlap do so at the edge of a range. Unicode's properties have too many to try. */
function areDisjoint(one: string | undefined, other: string | undefined): boolean {
  if (one === undefined || other === undefined) return false;
  const both = `[[${one}]&&[${other}]]`;
  if (/\\p/i.test(both)) return false;
  const named = Array.from(both.matchAll(/\\u\{(\w+)\}|\\u(\w{4})/g), ([, long, short]) =>
    Number.parseInt(long ?? short ?? "", 16),
  );
  const edges = [...Array(0x101).keys(), ...named.flatMap((code) => [code - 1, code, code + 1])];
  const common = new RegExp(both, "v");
  return !edges.some((code) => code >= 0 && code <= 0x10ffff && common.test(String.fromCodePoint(code)));
}
