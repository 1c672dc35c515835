/// <reference types="node" preserve="true" />

export { CallChain } from "../avro/call-chain.ts";
export { RemoteError } from "../avro/errors.ts";
export type { Metadata } from "../avro/wire/envelope.ts";
export { HowdahError, TransportError } from "../base/errors.ts";
export { readPropertiesFile } from "./client/client-properties.ts";
export type { EventStream } from "./client/event-stream.ts";
export type { RpcClientOptions } from "./client/options.ts";
export { createRpcClient, type RpcClient } from "./client/rpc-client.ts";
export { HostsFailedError, PartialBatchError, StatusError } from "./errors.ts";
export { createEventServer, type EventServer, type EventServerOptions } from "./event-server.ts";
export { EventBatch } from "./events/batch.ts";
export type { EventInput, FlumeEvent } from "./events/event.ts";
export { pinoTransport as default } from "./loggers/pino.ts";
export type { LogTransportOptions } from "./loggers/shipper.ts";
export { winstonTransport } from "./loggers/winston.ts";
