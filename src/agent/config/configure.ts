import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Catalog, Load } from "../contracts/catalog.ts";
import type { Component } from "../contracts/component.ts";
import { Key, type Keys, refuse, type Settings } from "../keys/keys.ts";
import type { Section } from "./section.ts";
import { checkSecurityKeys } from "./security.ts";

/** A named part of a flow. A reload leaves it running while its fingerprint stays the same. */
export interface Planned {
  readonly name: string;
  readonly fingerprint: string;
}

/** A component whose settings are checked, and which has not touched a port or a file yet. */
export interface Configured<In, Out> {
  /** Its alias, or the path of its module. */
  readonly type: string;
  readonly component: Component<Keys, In, Out>;
  readonly settings: Settings<Keys>;
  open(context: In): Out | Promise<Out>;
}

/** A component's largest batch, and the key that sets it. */
export interface Batch {
  readonly key: string;
  readonly size: number;
}

interface ConfigureOptions {
  defaultType?: string;
  /** As the component's own `keysInUse`, for what only the sections around it know. */
  keysInUse?: Record<string, boolean>;
  /** Called also when other keys are wrong, so that one check finds every problem. */
  onBatch?(batch: Batch): void;
}

/** Reads a section's `type` and that type's keys. It gives nothing after reporting what is wrong. */
export async function configure<In, Out>(
  section: Section,
  catalog: Catalog<In, Out>,
  { defaultType, keysInUse, onBatch }: ConfigureOptions = {},
): Promise<Configured<In, Out> | undefined> {
  const typeKey = typeKeyOf(catalog, dirname(section.file));
  const found = section.read({ type: defaultType ? typeKey.default(defaultType) : typeKey })?.type;
  if (!found) return undefined;
  const component = (await found.load()).default;
  const settings = section.read(component.keys, (values) => ({
    ...component.keysInUse?.(values),
    ...keysInUse,
  }));
  const isSecure = checkSecurityKeys(section, component.keys);
  section.warnOfUnknownKeys();
  const key = component.batchSizeKey;
  const size = key === undefined ? undefined : section.peek(key, component.keys[key] as Key<number>);
  if (key !== undefined && size !== undefined) onBatch?.({ key, size });
  if (!settings || !isSecure) return undefined;
  await component.check?.(settings, section, section.context);
  return {
    type: found.alias,
    component,
    settings,
    open: (context) => component.open(settings, context),
  };
}

/** A type is an alias in any letter case, Flume's class name, or the path of a module from the config's folder. */
function typeKeyOf<In, Out>(
  catalog: Catalog<In, Out>,
  folder: string,
): Key<{ alias: string; load: Load<In, Out> }> {
  const { kind, types, notBuilt, fromModule } = catalog;
  const expects = types.map(({ alias }) => alias).join(", ");
  function parse(type: string): { alias: string; load: Load<In, Out> } {
    const found = types.find(({ alias, javaClass }) => type.toLowerCase() === alias || type === javaClass);
    if (found) return found;
    if (fromModule && /\.m?[jt]s$/.test(type)) {
      const path = resolve(folder, type);
      if (!existsSync(path)) refuse(`but there is no module ${path}`);
      return { alias: type, load: async () => ({ default: await fromModule(path) }) };
    }
    const advice = `Use one of ${expects}${fromModule ? ", or a module of your own" : ""}`;
    if (notBuilt.includes(type.toLowerCase())) refuse(`a ${kind} that howdah does not have yet. ${advice}`);
    if (/^\w+(\.[\w$]+)+$/.test(type)) refuse(`a Java class that howdah does not have. ${advice}`);
    return refuse(`which is not a type of ${kind}. ${advice}`);
  }
  return new Key({ help: `Give the type of ${kind}: one of ${expects}.`, expects, parse });
}
