import type { Address } from "../../net/address.ts";
import { retryAfter, SharedRoute } from "../../net/failover.ts";
import type { RetryPolicy } from "../../net/retry.ts";
import { diagnostics } from "../diagnostics.ts";
import { RequestHeader } from "../proto/headers.gen.ts";
import type { ClientSecurity } from "../security.ts";
import type { CallOptions, Method, Service, Stub } from "../service.ts";
import { type Binding, OutgoingCall } from "./call.ts";
import type { IpcClientConnection } from "./connection.ts";
import { type ClientSettings, clientSettings, type IpcCaller, type IpcClientOptions } from "./options.ts";
import { failoverPolicy, neverTwice, reconnectOnce } from "./policies.ts";
import { ConnectionPool } from "./pool.ts";
import { type Answer, configuredProvider, type FailoverProvider } from "./providers.ts";

export interface StubOptions extends IpcCaller {
  /** Default: `failoverPolicy()` for a provider, and `reconnectOnce` for an address. */
  retry?: RetryPolicy | undefined;
}

/** Stubs that share a provider also share its count of failovers. */
const routes = new WeakMap<FailoverProvider, SharedRoute<FailoverProvider>>();

function routeOf(provider: FailoverProvider, protocol: string): SharedRoute<FailoverProvider> {
  const failOver = (): void => {
    provider.failOver();
    diagnostics.failover.publish({ protocol });
  };
  const route = routes.get(provider) ?? new SharedRoute({ current: () => provider, failOver });
  routes.set(provider, route);
  return route;
}

const securityIds = new WeakMap<ClientSecurity, number>();
let securitiesSeen = 0;

/** Stubs share a connection only if they were given the same object to authenticate with. */
function idOf(security: ClientSecurity): number {
  const id = securityIds.get(security) ?? securitiesSeen++;
  securityIds.set(security, id);
  return id;
}

/** Calls Hadoop IPC servers. It connects when a call needs it, and while idle does not keep the process alive. */
export class IpcClient {
  readonly #settings: ClientSettings;
  readonly #pool: ConnectionPool;

  constructor(options: IpcClientOptions = {}) {
    this.#settings = clientSettings(options);
    this.#pool = new ConnectionPool(this.#settings);
  }

  /** One function per method of `service`, calling the server at `host:port` or the one that a provider picks. */
  stub<S extends Service>(
    service: S,
    to: Address | string | FailoverProvider,
    options: StubOptions = {},
  ): Stub<S> {
    const { protocol, version } = service;
    const isProvider = typeof to === "object" && "attempt" in to;
    const shared = {
      pool: this.#pool,
      protocol,
      route: routeOf(isProvider ? to : configuredProvider([to]), protocol),
      policy: neverTwice(options.retry ?? (isProvider ? failoverPolicy() : reconnectOnce)),
      connectionTo: this.#connector(protocol, options),
    };
    const bind = (method: Method) => {
      const target = {
        methodName: method.name,
        declaringClassProtocolName: protocol,
        clientProtocolVersion: version,
      };
      let binding: Binding | undefined;
      return async (request: unknown, callOptions: CallOptions = {}): Promise<unknown> => {
        binding ??= { ...shared, method, target: RequestHeader.encode(target) };
        const call = new OutgoingCall(binding, request, callOptions);
        let answer: Answer;
        try {
          answer = await call.attempt(call.route.current(), 0);
        } catch (error) {
          answer = await retryAfter(error, call);
        }
        return method.response.decode(answer.body);
      };
    };
    return Object.fromEntries(
      Object.entries(service.methods).map(([key, method]) => [key, bind(method)]),
    ) as Stub<S>;
  }

  /** Closes every connection. Calls in flight, and later ones, fail with `ERR_CLOSED`. */
  close(): void {
    this.#pool.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #connector(protocol: string, caller: IpcCaller): (address: Address) => IpcClientConnection {
    const { user = this.#settings.user, realUser = this.#settings.realUser } = caller;
    const { security = this.#settings.security } = caller;
    const securityId = security && idOf(security);
    // A provider hands back the same address each time, which saves building its key for every call.
    let latest: { address: Address; connection: IpcClientConnection } | undefined;
    return (address) => {
      if (latest?.address === address && !latest.connection.isClosed) return latest.connection;
      const key = JSON.stringify([address.host, address.port, protocol, user, realUser, securityId]);
      latest = { address, connection: this.#pool.get(key, { address, protocol, user, realUser, security }) };
      return latest.connection;
    };
  }
}
