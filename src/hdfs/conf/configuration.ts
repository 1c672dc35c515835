import { HowdahError } from "../../base/errors.ts";
import { isSecretName, REDACTED } from "../../base/redact.ts";
import { defaultUser, processAccount } from "../../base/user.ts";

const MAX_SUBSTITUTIONS = 20;
const MAX_VALUE_LENGTH = 1024 * 1024;
const VARIABLE = /\$\{([^}$\s]+)\}/;
const UNIT_MS = { ns: 1e-6, us: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

const RENAMED_KEYS = new Map([
  ["fs.default.name", "fs.defaultFS"],
  ["dfs.block.size", "dfs.blocksize"],
  ["dfs.socket.timeout", "dfs.client.socket-timeout"],
  ["dfs.write.packet.size", "dfs.client-write-packet-size"],
  ["dfs.umaskmode", "fs.permissions.umask-mode"],
  ["dfs.federation.nameservices", "dfs.nameservices"],
  ["io.bytes.per.checksum", "dfs.bytes-per-checksum"],
]);

/** The key under which Hadoop keeps a setting today. */
export function currentKey(key: string): string {
  const trimmed = key.trim();
  return RENAMED_KEYS.get(trimmed) ?? trimmed;
}

export function invalidSetting(key: string, value: unknown, advice: string): HowdahError {
  return new HowdahError(
    "ERR_CONFIG",
    `${key} is ${isSecretName(key) ? REDACTED : JSON.stringify(value)}. ${advice}.`,
  );
}

/** Hadoop's settings. A value that cannot be read is an error, where Java may silently take the default. */
export class Configuration {
  /** Where the site files are, and so the other files that they name. */
  readonly folder: string | undefined;
  readonly #values: ReadonlyMap<string, string>;
  readonly #env: NodeJS.ProcessEnv;

  constructor(
    entries: Iterable<readonly [string, string]>,
    env: NodeJS.ProcessEnv = process.env,
    folder?: string,
  ) {
    this.folder = folder;
    this.#values = new Map(Array.from(entries, ([key, value]) => [currentKey(key), value]));
    this.#env = env;
  }

  /** The value with its variables expanded and its ends trimmed; undefined if that leaves nothing. */
  get(key: string): string | undefined {
    const raw = this.#values.get(currentKey(key)) ?? "";
    let value = raw;
    for (let count = 0; count < MAX_SUBSTITUTIONS && value.length <= MAX_VALUE_LENGTH; count++) {
      if (value.includes("\uFFFD")) throw invalidSetting(key, value, "Save its file as UTF-8");
      const [reference = "", name] = VARIABLE.exec(value) ?? [];
      const replacement = name === undefined ? undefined : this.#variable(name);
      if (replacement === undefined || replacement.includes(reference)) return value.trim() || undefined;
      value = value.replace(reference, () => replacement.trim());
    }
    throw invalidSetting(key, raw, "Its variables never finish expanding: look for a cycle among them");
  }

  /** These settings, with those of `other` on top. */
  with(other: Configuration): Configuration {
    return new Configuration([...this.#values, ...other.#values], this.#env, this.folder);
  }

  keys(): string[] {
    return [...this.#values.keys()];
  }

  list(key: string): string[] {
    return (this.get(key) ?? "").split(/[,\n]/).flatMap((item) => item.trim() || []);
  }

  boolean(key: string): boolean | undefined {
    const value = this.get(key);
    if (value === undefined) return undefined;
    if (!/^(true|false)$/i.test(value)) throw invalidSetting(key, value, "Write true or false");
    return value.toLowerCase() === "true";
  }

  integer(key: string): number | undefined {
    const value = this.get(key);
    if (value === undefined) return undefined;
    if (!/^([-+]?\d+|0x[\da-f]+)$/i.test(value)) throw invalidSetting(key, value, "Write a whole number");
    return Number(value);
  }

  /** A count of bytes, such as `4096` or `128m`. */
  size(key: string): number | undefined {
    const value = this.get(key);
    if (value === undefined) return undefined;
    if (/^0x[\da-f]+$/i.test(value)) return Number(value);
    const [, digits, unit = ""] = /^(\d+)([kmgtpe])?$/.exec(value.toLowerCase()) ?? [];
    if (!digits)
      throw invalidSetting(key, value, "Write a number of bytes, with k, m or g if you like: 128m");
    return Number(digits) * 1024 ** (unit ? "kmgtpe".indexOf(unit) + 1 : 0);
  }

  /** Milliseconds, from a time such as `30s` or `5m`. A bare number is in `unit`. */
  duration(key: string, unit: keyof typeof UNIT_MS): number | undefined {
    const value = this.get(key);
    if (value === undefined) return undefined;
    const [, digits, suffix = unit] = /^(\d+)(ns|us|ms|s|m|h|d)?$/.exec(value.toLowerCase()) ?? [];
    if (!digits)
      throw invalidSetting(key, value, "Write a whole number, with ms, s, m, h or d if you like: 30s");
    return Number(digits) * UNIT_MS[suffix as typeof unit];
  }

  /** One of `choices`, which are in capitals, however the value is spelled. */
  choice<Choice extends string>(key: string, choices: readonly Choice[]): Choice | undefined {
    const value = this.get(key);
    const choice = choices.find((choice) => choice === value?.toUpperCase());
    if (value === undefined || choice) return choice;
    throw invalidSetting(key, value, `Write ${choices.slice(0, -1).join(", ")} or ${choices.at(-1)}`);
  }

  #variable(name: string): string | undefined {
    const [, variable, operator, fallback] = /^env\.(.+?)(?:(:?-)(.*))?$/.exec(name) ?? [];
    if (variable === undefined) return javaProperty(name) ?? this.#values.get(currentKey(name));
    const value = this.#env[variable];
    return operator === ":-" ? value || fallback : (value ?? fallback);
  }
}

/** The JVM's system properties that site files commonly name. */
function javaProperty(name: string): string | undefined {
  if (name === "user.name") return processAccount()?.username ?? defaultUser();
  return name === "user.home" ? (processAccount()?.homedir ?? process.env.HOME) : undefined;
}
