/// <reference types="node" preserve="true" />

export { HowdahError, TransportError } from "../base/errors.ts";
export type { Address } from "../net/address.ts";
export { RetriesExhaustedError } from "../net/failover.ts";
export type { Failure, RetryDecision, RetryPolicy } from "../net/retry.ts";
export { IpcClient, type StubOptions } from "./client/client.ts";
export type { IpcClientOptions } from "./client/options.ts";
export { type FailoverPolicyOptions, failoverPolicy, noRetry, reconnectOnce } from "./client/policies.ts";
export {
  type Answer,
  type Attempt,
  configuredProvider,
  type FailoverProvider,
  hedgingProvider,
} from "./client/providers.ts";
export { AuthenticationError, RemoteError } from "./errors.ts";
export type { ClientSecurity, KerberosOptions, Protection, ServerSecurity } from "./security.ts";
export { type AccessRule, proxyUsers, serviceAcl } from "./server/access-rules.ts";
export type { IpcServerOptions } from "./server/options.ts";
export { RetryCache } from "./server/retry-cache.ts";
export type { MethodStats } from "./server/router.ts";
export type { FairQueueOptions } from "./server/scheduler.ts";
export { createIpcServer, type IpcServer } from "./server/server.ts";
export {
  type CallContext,
  type CallOptions,
  type Codec,
  defineService,
  type Handlers,
  implement,
  type Service,
  type Stub,
} from "./service.ts";
export { TokenManager, type TokenManagerOptions } from "./tokens/manager.ts";
