/** What a config key is. The functions that make keys are in `keys/`. */

/** The syntaxes that give a backslash a meaning of their own. */
export type Escapes = "pattern" | "wildcards" | "replacement";

/** What kind of text a key holds, if it is one in which a `#` is common. */
export type FreeText = "text" | "pattern";

interface KeySpec<T> {
  readonly help: string;
  /** What a value looks like, for the reference page. */
  readonly expects: string;
  /** Throws an error whose message completes "<key> is <value>, …". */
  parse(text: string): T;
  /** As it would be written in a config. */
  readonly defaultText?: string;
  readonly isOptional?: boolean;
  /** Set where a backslash that the properties file drops would change the meaning. */
  readonly escapes?: Escapes;
  /** Set where a ` #` may belong to the value. Elsewhere it is taken for a misplaced comment. */
  readonly freeText?: FreeText;
  /** Whether the value is never looked at, and so cannot be wrong. */
  readonly isIgnored?: boolean;
}

/** One key of a component. It is required, unless it is given a default or made optional. */
export class Key<T> {
  readonly spec: KeySpec<T>;

  constructor(spec: KeySpec<T>) {
    this.spec = spec;
  }

  default(value: string | number | boolean): Key<T> {
    return new Key({ ...this.spec, defaultText: String(value) });
  }

  optional(): Key<T | undefined> {
    return new Key<T | undefined>({ ...this.spec, isOptional: true });
  }
}

/** A component's keys by name. A name that ends in `*` stands for every other key with that prefix. */
export type Keys = Readonly<Record<string, Key<unknown>>>;

/** The values of some keys. A `prefix.*` key gives a map from the rest of each name to its value. */
export type Settings<K extends Keys> = {
  readonly [Name in keyof K]: K[Name] extends Key<infer T>
    ? Name extends `${string}*`
      ? ReadonlyMap<string, T>
      : T
    : never;
};
