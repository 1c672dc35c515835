import type { Catalog } from "../../contracts/catalog.ts";
import type { Filter, FilterContext } from "./filter.ts";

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
