/** Fills in each option that is absent or undefined. Spreading would let an explicit `undefined` win. */
export function withDefaults<T extends object>(
  defaults: T,
  options: { [K in keyof T]?: T[K] | undefined },
): T {
  const keys = Object.keys(defaults) as (keyof T)[];
  return Object.fromEntries(keys.map((key) => [key, options[key] ?? defaults[key]])) as T;
}
