/// <reference types="node" preserve="true" />

export { HowdahError, TransportError } from "../base/errors.ts";
export type { Server } from "../net/connection-server.ts";
export { CallChain } from "./call-chain.ts";
export { type Client, createClient } from "./client/client.ts";
export type { ClientOptions } from "./client/requestor.ts";
export { DeclaredError, RemoteError } from "./errors.ts";
export { readProtocol } from "./idl/read.ts";
export type { Protocol } from "./schema/protocol.ts";
export type { RequestOf, ResponseOf } from "./schema/protocol-types.ts";
export type { ServerOptions } from "./server/responder.ts";
export { createServer, type Handlers } from "./server/server.ts";
export { typeScriptOf } from "./typescript/module-writer.ts";
export { declaredError, type Logical, type TypedProtocol, typedProtocol } from "./typescript/typed.ts";
