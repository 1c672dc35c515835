import { closest, distance } from "fastest-levenshtein";
import { isSecurityKey } from "../../flume/client/security-keys.ts";
import type { CheckContext, CheckedSection, KeysInUse } from "../contracts/component.ts";
import { type Key, type Keys, type Settings, text } from "../keys/keys.ts";
import type { Entries, Entry } from "./entries.ts";
import type { Problem } from "./problem.ts";
import { type KeyReading, readKey } from "./reading.ts";
import type { Expansion } from "./substitute.ts";

/** What all the sections of one config share. */
export interface Config {
  readonly entries: Entries;
  /** Fills in a value's `${…}`. It throws as a key's `parse` does. */
  expand(value: string): Expansion;
  readonly problems: Problem[];
  readonly context: CheckContext;
}

type Place = Pick<Problem, "file" | "line">;

/** Finding the likely key is slow, and a config with more slips than this has another problem. */
const MAX_GUESSES = 50;

/** The keys under one prefix, such as `a1.sinks.k1.`. It reports problems by line, and knows what was never read. */
export class Section implements CheckedSection {
  readonly #config: Config;
  readonly #prefix: string;
  /** Where to report a key that is absent and has no neighbours. */
  readonly #declaredAt: Place;
  readonly #entries = new Map<string, Entry>();
  readonly #known = new Set<string>();

  constructor(config: Config, prefix: string, declaredAt: Place) {
    this.#config = config;
    this.#prefix = prefix;
    this.#declaredAt = declaredAt;
    for (const entry of config.entries.under(prefix))
      this.#entries.set(entry.key.slice(prefix.length), entry);
  }

  /** The file that has the section's `type`. */
  get file(): string {
    return this.#placeOf("type").file;
  }

  get context(): CheckContext {
    return this.#config.context;
  }

