import type { Component } from "./component.ts";
import type { Keys } from "./settings.ts";

export type Load<In, Out> = () => Promise<{ default: Component<Keys, In, Out> }>;

/** The types of one kind of component, under the names that a config's `type` may give. */
export interface Catalog<In, Out> {
  readonly kind: string;
  /** Each component is loaded on demand, so an agent starts no slower for those that it does not use. */
  readonly types: readonly { alias: string; javaClass?: string; load: Load<In, Out> }[];
  /** Flume's other aliases. */
  readonly notBuilt: readonly string[];
  /** Makes a component of a user's own module, for the kinds that can be one. */
  readonly fromModule?: (path: string) => Promise<Component<Keys, In, Out>>;
}
