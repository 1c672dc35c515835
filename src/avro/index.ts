/// <reference types="node" preserve="true" />

export { HowdahError, TransportError } from "../base/errors.ts";
export type { Address } from "../net/address.ts";
export type { ClientTlsOptions, ServerTlsOptions } from "../net/tls/options.ts";
export { CallChain } from "./call-chain.ts";
export { type Client, createClient } from "./client/client.ts";
export type { CallOptions, ClientOptions } from "./client/requestor.ts";
export { DeclaredError, RemoteError } from "./errors.ts";
export type { CloseOptions } from "./options.ts";
export type { Protocol } from "./schema/protocol.ts";
export type { RequestOf, ResponseOf } from "./schema/protocol-types.ts";
export type { CallContext } from "./server/connection.ts";
export type { Server, ServerOptions } from "./server/responder.ts";
export { createServer, type Handler, type Handlers } from "./server/server.ts";
export type { Metadata } from "./wire/envelope.ts";
