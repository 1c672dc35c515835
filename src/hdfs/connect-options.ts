import type { ConfigurationOptions } from "./conf/load.ts";
import type { FailoverOptions } from "./ha/namenodes.ts";
import type { CallerOptions } from "./security/identity.ts";

export interface ConnectOptions extends ConfigurationOptions, FailoverOptions, CallerOptions {
  /** Ends `connect`, which may wait for a KDC or for DNS. The file system that it gives pays no heed to it. */
  signal?: AbortSignal | undefined;
}
