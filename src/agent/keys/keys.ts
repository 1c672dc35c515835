/** The kinds of key that a component can declare, each with its parser and its line on the reference page. */
import { HowdahError } from "../../base/errors.ts";
import { JavaPattern } from "../../formats/java/regex/pattern.ts";
import { Key } from "../contracts/settings.ts";

export { Key, type Keys, type Settings } from "../contracts/settings.ts";

const MAX_NAMES = 1000;

/** For a `parse` function: `reason` completes "<key> is <value>, …". */
export function refuse(reason: string): never {
  throw new HowdahError("ERR_CONFIG", reason);
}

export function text(help: string): Key<string> {
  return new Key({ help, expects: "text", parse: (value) => value });
}

/** Text that may hold anything, such as a command or a header's value. */
export function freeText(help: string): Key<string> {
  return new Key({ ...text(help).spec, freeText: "text" });
}

/** What replaces a pattern's match, in which `$1` is a group and a backslash quotes. */
export function replacement(help: string): Key<string> {
  return new Key({ ...freeText(help).spec, escapes: "replacement" });
}

export function names(help: string): Key<string[]> {
  function parse(value: string): string[] {
    const all = value.split(/\s+/, MAX_NAMES + 1);
    return all.length > MAX_NAMES ? refuse("which is past the limit of 1,000 names") : [...new Set(all)];
  }
  return new Key({ help, expects: "names", parse });
}

/** With `orDefault`, a number out of range is a warning and means the default, for the keys where it does in Flume. */
export function integer(help: string, { min = 0, max = Infinity, orDefault = false } = {}): Key<number> {
  const expects = `a whole number from ${min}${max === Infinity ? "" : ` to ${max}`}`;
  function parse(value: string): number {
    const isWhole = /^[+-]?\d+$/.test(value);
    if (isWhole && Number(value) >= min && Number(value) <= max) return Number(value);
    throw new HowdahError(isWhole && orDefault ? "ERR_DEFAULTED" : "ERR_CONFIG", `but must be ${expects}`);
  }
  return new Key({ help, expects, parse });
}

/** A limit that 0 switches off. In Flume a negative number does so too. */
export function limit(help: string): Key<number> {
  const { spec } = integer(help);
  return new Key({ ...spec, parse: (value) => (/^-\d+$/.test(value) ? 0 : spec.parse(value)) });
}

interface ChoiceOptions<T> {
  /** Other spellings, such as Java class names. */
  aliases?: Record<string, T>;
  /** Values that Flume has and howdah lacks. `true` stands for any other value. */
  notBuilt?: string[] | true;
}

/** One of a few words, in any letter case. */
export function choice<const T extends string>(
  help: string,
  values: T[],
  { aliases = {}, notBuilt = [] }: ChoiceOptions<NoInfer<T>> = {},
): Key<T> {
  const expects = values.join(" or ");
  const spellings = [...values.map((value): [string, T] => [value, value]), ...Object.entries(aliases)];
  function parse(value: string): T {
    const matches = (other: string): boolean => other.toLowerCase() === value.toLowerCase();
    const found = spellings.find(([spelling]) => matches(spelling));
    if (found) return found[1];
    const isFlumes = notBuilt === true || notBuilt.some(matches);
    return refuse(isFlumes ? `which howdah does not support yet. Use ${expects}` : `but must be ${expects}`);
  }
  return new Key({ help, expects, parse });
}

export function flag(help: string): Key<boolean> {
  const { spec } = choice(help, ["true", "false"]);
  return new Key({ ...spec, parse: (value) => spec.parse(value) === "true" });
}

/** A regular expression in Java's syntax. */
export function pattern(help: string): Key<JavaPattern> {
  return new Key({
    help,
    expects: "a regular expression",
    escapes: "pattern",
    freeText: "pattern",
    parse: (value) => new JavaPattern(value),
  });
}

/** A regular expression that must match the whole of a text, as Java's `matches` does. */
export function wholePattern(help: string): Key<Pick<RegExp, "test">> {
  const { spec } = pattern(help);
  const parse = (value: string): Pick<RegExp, "test"> => {
    const parsed = spec.parse(value);
    return { test: (name) => parsed.matches(name) };
  };
  return new Key({ ...spec, parse });
}

/** A key of Flume's that howdah lacks. Any value is refused, but for one that switches the feature off. */
export function notBuilt(feature: string, { unless }: { unless?: string } = {}): Key<undefined> {
  const parse = (value: string): undefined =>
    value.toLowerCase() === unless ? undefined : refuse(`but howdah does not support ${feature} yet`);
  return new Key({ help: `Not supported yet: ${feature}.`, expects: unless ?? "", parse, isOptional: true });
}

/** A key of Flume's that is accepted and has nothing to act on. */
export function noEffect(reason: string): Key<undefined> {
  return new Key({
    help: `No effect: ${reason}.`,
    expects: "",
    parse: () => undefined,
    isOptional: true,
    isIgnored: true,
  });
}
