import { RemoteError } from "../../ipc/errors.ts";

export function badRequest(message: string): RemoteError {
  return new RemoteError("java.lang.IllegalArgumentException", message);
}

export function invalidParameter(name: string, why: string): RemoteError {
  // Java's client looks for these words to learn that an operation is unknown.
  return badRequest(`Invalid value for webhdfs parameter "${name}": ${why}`);
}

/** A request's query. As on Hadoop, names ignore case, unknown ones are skipped, and the first of two counts. */
export class QueryParameters {
  readonly #values: URLSearchParams;

  constructor(query: string) {
    const pairs = [...new URLSearchParams(query)];
    this.#values = new URLSearchParams(
      pairs.map(([name, value]): [string, string] => [name.toLowerCase(), value]),
    );
  }

  /** An empty value is none. */
  text(name: string): string | undefined {
    return this.#values.get(name) || undefined;
  }

  all(name: string): string[] {
    return this.#values.getAll(name).filter(Boolean);
  }

  required(name: string): string {
    const value = this.text(name);
    if (value !== undefined) return value;
    throw badRequest(`Required param ${name} for op: ${this.text("op")?.toUpperCase()} is null or empty`);
  }

  boolean(name: string): boolean | undefined {
    const value = this.#matching(name, /^(true|false)$/i, "true or false");
    return value === undefined ? undefined : value.toLowerCase() === "true";
  }

  integer(name: string, least: number, most: number = Number.MAX_SAFE_INTEGER): number | undefined {
    const value = this.long(name);
    if (value === undefined) return undefined;
    if (value < least || value > most)
      throw invalidParameter(name, `${value} is not from ${least} to ${most}.`);
    return Number(value);
  }

  long(name: string): bigint | undefined {
    const text = this.#matching(name, /^[-+]?\d{1,19}$/, "a whole number");
    if (text === undefined) return undefined;
    if (BigInt(text) === BigInt.asIntN(64, BigInt(text))) return BigInt(text);
    throw invalidParameter(name, `${text} is too large.`);
  }

  /** How many bytes are wanted. Java's clients ask for "all" with their largest long. */
  length(): number {
    return this.integer("length", 0, Infinity) ?? Infinity;
  }

  permission(): number | undefined {
    const value = this.#matching("permission", /^0*1?[0-7]{1,3}$/, "an octal number from 0 to 1777");
    return value === undefined ? undefined : Number.parseInt(value, 8);
  }

  /** A list of names from `known`, with commas between them. */
  flags<Flag extends string>(name: string, known: readonly Flag[]): Flag[] {
    const given = (this.text(name)?.split(",") ?? []).map((flag) => flag.trim().toUpperCase() as Flag);
    if (given.every((flag) => known.includes(flag))) return given;
    throw invalidParameter(name, `It may have ${known.join(", ")}.`);
  }

  /** The query with these parameters changed. Undefined removes one. */
  with(changes: Record<string, string | undefined>): string {
    const kept = [...this.#values].filter(([name]) => !Object.hasOwn(changes, name));
    const added = Object.entries(changes).filter((pair): pair is [string, string] => pair[1] !== undefined);
    return String(new URLSearchParams([...added, ...kept]));
  }

  #matching(name: string, pattern: RegExp, what: string): string | undefined {
    const value = this.text(name);
    if (value === undefined || pattern.test(value)) return value;
    throw invalidParameter(name, `${JSON.stringify(value)} is not ${what}.`);
  }
}
