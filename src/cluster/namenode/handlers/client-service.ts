import type { SetSafeModeResponse } from "../../../hdfs/proto/client-namenode.gen.ts";
import { ClientProtocol } from "../../../hdfs/protocols.ts";
import { JavaClass, RemoteError } from "../../../ipc/errors.ts";
import { RetryCache } from "../../../ipc/server/retry-cache.ts";
import type { CallContext, Handler, Handlers } from "../../../ipc/service.ts";
import { refusal } from "../../refusals.ts";
import type { NameNodeGuard } from "../../security/namenode-guard.ts";
import type { Role } from "../role.ts";
import type { State } from "../state.ts";
import { administration } from "./administration.ts";
import { attributes } from "./attributes.ts";
import { lookups } from "./lookups.ts";
import { pipelines } from "./pipelines.ts";
import { reopening } from "./reopening.ts";
import { treeChanges } from "./tree-changes.ts";
import { usage } from "./usage.ts";
import { writing } from "./writing.ts";
import { xattrs } from "./xattrs.ts";

type ClientHandlers = Handlers<typeof ClientProtocol>;

const AREAS = [
  lookups,
  treeChanges,
  attributes,
  xattrs,
  usage,
  writing,
  reopening,
  pipelines,
  administration,
  withoutSecurity,
];

/** Jobs ask for a token on any cluster, and take an empty answer to mean that none is needed. */
function withoutSecurity(): ClientHandlers {
  const refuse = (): never => {
    throw refusal("io", "This cluster has security off, and so has no delegation tokens.");
  };
  return {
    getDelegationToken: () => ({}),
    getDataEncryptionKey: () => ({}),
    renewDelegationToken: refuse,
    cancelDelegationToken: refuse,
  };
}

export function clientHandlers(state: State): ClientHandlers {
  return Object.assign({}, ...AREAS.map((area) => area(state)));
}

/** Passes each call on while the NameNode is active, and otherwise sends the client to its partner. */
export function clientService(role: Role, guard?: NameNodeGuard): ClientHandlers {
  const byState = new WeakMap<State, Record<string, Handler | undefined>>();

  function pass(name: string, request: unknown, context: CallContext): unknown {
    const state = role.requireActive();
    if (!byState.has(state)) {
      const plain = clientHandlers(state);
      byState.set(state, (guard?.secure(state, plain) ?? plain) as Record<string, Handler>);
    }
    const handler = byState.get(state)?.[name];
    if (handler) return handler(request, context);
    const message = `Unknown method ${name}: this NameNode has no snapshots and no ACLs.`;
    throw new RemoteError(JavaClass.noSuchMethod, message, { detail: "ERROR_NO_SUCH_METHOD" });
  }

  const passed = Object.keys(ClientProtocol.methods).map((name) => [name, pass.bind(undefined, name)]);
  return {
    ...Object.fromEntries(passed),
    getHAServiceState: () => ({ state: role.isActive ? "ACTIVE" : "STANDBY" }),
    // `dfsadmin -safemode` asks both of a pair. A standby has no safe mode.
    setSafeMode: (request, context) =>
      role.isActive || request.checked
        ? (pass("setSafeMode", request, context) as SetSafeModeResponse)
        : { result: false },
  };
}

/** The answers that a server remembers are those stored in the journal, so they move with it. */
export function retryCacheOf(role: Role): RetryCache {
  return new (class extends RetryCache {
    override async once(key: string, call: () => Promise<Uint8Array>): Promise<Uint8Array> {
      return role.requireActive().namespace.replies.once(key, call);
    }
  })();
}
