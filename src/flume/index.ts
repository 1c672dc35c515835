/// <reference types="node" preserve="true" />

export { CallChain } from "../avro/call-chain.ts";
export { RemoteError } from "../avro/errors.ts";
export type { CloseOptions } from "../avro/options.ts";
export type { Metadata } from "../avro/wire/envelope.ts";
export { HowdahError, TransportError } from "../base/errors.ts";
export type { Address } from "../net/address.ts";
export type { ClientTlsOptions, ServerTlsOptions } from "../net/tls/options.ts";
export { type RpcClientProperties, readPropertiesFile } from "./client/client-properties.ts";
export type { EventStream, EventStreamOptions } from "./client/event-stream.ts";
export type { HostSelector, RpcClientOptions } from "./client/options.ts";
export { type AppendOptions, createRpcClient, type RpcClient } from "./client/rpc-client.ts";
export { HostsFailedError, PartialBatchError, StatusError } from "./errors.ts";
export {
  type BatchContext,
  createEventServer,
  type EventServer,
  type EventServerOptions,
} from "./event-server.ts";
export { EventBatch } from "./events/batch.ts";
export type { EventInput, FlumeEvent, HeadersInput } from "./events/event.ts";
