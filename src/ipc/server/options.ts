import { withDefaults } from "../../base/defaults.ts";
import { HowdahError } from "../../base/errors.ts";
import type { Address } from "../../net/address.ts";
import { LOOPBACK } from "../../net/listen.ts";
import type { ServerSecurity } from "../security.ts";
import type { Awaitable, Identity, Implementation } from "../service.ts";
import { MAX_FRAME_BYTES } from "../wire.ts";
import type { RetryCache } from "./retry-cache.ts";
import type { FairQueueOptions } from "./scheduler.ts";

export interface IpcServerOptions {
  /** What the port serves, each made by `implement`. */
  services: readonly Implementation[];
  /** Default: 127.0.0.1. */
  host?: string | undefined;
  /** Default: 0, which takes a free port. */
  port?: number | undefined;
  /** Makes every caller authenticate, by Kerberos or by token. Default: callers are who they say they are. */
  security?: ServerSecurity | undefined;
  /** Whether a caller may use a protocol. Asked once for each connection. Default: all may. */
  authorize?: ((caller: Identity & { peer: Address }, protocol: string) => Awaitable<boolean>) | undefined;
  /** Whether `realUser` may act for `user`. Default: nobody may if there is `security`, and else all may. */
  mayProxy?: ((caller: Identity & { realUser: string; peer: Address }) => Awaitable<boolean>) | undefined;
  /** How many calls may run at once. Default: 10. */
  handlers?: number | undefined;
  /** How many calls may wait for a handler. Default: 100 for each handler. */
  queueSize?: number | undefined;
  /** Orders the queue so that heavy users cannot starve light ones. Default: first come, first served. */
  fairQueue?: boolean | FairQueueOptions | undefined;
  /** Answers a full queue by telling the client to retry later, or to fail over. Default: push back over TCP. */
  backoff?: "retry" | "failover" | undefined;
  /** Pass one to set its limits, to share it between servers, or to fill it after a restart. */
  retryCache?: RetryCache | undefined;
  /** Default: 128 MiB. */
  maxRequestBytes?: number | undefined;
  /** For all half-received requests together. Past it, the largest loses its connection. Default: 160 MiB. */
  maxUnfinishedBytes?: number | undefined;
  /** How long a request may take from its first byte to its last. Default: 60,000. */
  frameTimeoutMs?: number | undefined;
  /** Further connections are closed at once. Default: 10,000. */
  maxConnections?: number | undefined;
  /** How long a new connection has to say who it is. Default: 20,000. */
  setupTimeoutMs?: number | undefined;
  /** How long a connection stays open with no calls. Default: 60,000. */
  idleTimeoutMs?: number | undefined;
  /** How long a client may leave its replies unread. Default: 900,000. */
  stalledTimeoutMs?: number | undefined;
}

const DEFAULTS = {
  host: LOOPBACK,
  port: 0,
  handlers: 10,
  maxRequestBytes: MAX_FRAME_BYTES,
  frameTimeoutMs: 60_000,
  maxConnections: 10_000,
  setupTimeoutMs: 20_000,
  // Clients close after 10 s. Closing long after that keeps clear of a call that is just being sent.
  idleTimeoutMs: 60_000,
  stalledTimeoutMs: 900_000,
};

export type ServerSettings = typeof DEFAULTS & { queueSize: number; maxUnfinishedBytes: number } & Pick<
    IpcServerOptions,
    "fairQueue" | "backoff" | "authorize" | "mayProxy"
  >;

export function serverSettings(options: IpcServerOptions): ServerSettings {
  const settings = withDefaults(DEFAULTS, options);
  const { queueSize = settings.handlers * 100, fairQueue, backoff, authorize, mayProxy } = options;
  const { handlers, frameTimeoutMs, maxRequestBytes } = settings;
  const { maxUnfinishedBytes = 1.25 * Math.max(maxRequestBytes, MAX_FRAME_BYTES) } = options;
  for (const [name, value] of Object.entries({ handlers, queueSize, maxUnfinishedBytes, frameTimeoutMs })) {
    if (!(value >= 1))
      throw new HowdahError("ERR_INVALID_OPTION", `${name} is ${value}, and must be 1 or more.`);
  }
  return { ...settings, queueSize, maxUnfinishedBytes, fairQueue, backoff, authorize, mayProxy };
}
