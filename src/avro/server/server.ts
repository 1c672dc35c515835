import type { Server } from "../../net/connection-server.ts";
import { invalidOption } from "../../net/options.ts";
import { withoutIdl } from "../idl/read.ts";
import type { Protocol } from "../schema/protocol.ts";
import type { MessageName, RequestOf, ResponseOf } from "../schema/protocol-types.ts";
import { SchemaService } from "../schema/schema-service.ts";
import type { AvroCallContext } from "./connection.ts";
import { type ServerOptions, serve } from "./responder.ts";

/** Takes a message's parameters by name, and gives the response or a promise of it. */
export type Handler<Request = Record<string, unknown>, Response = unknown> = {
  // Declared as a method so that a handler may give its parameters a narrower type.
  handle(parameters: Request, context: AvroCallContext): Returned<Response> | Promise<Returned<Response>>;
}["handle"];

// biome-ignore lint/suspicious/noConfusingVoidType: a handler whose response may be null need not return.
type Returned<Response> = Response extends null | undefined ? Response | void : Response;

export type Handlers<Source> = {
  readonly [Name in MessageName<Source>]: Handler<RequestOf<Source, Name>, ResponseOf<Source, Name, "write">>;
};

/** Serves a protocol, given as an object, as its JSON or as IDL, with one handler for each message. */
export async function createServer<const Source extends Protocol | string>(
  protocol: Source,
  handlers: NoInfer<Handlers<Source>>,
  options: ServerOptions = {},
): Promise<Server> {
  const service = new SchemaService(withoutIdl(protocol));
  const byName = handlers as unknown as Readonly<Record<string, Handler>>;
  const missing = [...service.messages.keys()].filter((name) => typeof byName[name] !== "function");
  if (missing.length > 0)
    throw invalidOption(`Give a handler for each message. Missing: ${missing.join(", ")}.`);
  return serve(
    service,
    (request, context) => byName[context.message]?.(request as Record<string, unknown>, context),
    options,
  );
}
