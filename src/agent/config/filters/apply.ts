import { HowdahError, messageOf } from "../../../base/errors.ts";
import { refuse } from "../../keys/keys.ts";
import type { Filter } from "./filter.ts";

const REFERENCE = /^([^[\]]+)\[(|'|")([-\w.]+)\2\]$/;

/** The values of a config's `${filter['key']}`. They are fetched first, since reading a key cannot wait. */
export class FilteredValues {
  readonly #answers = new Map<string, () => string>();

  /** With no filter, as in a check, each of the references reads as unknown. */
  async fetch(name: string, filter: Filter | undefined, values: Iterable<string>): Promise<void> {
    for (const value of values) {
      for (const [, reference = ""] of value.matchAll(/\$\{([^${}]+)\}/g)) {
        const [, filterName, , key = ""] = REFERENCE.exec(reference) ?? [];
        if (filterName !== name || this.#answers.has(reference)) continue;
        this.#answers.set(reference, filter ? await answerOf(name, filter, key) : unchecked(name));
      }
    }
  }

  /** Throws if the filter had no value to give. */
  get(reference: string): string | undefined {
    return this.#answers.get(reference)?.();
  }
}

async function answerOf(name: string, filter: Filter, key: string): Promise<() => string> {
  try {
    const value = await filter(key);
    return () => value ?? refuse(`but the config filter ${name} has no ${key}`);
  } catch (error) {
    return () => refuse(`but the config filter ${name} failed: ${messageOf(error).replace(/\.$/, "")}`);
  }
}

function unchecked(name: string): () => never {
  return () => {
    throw new HowdahError("ERR_UNCHECKED", `which is not checked, as the config filter ${name} was not run`);
  };
}
