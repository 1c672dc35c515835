import { HowdahError, messageOf } from "../../base/errors.ts";
import { type Property, parseProperties } from "../../formats/java/properties.ts";
import type { ConfigText } from "./locations.ts";

export interface Entry extends Property {
  readonly file: string;
}

/** No section's prefix has more parts than this. */
const MAX_PREFIX_PARTS = 8;
const MAX_ENTRY_LENGTH = 1024 * 1024;

/** Reads configs as Flume does: blanks are trimmed, the last of a key wins, and an empty value is none. */
export class Entries {
  readonly files: readonly string[];
  /** The agents that the configs have. */
  readonly agents: readonly string[];
  readonly #byKey = new Map<string, Entry>();
  readonly #byPrefix = new Map<string, Entry[]>();

  constructor(texts: readonly ConfigText[]) {
    this.files = texts.map(({ file }) => file);
    for (const config of texts) {
      for (const { key, value, written, line } of propertiesOf(config)) {
        const entry = { key: key.trim(), value: value.trim(), written, line, file: config.file };
        // A value such as `\t` is trimmed to nothing too. It stays, so that a pattern can say so.
        if (written.trim() === "") this.#byKey.delete(entry.key);
        else this.#byKey.set(entry.key, entry);
      }
    }
    const agents = new Set<string>();
    for (const entry of this.#byKey.values()) {
      const parts = entry.key.split(".", MAX_PREFIX_PARTS + 1).slice(0, -1);
      let prefix = "";
      for (const part of parts) {
        prefix += `${part}.`;
        if (!this.#byPrefix.get(prefix)?.push(entry)) this.#byPrefix.set(prefix, [entry]);
      }
      if (/^[^.]+\.(sources|channels|sinks)$/.test(entry.key)) agents.add(parts[0] as string);
    }
    this.agents = [...agents];
  }

  get(key: string): Entry | undefined {
    return this.#byKey.get(key);
  }

  all(): Iterable<Entry> {
    return this.#byKey.values();
  }

  /** The entries whose keys start with a prefix that ends in a dot. */
  under(prefix: string): readonly Entry[] {
    return this.#byPrefix.get(prefix) ?? [];
  }
}

function propertiesOf({ file, text }: ConfigText): Property[] {
  try {
    const properties = parseProperties(text);
    const long = properties.find(({ key, written }) => key.length + written.length > MAX_ENTRY_LENGTH);
    if (long) throw new Error(`line ${long.line} is over 1 MiB, which is the limit for a key and its value`);
    return properties;
  } catch (cause) {
    throw new HowdahError("ERR_PROPERTIES", `Cannot read ${file}: ${messageOf(cause)}`, { cause });
  }
}
