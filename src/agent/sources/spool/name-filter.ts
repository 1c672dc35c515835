import type { JavaPattern, PatternTimeout } from "../../../formats/java/regex/pattern.ts";

/** Which names a pattern matches. Each is tried once for as long as it stays, since a pattern can be slow. */
export class NameFilter {
  readonly #pattern: JavaPattern;
  #earlier = new Map<string, boolean | PatternTimeout>();
  #current = new Map<string, boolean | PatternTimeout>();

  constructor(pattern: JavaPattern) {
    this.#pattern = pattern;
  }

  /** Forgets the names that were not asked about since the last call. */
  startListing(): void {
    [this.#earlier, this.#current] = [this.#current, new Map()];
  }

  /** The entries for which the pattern gives `wanted`. One on which it runs out of time is reported, once. */
  async select<Entry extends { name: string }>(
    entries: Entry[],
    wanted: boolean,
    onTimeout: (name: string, error: PatternTimeout) => void,
  ): Promise<Entry[]> {
    const unknown: string[] = [];
    for (const { name } of entries) {
      const verdict = this.#earlier.get(name) ?? this.#current.get(name);
      if (verdict === undefined) unknown.push(name);
      else this.#current.set(name, verdict);
    }
    const verdicts = await this.#pattern.each(unknown, (name) => this.#pattern.matches(name));
    for (const [index, verdict] of verdicts.entries()) {
      const name = unknown[index] as string;
      this.#current.set(name, verdict);
      if (typeof verdict !== "boolean") onTimeout(name, verdict);
    }
    return entries.filter(({ name }) => this.#current.get(name) === wanted);
  }
}
