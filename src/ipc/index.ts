/// <reference types="node" preserve="true" />

export { HowdahError, TransportError } from "../base/errors.ts";
export { RetriesExhaustedError } from "../net/failover.ts";
export type { RetryPolicy } from "../net/retry.ts";
export { AuthenticationError } from "../net/sasl/errors.ts";
export { IpcClient } from "./client/client.ts";
export type { IpcClientOptions } from "./client/options.ts";
export { failoverPolicy, noRetry, reconnectOnce } from "./client/policies.ts";
export { configuredProvider, type FailoverProvider, hedgingProvider } from "./client/providers.ts";
export { RemoteError } from "./errors.ts";
export { proxyUsers, serviceAcl } from "./server/access-rules.ts";
export type { IpcServerOptions } from "./server/options.ts";
export { RetryCache } from "./server/retry-cache.ts";
export { createIpcServer, type IpcServer } from "./server/server.ts";
export { type Codec, defineService, type Handlers, implement, type Service, type Stub } from "./service.ts";
export { TokenManager } from "./tokens/manager.ts";
