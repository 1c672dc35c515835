import { withDefaults } from "../../base/defaults.ts";
import { HowdahError } from "../../base/errors.ts";
import { defaultUser } from "../../base/user.ts";
import type { ClientSecurity } from "../security.ts";
import { MAX_FRAME_BYTES } from "../wire.ts";
import type { StallOptions } from "./stall-watch.ts";

export interface IpcCaller {
  /** Default: `HADOOP_USER_NAME`, or else the name of the process's user. */
  user?: string | undefined;
  /** The user who acts for `user`, as a proxy. */
  realUser?: string | undefined;
  /** How to authenticate. A principal or a token then stands for `realUser`, or for `user` if there is none. */
  security?: ClientSecurity | undefined;
}

export interface IpcClientOptions extends IpcCaller {
  /** Bounds each attempt of a call, from when it has a connection. Default: 120,000. */
  timeoutMs?: number | undefined;
  /** Bounds each try to connect. Default: 20,000. */
  connectTimeoutMs?: number | undefined;
  /** Further tries after one that failed. Default: 0. */
  connectRetries?: number | undefined;
  /** Default: 1,000. */
  connectRetryDelayMs?: number | undefined;
  /** The time between pings, which are sent only while calls wait. Default: 60,000. */
  pingIntervalMs?: number | undefined;
  /** How long a connection stays open with no calls. Default: 10,000. */
  idleTimeoutMs?: number | undefined;
  /** Calls sent on one connection and not yet answered. Further calls wait their turn. Default: 1,024. */
  maxCallsInFlight?: number | undefined;
  /** Default: 128 MiB. */
  maxReplyBytes?: number | undefined;
  /** @internal Replaces a connection that has stalled, sooner than `timeoutMs` would. */
  stall?: StallOptions | undefined;
}

export const DEFAULT_TIMEOUT_MS = 120_000;

const DEFAULTS = {
  timeoutMs: DEFAULT_TIMEOUT_MS,
  connectTimeoutMs: 20_000,
  connectRetries: 0,
  connectRetryDelayMs: 1_000,
  pingIntervalMs: 60_000,
  idleTimeoutMs: 10_000,
  maxCallsInFlight: 1_024,
  maxReplyBytes: MAX_FRAME_BYTES,
};

export type ClientSettings = typeof DEFAULTS & IpcCaller & { user: string; stall: StallOptions | undefined };

export function clientSettings(options: IpcClientOptions): ClientSettings {
  // In Hadoop's keys 0 means no limit. Here it would fail every call, or ping without pause.
  for (const name of ["timeoutMs", "connectTimeoutMs", "pingIntervalMs", "maxCallsInFlight"] as const) {
    const value = options[name];
    if (value === undefined || value > 0) continue;
    throw new HowdahError("ERR_INVALID_OPTION", `${name} is ${value}. Give a number above 0, or Infinity.`);
  }
  const user = options.user ?? (options.security && !options.security.allowSimple ? "" : defaultUser());
  const { realUser, security, stall } = options;
  return { ...withDefaults(DEFAULTS, options), user, realUser, security, stall };
}
