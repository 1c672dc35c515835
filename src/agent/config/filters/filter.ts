import { type Define, define } from "../../contracts/component.ts";
import type { Environment } from "../substitute.ts";

/** Gives the secret or other value that a config refers to by a key. */
export type Filter = (key: string) => Promise<string | undefined>;

export interface FilterContext {
  readonly env: Environment;
  /** The folder of the config file. */
  readonly folder: string;
}

export const defineFilter: Define<FilterContext, Filter> = define;
