import { homedir, tmpdir } from "node:os";
import { processAccount } from "../../base/user.ts";
import { formatDate } from "../../formats/java/dates/format.ts";
import { refuse } from "../keys/keys.ts";
import type { Entry } from "./entries.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Variables {
  readonly env: Environment;
  /** What Java calls system properties: the `-D` flags. */
  readonly properties: Environment;
  /** The config's own values, as they are written. */
  entry(key: string): string | undefined;
  /** The value of a reference such as `vault['password']`, if it names a config filter. */
  filtered(reference: string): string | undefined;
}

/** A value with its `${…}` filled in, and the entries of the config that went into it. */
export interface Expansion {
  readonly text: string;
  readonly entries: readonly Entry[];
}

const MAX_REFERENCES = 256;
const MAX_LENGTH = 1024 * 1024;
export const MAX_REFERRED_LENGTH: number = 8 * MAX_LENGTH;

const BUILT_IN_PROPERTIES = new Map<string, () => string | undefined>([
  ["user.home", homedir],
  ["user.dir", () => process.cwd()],
  ["user.name", () => processAccount()?.username],
  ["java.io.tmpdir", tmpdir],
]);

/** Fills in the values of one config, each once. What they take from each other is limited as a whole. */
export function expander(
  variables: Omit<Variables, "entry">,
  entryOf: (key: string) => Entry | undefined,
  budget: { length: number },
): (value: string) => Expansion {
  const done = new Map<string, Expansion>();
  return (value) => {
    const known = done.get(value);
    if (known) return known;
    const entries = new Set<Entry>();
    function entry(key: string): string | undefined {
      const found = entryOf(key);
      if (!found?.value) return undefined;
      entries.add(found);
      budget.length -= found.value.length;
      return budget.length >= 0 ? found.value : refuse("but the config's references add up to over 8 MiB");
    }
    const expansion = { text: substitute(value, { ...variables, entry }), entries: [...entries] };
    done.set(value, expansion);
    return expansion;
  };
}

/**
 * Fills in `${…}`, which may nest and may end in `:-default`. A bare name that is unknown stays, as it may
 * be meant for a shell, and `$${` is a plain `${`. What the environment gives is text, and is not searched.
 */
export function substitute(value: string, variables: Variables): string {
  let references = 0;

  function expand(text: string): string {
    // The text so far, and then that of each reference which is still open.
    const open = [""];
    for (const [token] of text.matchAll(/\$\$\{|\$\{|[$}]|[^$}]+/g)) {
      if (token === "${") {
        open.push("");
        continue;
      }
      const closes = token === "}" && open.length > 1;
      const piece = closes ? resolve(open.pop() as string) : token.replace("$${", "${");
      const grown = open.pop() + piece;
      if (grown.length > MAX_LENGTH) refuse("which grows past 1 MiB when it is filled in");
      open.push(grown);
    }
    return open.join("${");
  }

  function resolve(reference: string): string {
    if (++references > MAX_REFERENCES)
      refuse(`which refers to itself, or to more than ${MAX_REFERENCES} values`);
    const [name = "", fallback] = reference.split(/:-(.*)/s);
    const [, lookup = "", key = ""] = /^(env|sys|java|date):(.*)$/is.exec(name) ?? [];
    switch (lookup.toLowerCase()) {
      case "env":
        return (
          own(variables.env, key) ?? fallback ?? refuse(`but the environment variable ${key} is not set`)
        );
      case "sys": {
        const property = own(variables.properties, key) ?? BUILT_IN_PROPERTIES.get(key)?.();
        return property ?? fallback ?? refuse(`but no -D${key}=… was given`);
      }
      case "date":
        return formatDate(key, new Date());
      case "java":
        return fallback ?? refuse(`but there is no JVM to give \${java:${key}}`);
      default:
        return bare(name) ?? fallback ?? `\${${reference}}`;
    }
  }

  function bare(name: string): string | undefined {
    const written = variables.entry(name);
    if (written !== undefined) return expand(written);
    const readsEnvironment =
      variables.properties.propertiesImplementation?.endsWith("EnvVarResolverProperties");
    return variables.filtered(name) ?? (readsEnvironment ? own(variables.env, name) : undefined);
  }

  return value.includes("${") ? expand(value) : value;
}

function own(values: Environment, name: string): string | undefined {
  return Object.hasOwn(values, name) ? values[name] : undefined;
}
