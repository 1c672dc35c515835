import { invalidOption } from "../../net/options.ts";

/** Flume's properties, read by type. As in Flume, blanks around a value do not count, nor does an empty value. */
export class Properties {
  readonly #values = new Map<string, string>();

  constructor(entries: Iterable<readonly [string, unknown]>) {
    for (const [key, value] of entries) {
      const text = (Array.isArray(value) ? value.join(" ") : String(value ?? "")).trim();
      if (text !== "") this.#values.set(key.trim(), text);
    }
  }

  text(key: string): string | undefined {
    return this.#values.get(key);
  }

  list(key: string): string[] | undefined {
    return this.text(key)?.split(/\s+/);
  }

  /** Flume takes any other word as false, which would turn `ssl = yes` into a plain connection. */
  flag(key: string): boolean | undefined {
    return this.choice(key, { true: true, false: false });
  }

  /** The meaning of a word in any letter case. */
  choice<const Meaning>(key: string, meanings: Record<string, Meaning>): Meaning | undefined {
    const text = this.text(key);
    if (text === undefined) return undefined;
    const found = Object.entries(meanings).find(([word]) => word.toLowerCase() === text.toLowerCase());
    if (found) return found[1];
    const words = Object.keys(meanings).filter((word) => !word.includes("."));
    throw invalidOption(`${key} must be ${words.join(" or ")}, not ${JSON.stringify(text)}.`);
  }

  /** As in Flume, a number below `lowest` means the default. Existing files rely on that. */
  integer(key: string, lowest = -Infinity): number | undefined {
    const text = this.text(key);
    if (text === undefined) return undefined;
    if (/^[+-]?\d+$/.test(text)) return Number(text) < lowest ? undefined : Number(text);
    throw invalidOption(`${key} must be a whole number, not ${JSON.stringify(text)}.`);
  }
}
