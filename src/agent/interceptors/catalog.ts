import type { Catalog } from "../contracts/catalog.ts";
import type { Context } from "../contracts/component.ts";
import type { Interceptor } from "../contracts/interceptor.ts";

export const interceptorTypes: Catalog<Context, Interceptor> = {
  kind: "interceptor",
  fromModule: async (path) => (await import("../modules/modules.ts")).interceptorFrom(path),
  types: [
    {
      alias: "timestamp",
      javaClass: "org.apache.flume.interceptor.TimestampInterceptor$Builder",
      load: () => import("./timestamp.ts"),
    },
    {
      alias: "host",
      javaClass: "org.apache.flume.interceptor.HostInterceptor$Builder",
      load: () => import("./host.ts"),
    },
    {
      alias: "static",
      javaClass: "org.apache.flume.interceptor.StaticInterceptor$Builder",
      load: () => import("./static.ts"),
    },
    {
      alias: "regex_filter",
      javaClass: "org.apache.flume.interceptor.RegexFilteringInterceptor$Builder",
      load: () => import("./regex-filter.ts"),
    },
    {
      alias: "regex_extractor",
      javaClass: "org.apache.flume.interceptor.RegexExtractorInterceptor$Builder",
      load: () => import("./regex-extractor.ts"),
    },
    { alias: "json_extractor", load: () => import("./json-extractor.ts") },
    {
      alias: "search_replace",
      javaClass: "org.apache.flume.interceptor.SearchAndReplaceInterceptor$Builder",
      load: () => import("./search-replace.ts"),
    },
    {
      alias: "remove_header",
      javaClass: "org.apache.flume.interceptor.RemoveHeaderInterceptor$Builder",
      load: () => import("./remove-header.ts"),
    },
    {
      alias: "uuid",
      javaClass: "org.apache.flume.sink.solr.morphline.UUIDInterceptor$Builder",
      load: () => import("./uuid.ts"),
    },
  ],
  notBuilt: [],
};
