import type { Shell } from "./shell.ts";
import { UsageError } from "./usage-error.ts";

export interface Invocation {
  /** By name, less the first dash. One that takes no value has the empty string. */
  readonly flags: ReadonlyMap<string, string>;
  readonly operands: string[];
}

/** One of the shell's commands, such as `-ls`. */
export interface Command {
  readonly summary: string;
  /**
   * What each flag does, by its form: `f` stands alone, `t COUNT` takes the next word, `t [TYPES]` may take
   * it, and `p[topax]` may have those letters joined to it.
   */
  readonly flags?: Readonly<Record<string, string>>;
  /** Flags that may also follow an operand. */
  readonly lateFlags?: readonly string[];
  /** As the usage line shows them. */
  readonly operands: string;
  /** Default: one or more. */
  readonly operandCount?: readonly [least: number, most: number];
  /** Takes an unknown word that starts with a dash for an operand, as in `-chmod -w`. */
  readonly hasDashedOperands?: boolean;
  run(shell: Shell, invocation: Invocation): Promise<void>;
}

export const ANY_NUMBER = [0, Infinity] as const;
export const TWO_OR_MORE = [2, Infinity] as const;
export const JUST_ONE = [1, 1] as const;

export function usageOf(name: string, { flags = {}, operands }: Command): string {
  return [name, ...Object.keys(flags).map((form) => `[-${form}]`), operands].join(" ").trimEnd();
}

/** As in Java's shell, flags come first, and each is a word of its own. */
export function parseInvocation(command: Command, args: string[]): Invocation {
  const [least, most] = command.operandCount ?? [1, Infinity];
  const flags = new Map<string, string>();
  const operands: string[] = [];
  const rest = [...args];
  let arePlainWordsMet = false;
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const flag = flagOf(command, word);
    const isDashed = /^-./.test(word);
    if (flag && (!arePlainWordsMet || command.lateFlags?.includes(flag.name))) {
      const mayTakeNext = flag.takes?.startsWith("[") && rest.length > least && !rest[0]?.startsWith("-");
      const takesNext = mayTakeNext || /^\w/.test(flag.takes ?? "");
      const value = takesNext ? rest.shift() : flag.letters;
      if (value === undefined) throw new UsageError(`option ${word} requires 1 argument.`);
      flags.set(flag.name, value);
    } else if (word === "--" && !arePlainWordsMet) {
      operands.push(...rest.splice(0));
    } else if (isDashed && !arePlainWordsMet && !command.hasDashedOperands) {
      throw new UsageError(`Illegal option ${word}`);
    } else {
      operands.push(word);
      arePlainWordsMet ||= !isDashed;
    }
  }
  checkCount(operands, least, most);
  if (operands.includes("")) throw new UsageError("Can not create a Path from an empty string");
  return { flags, operands };
}

export function checkCount({ length }: string[], least: number, most = Infinity): void {
  if (length < least) throw new UsageError(`Not enough arguments: expected ${least} but got ${length}`);
  if (length > most) throw new UsageError(`Too many arguments: expected ${most} but got ${length}`);
}

export function wholeNumber(
  text: string,
  what: string,
  least: number,
  most = Number.MAX_SAFE_INTEGER,
): number {
  const value = /^[-+]?\d+$/.test(text) ? Number(text) : Number.NaN;
  if (value >= least && value <= most) return value;
  const range = most === Number.MAX_SAFE_INTEGER ? `${least} on` : `${least} to ${most}`;
  throw new UsageError(`The ${what} must be a whole number from ${range}, not ${text}`);
}

interface Flag {
  name: string;
  letters: string;
  takes: string | undefined;
}

function flagOf({ flags = {} }: Command, word: string): Flag | undefined {
  for (const form of Object.keys(flags)) {
    const [, name = "", allowed = "", takes] = /^([\w-]+)(?:\[(\w+)\])?(?: (.*))?$/.exec(form) ?? [];
    const letters = word.slice(name.length + 1).toLowerCase();
    if (word.startsWith(`-${name}`) && [...letters].every((letter) => allowed.includes(letter))) {
      return { name, letters, takes };
    }
  }
  return undefined;
}
