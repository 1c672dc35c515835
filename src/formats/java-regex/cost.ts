/**
 * An upper bound on the steps that a backtracking engine takes, for a pattern as `Translator` writes it. It need
 * not be tight: it only tells which searches are so cheap that they need no time limit.
 */

/** For a text of some length, and from one place in it: in how many ways a part can match, and the steps to try all. */
type Cost = (length: number) => { ways: number; steps: number };

const OPENING = /^\(\?(?::|<?[=!]|<\w+>)/;
const TOKEN = /\(\?(?::|<?[=!]|<\w+>)|(?:[*+?]|\{[\d,]+\})\??|\\[upP]\{[^}]*\}|\\k<\w+>|\\?./gsu;

const single: Cost = () => ({ ways: 1, steps: 1 });

/** The most steps that it takes to try a pattern at every place of a text. */
export function worstCaseOf(source: string): (length: number) => number {
  const tokens = (source.match(TOKEN) ?? []).reverse();
  const branches = alternatives(tokens);
  return (length) =>
    branches.reduce(
      (sum, { cost, isAnchored }) => sum + length + cost(length).steps * (isAnchored ? 1 : length + 1),
      0,
    );
}

/** `tokens` is a stack, with the next one last. */
function alternatives(tokens: string[]): { cost: Cost; isAnchored: boolean }[] {
  const branches = [];
  do {
    const isAnchored = tokens.at(-1) === "^" && !isQuantifier(tokens.at(-2));
    const parts: Cost[] = [];
    while (![undefined, "|", ")"].includes(tokens.at(-1))) {
      const part = atom(tokens);
      parts.push(isQuantifier(tokens.at(-1)) ? repeated(part, tokens.pop() as string) : part);
    }
    branches.push({ cost: sequence(parts), isAnchored });
  } while (tokens.pop() === "|");
  return branches;
}

const isQuantifier = (token = ""): boolean => /^[*+?{]/.test(token);

function atom(tokens: string[]): Cost {
  const token = tokens.pop() as string;
  if (token.startsWith("\\k")) return (length) => ({ ways: 1, steps: length + 1 });
  for (let depth = token === "[" ? 1 : 0; depth > 0; ) {
    const inner = tokens.pop();
    depth += Number(inner === "[") - Number(inner === "]");
  }
  if (!OPENING.test(token)) return single;
  const branches = alternatives(tokens);
  const isLookaround = /[=!]$/.test(token);
  return (length) => {
    const costs = branches.map(({ cost }) => cost(length));
    const sum = (what: "ways" | "steps"): number => costs.reduce((total, cost) => total + cost[what], 0);
    return { ways: isLookaround ? 1 : sum("ways"), steps: sum("steps") + 1 };
  };
}

function sequence(parts: readonly Cost[]): Cost {
  return (length) => {
    let [ways, steps] = [1, 1];
    for (const part of parts.map((cost) => cost(length))) {
      steps += ways * part.steps;
      ways *= part.ways;
    }
    return { ways, steps };
  };
}

function repeated(part: Cost, quantifier: string): Cost {
  const counts =
    { "*": "0,", "+": "1,", "?": "0,1" }[quantifier[0] as string] ?? quantifier.replace(/[{}?]/g, "");
  const [min = 0, max = min] = counts.split(",").map((count) => (count === "" ? Infinity : Number(count)));
  return (length) => {
    const { ways, steps } = part(length);
    // Past the least count, a round must move on in the text.
    const rounds = Math.min(max, min + length);
    const paths = ways === 1 ? 1 : ways ** rounds;
    return { ways: (rounds - min + 1) * paths, steps: (rounds + 1) * paths * steps };
  };
}