  /** The values as they are written. */
  get values(): string[] {
    return Array.from(this.#entries.values(), ({ value }) => value);
  }

  /** Equal for sections that mean the same. */
  get fingerprint(): string {
    const keys = [...this.#entries.keys()].sort();
    return JSON.stringify(keys.map((key) => [key, this.peek(key, text(""))]));
  }

  has(key: string): boolean {
    return Boolean(this.#entries.get(key)?.value);
  }

  nameOf(key: string): string {
    return this.#prefix + key;
  }

  /** The section of a part, such as `sinks.k1`, which is listed under the first name. It answers for its own keys. */
  part(...path: [list: string, name?: string]): Section {
    const prefix = `${path.join(".")}.`;
    const part = new Section(this.#config, this.#prefix + prefix, this.#placeOf(path[0]));
    for (const key of part.#entries.keys()) this.#known.add(prefix + key);
    return part;
  }

  /**
   * Gives the values of `keys`, or nothing after reporting each that is wrong or missing. A wrong value of a key
   * that is not in use is only a warning, since Flume would never read it.
   */
  read<K extends Keys>(keys: K, keysInUse?: KeysInUse<K>): Settings<K> | undefined {
    const readings = new Map<string, KeyReading>();
    const readOne = (name: string, { spec }: Key<unknown>): unknown => {
      this.#known.add(name);
      const reading = readKey(
        spec,
        spec.isIgnored ? undefined : this.#entries.get(name),
        this.#config.expand,
      );
      readings.set(name, reading);
      return reading.value;
    };
    const readFamily = (prefix: string, key: Key<unknown>): Map<string, unknown> => {
      const unread = this.#keysUnder(prefix).filter(
        (name) => !this.#known.has(name) && this.#entries.get(name)?.value,
      );
      const members = unread.map((name) => [name.slice(prefix.length), readOne(name, key)] as const);
      return new Map(members.filter(([, value]) => value !== undefined));
    };
    const settings = Object.fromEntries(
      Object.entries(keys).map(([name, key]) => [
        name,
        name.endsWith("*") ? readFamily(name.slice(0, -1), key) : readOne(name, key),
      ]),
    ) as Settings<K>;
    const uses = new Map(Object.entries(keysInUse?.(settings) ?? {}));
    const isUnused = (name: string): boolean => {
      const rule = [name, name.replace(/\..*/s, ".*")].find((each) => uses.has(each));
      return rule !== undefined && !uses.get(rule);
    };
    let isWhole = true;
    for (const [name, { isKnown, findings }] of readings) {
      for (const { severity, entry, message } of findings) {
        const [key, place] = [entry?.key ?? this.nameOf(name), entry ?? this.#placeOf(name)];
        if (isUnused(name))
          this.#report("warning", key, place, `is not used with these settings. It ${message}`);
        else this.#report(severity, key, place, message);
      }
      isWhole &&= isKnown || isUnused(name);
    }
    return isWhole ? settings : undefined;
  }

  /** A key's value if it has a good one. It reports nothing. */
  peek<T>(name: string, { spec }: Key<T>): T | undefined {
    try {
      return spec.parse(this.#config.expand(this.#entries.get(name)?.value || (spec.defaultText ?? "")).text);
    } catch {
      return undefined;
    }
  }

  error(key: string, message: string, at: string = key): void {
    this.#report("error", this.nameOf(key), this.#placeOf(at), message);
  }

  warn(key: string, message: string): void {
    this.#report("warning", this.nameOf(key), this.#placeOf(key), message);
  }

  /** Warns once of each part that has keys and is not on its list. Call it after `part` for those that are. */
  warnOfUnlisted(list: string): void {
    for (const key of this.#keysUnder(`${list}.`)) {
      if (this.#known.has(key)) continue;
      const [, name = ""] = key.split(".");
      this.part(list, name);
      this.#known.add(key);
      this.warn(key, `is ignored, like every key of ${name}, which is not listed in ${this.nameOf(list)}.`);
    }
  }

  /** Warns of each key that nothing has read. One that is meant to protect something is an error. */
  warnOfUnknownKeys(): void {
    const unknown = [...this.#entries.keys()].filter((key) => !this.#known.has(key) && this.has(key));
    for (const [index, key] of unknown.entries()) {
      const meant = index < MAX_GUESSES ? likelyKey(key, [...this.#known]) : undefined;
      const advice = meant ? `Did you mean ${meant}?` : "It is not a key of any component in use.";
      // Many words are two letters away from `ssl`.
      const protects = isSecurityKey(key) || (meant !== undefined && meant !== "ssl" && isSecurityKey(meant));
      const isOff = [key, "ssl"].some((each) => /^false$/i.test(this.peek(each, text("")) ?? ""));
      if (!protects || isOff) this.warn(key, `is ignored. ${advice}`);
      else
        this.error(
          key,
          `would have no effect. ${meant ? advice : "This component has no such protection: remove the key, or use another type."}`,
        );
    }
  }

  #keysUnder(prefix: string): string[] {
    return [...this.#entries.keys()].filter((key) => key.startsWith(prefix));
  }

  #placeOf(key: string): Place {
    return this.#entries.get(key) ?? this.#entries.get("type") ?? this.#declaredAt;
  }

  #report(severity: Problem["severity"], key: string, { file, line }: Place, message: string): void {
    this.#config.problems.push({ severity, file, line, message: `${key} ${message}` });
  }
}

/** The known key that differs by a slip of the hand or by a prefix such as `hdfs.`, or syslog's word for `bind`. */
function likelyKey(key: string, known: string[]): string | undefined {
  if (key === "bind" && known.includes("host")) return "host";
  if (key.length > 100) return undefined;
  const lower = key.toLowerCase();
  const spellings = new Map(known.map((name) => [name.toLowerCase(), name]));
  const nearest = closest(lower, [...spellings.keys()]);
  if (nearest !== undefined && distance(lower, nearest) <= 2) return spellings.get(nearest);
  // Flume 1.6 had kafka.KEY for what is now kafka.consumer.KEY or kafka.producer.KEY.
  const clientKey = /^kafka\.(?:consumer\.|producer\.)?(.+)/.exec(lower)?.[1];
  return (
    known.find((name) => name.toLowerCase().endsWith(`.${lower}`) || key.endsWith(`.${name}`)) ??
    (clientKey &&
      (spellings.get(`kafka.consumer.${clientKey}`) ?? spellings.get(`kafka.producer.${clientKey}`)))
  );
}
