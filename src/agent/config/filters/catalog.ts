import type { Catalog } from "../catalog.ts";
import type { Environment } from "../substitute.ts";

/** Gives the secret or other value that a config refers to by a key. */
export type Filter = (key: string) => Promise<string | undefined>;

export interface FilterContext {
  readonly env: Environment;
  /** The folder of the config file. */
  readonly folder: string;
}

export const filterTypes: Catalog<FilterContext, Filter> = {
  kind: "config filter",
  types: [
    {
      alias: "env",
      javaClass: "org.apache.flume.configfilter.EnvironmentVariableConfigFilter",
      load: () => import("./env.ts"),
    },
    {
      alias: "external",
      javaClass: "org.apache.flume.configfilter.ExternalProcessConfigFilter",
      load: () => import("./external.ts"),
    },
    {
      alias: "hadoop",
      javaClass: "org.apache.flume.configfilter.HadoopCredentialStoreConfigFilter",
      load: () => import("./hadoop.ts"),
    },
  ],
  notBuilt: [],
};
