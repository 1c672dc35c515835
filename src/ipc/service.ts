import type { Abortable } from "../base/deadline.ts";
import { HowdahError } from "../base/errors.ts";
import type { Address } from "../net/address.ts";

/** Turns one protobuf message into bytes and back. `Init` is what may be given where `Value` comes out. */
export interface Codec<Value, Init = Value> {
  encode(value: Init): Uint8Array;
  decode(bytes: Uint8Array): Value;
}

export interface MethodCodecs {
  readonly request: Codec<unknown, never>;
  readonly response: Codec<unknown, never>;
  /** The name on the wire, if it is not the method's key. */
  readonly name?: string;
  /** The messages' Java classes, without which Java's `isMethodSupported` cannot find the method. */
  readonly javaClasses?: { readonly request: string; readonly response: string };
}

export type Methods = Readonly<Record<string, MethodCodecs>>;

export interface ServiceDefinition<M extends Methods> {
  /** The name on the wire: Java's `@ProtocolInfo(protocolName)`. */
  protocol: string;
  /** The version on the wire. Hadoop's own protocols all have 1, the default. */
  version?: number;
  /** The Java interface, if it has another name than the protocol. Clients ask for meta info by it. */
  javaInterface?: string | undefined;
  methods: M;
  /** Methods that may run twice with no harm. */
  idempotent?: readonly NoInfer<keyof M>[];
  /** Methods that the server runs once however often a call is sent, by its retry cache. */
  atMostOnce?: readonly NoInfer<keyof M>[];
  /** Idempotent methods that change nothing, so that an observer may answer them. */
  readOnly?: readonly NoInfer<keyof M>[];
}

export interface Method extends MethodCodecs {
  readonly name: string;
  readonly request: Codec<unknown>;
  readonly response: Codec<unknown>;
  readonly idempotent: boolean;
  readonly atMostOnce: boolean;
  readonly readOnly: boolean;
}

export interface Service<M extends Methods = Methods> {
  readonly protocol: string;
  readonly version: number;
  readonly javaInterface: string | undefined;
  readonly methods: { readonly [Name in keyof M]: M[Name] & Method };
}

/** Describes a protobuf service once, as data. Client stubs and server handlers take their types from it. */
export function defineService<M extends Methods>(definition: ServiceDefinition<M>): Service<M> {
  const {
    protocol,
    version = 1,
    javaInterface,
    idempotent = [],
    atMostOnce = [],
    readOnly = [],
  } = definition;
  // A misspelt at-most-once method would miss the retry cache, and run again for each retry from Java.
  const names = Object.keys(definition.methods);
  const stray = [...idempotent, ...atMostOnce, ...readOnly].find((name) => !names.includes(name as string));
  if (stray !== undefined) {
    const message = `${protocol} has no method ${String(stray)}. Its methods are ${names.join(", ")}.`;
    throw new HowdahError("ERR_INVALID_OPTION", message);
  }
  const methods = Object.entries(definition.methods).map(([name, codecs]) => [
    name,
    {
      name,
      ...codecs,
      idempotent: idempotent.includes(name) || readOnly.includes(name),
      atMostOnce: atMostOnce.includes(name),
      readOnly: readOnly.includes(name),
    },
  ]);
  return { protocol, version, javaInterface, methods: Object.fromEntries(methods) };
}

type Given<C> = C extends Codec<unknown, infer Init> ? Init : never;
type Decoded<C> = C extends Codec<infer Value, never> ? Value : never;
type MethodsOf<S> = S extends Service<infer M> ? M : never;

export interface CallOptions extends Abortable {
  /** Bounds each attempt of this call, in place of the client's `timeoutMs`. */
  timeoutMs?: number | undefined;
}

/** The client's side of a service: one function per method. */
export type Stub<S extends Service> = {
  readonly [Name in keyof MethodsOf<S>]: (
    request: Given<MethodsOf<S>[Name]["request"]>,
    options?: CallOptions,
  ) => Promise<Decoded<MethodsOf<S>[Name]["response"]>>;
};

/** How a caller proved who it is. With `simple` it only said so. */
export type Authentication =
  | { readonly method: "simple" }
  | { readonly method: "kerberos"; readonly principal: string }
  | { readonly method: "token"; readonly identifier: Buffer };

export interface Identity {
  readonly user: string;
  /** The user who acts for `user`, if any. */
  readonly realUser: string | undefined;
  readonly authentication: Authentication;
}

/** Who is calling, as a handler sees it. */
export interface CallContext extends Identity {
  readonly peer: Address;
  /** Aborts when the connection closes, after which no reply can reach the caller. */
  readonly signal: AbortSignal;
  /** For an at-most-once method, the call's key in the retry cache: the same in each of its retries. */
  readonly retryKey: string | undefined;
}

export type Awaitable<T> = T | Promise<T>;

/** The server's side of a service. A method with no handler is refused by name. */
export type Handlers<S extends Service> = {
  readonly [Name in keyof MethodsOf<S>]?: (
    request: Decoded<MethodsOf<S>[Name]["request"]>,
    context: CallContext,
  ) => Awaitable<Given<MethodsOf<S>[Name]["response"]>>;
};

export type Handler = (request: unknown, context: CallContext) => unknown;

export interface Implementation {
  readonly service: Service;
  readonly handlers: Readonly<Record<string, Handler | undefined>>;
}

/** Pairs a service with its handlers, for `createIpcServer`. */
export function implement<S extends Service>(service: S, handlers: Handlers<S>): Implementation {
  return { service, handlers: handlers as Implementation["handlers"] };
}
