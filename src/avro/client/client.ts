import type { Abortable } from "../../base/deadline.ts";
import type { CloseOptions } from "../../net/options.ts";
import { withoutIdl } from "../idl/read.ts";
import type { Protocol } from "../schema/protocol.ts";
import type { MessageName, RequestOf, ResponseOf } from "../schema/protocol-types.ts";
import { SchemaService } from "../schema/schema-service.ts";
import { type AvroCallOptions, type ClientOptions, Requestor } from "./requestor.ts";

/** Takes a message's parameters by name. They may be left out if none is required. */
export type Method<Request = Record<string, unknown>, Response = unknown> = (
  ...call: Record<string, never> extends Request
    ? [parameters?: Request, options?: AvroCallOptions]
    : [parameters: Request, options?: AvroCallOptions]
) => Promise<Response>;

export interface Client<Source = Protocol> extends AsyncDisposable {
  /** One for each message. They stand apart so that a message may be called `close`. */
  readonly methods: {
    readonly [Name in MessageName<Source>]: Method<
      RequestOf<Source, Name, "write">,
      ResponseOf<Source, Name>
    >;
  };
  /** Connects if need be, and waits for the server to answer an empty call. */
  ping(options?: Abortable): Promise<void>;
  /** Refuses new calls, lets those already made finish, and fails any that outlast the timeout. */
  close(options?: CloseOptions): Promise<void>;
}

/** A client for a protocol, given as an object, as its JSON or as IDL. It connects, and reconnects, on demand. */
export function createClient<const Source extends Protocol | string>(
  protocol: Source,
  options: ClientOptions,
): Client<Source> {
  const service = new SchemaService(withoutIdl(protocol));
  const requestor = new Requestor(service, options);
  const methods = [...service.messages.keys()].map((name): [string, Method] => [
    name,
    (parameters, callOptions) => requestor.call(name, parameters, callOptions),
  ]);
  return {
    methods: Object.fromEntries(methods) as unknown as Client<Source>["methods"],
    ping: (pingOptions) => requestor.ping(pingOptions),
    close: (closeOptions) => requestor.close(closeOptions),
    [Symbol.asyncDispose]: () => requestor.close(),
  };
}
