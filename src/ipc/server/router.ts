import { JavaClass, RemoteError } from "../errors.ts";
import type { RequestHeader } from "../proto/headers.gen.ts";
import type { Handler, Implementation, Method } from "../service.ts";

/** Totals for one method since the server started. */
export interface MethodStats {
  readonly protocol: string;
  readonly method: string;
  calls: number;
  errors: number;
  /** Time spent waiting for a handler. */
  queueMs: number;
  /** Time spent in the handler. */
  processingMs: number;
}

export interface Endpoint {
  readonly method: Method;
  readonly handler: Handler;
  readonly stats: MethodStats;
}

/** Finds the handler for the protocol, version and method that a call names. */
export class MethodRouter {
  readonly endpoints: Endpoint[] = [];
  readonly #protocols = new Map<string, Map<number, Map<string, Endpoint>>>();

  constructor(implementations: readonly Implementation[]) {
    for (const { service, handlers } of implementations) {
      const { protocol, version } = service;
      const endpoints = Object.entries(service.methods).flatMap(([key, method]): Endpoint[] => {
        const handler = handlers[key]?.bind(handlers);
        const stats = { protocol, method: method.name, calls: 0, errors: 0, queueMs: 0, processingMs: 0 };
        return handler ? [{ method, handler, stats }] : [];
      });
      const versions = this.#protocols.get(protocol) ?? new Map();
      versions.set(version, new Map(endpoints.map((endpoint) => [endpoint.method.name, endpoint])));
      this.#protocols.set(protocol, versions);
      this.endpoints.push(...endpoints);
    }
  }

  find(target: RequestHeader): Endpoint | RemoteError {
    const { declaringClassProtocolName: protocol, clientProtocolVersion: version, methodName } = target;
    const versions = this.#protocols.get(protocol);
    if (!versions) {
      const message = `Unknown protocol: ${protocol}. Check that this is the right server and port.`;
      return new RemoteError(JavaClass.noSuchProtocol, message, { detail: "ERROR_NO_SUCH_PROTOCOL" });
    }
    const methods = versions.get(version);
    if (!methods) {
      const message = `Protocol ${protocol} version mismatch. (client = ${version}, server = ${Math.max(...versions.keys())})`;
      return new RemoteError(JavaClass.versionMismatch, message, { detail: "ERROR_RPC_VERSION_MISMATCH" });
    }
    return (
      methods.get(methodName) ??
      new RemoteError(
        JavaClass.noSuchMethod,
        `Unknown method ${methodName} called on ${protocol} protocol.`,
        {
          detail: "ERROR_NO_SUCH_METHOD",
        },
      )
    );
  }
}
