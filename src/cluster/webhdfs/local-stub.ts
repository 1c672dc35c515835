import { sleep } from "../../base/deadline.ts";
import { ClientProtocol } from "../../hdfs/protocols.ts";
import type { CallContext, CallOptions, Handler, Method, Stub } from "../../ipc/service.ts";
import type { NameNode } from "../namenode/namenode.ts";

const FAILOVER_WAIT = { polls: 300, ms: 100 };

/** Calls the handlers of the RPC port, so the checks are the same. Messages are encoded as for the wire. */
export function localStub(
  namenode: (options: CallOptions) => NameNode | Promise<NameNode>,
  caller: CallContext,
): Stub<typeof ClientProtocol> {
  const methods: Readonly<Record<string, Method>> = ClientProtocol.methods;
  return new Proxy({} as Stub<typeof ClientProtocol>, {
    get(_, name: string): unknown {
      if (!Object.hasOwn(methods, name)) return undefined;
      const { request, response } = methods[name] as Method;
      return async (given: unknown, options: CallOptions = {}) => {
        const handler = (await namenode(options)).clientHandlers[name] as Handler;
        return response.decode(response.encode(await handler(request.decode(request.encode(given)), caller)));
      };
    },
  });
}

/** Waits out a failover. After that, `fallback` gets the call, and refuses it as a standby. */
export async function activeOf(
  all: () => NameNode[],
  fallback: NameNode,
  options: CallOptions,
): Promise<NameNode> {
  for (let polls = 0; polls < FAILOVER_WAIT.polls; polls++) {
    const active = all().find(({ isActive }) => isActive);
    if (active) return active;
    await sleep(FAILOVER_WAIT.ms, options);
  }
  return fallback;
}
