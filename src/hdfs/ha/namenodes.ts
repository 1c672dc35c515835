import { IpcClient } from "../../ipc/client/client.ts";
import type { IpcClientOptions } from "../../ipc/client/options.ts";
import { configuredProvider, type FailoverProvider } from "../../ipc/client/providers.ts";
import type { Stub } from "../../ipc/service.ts";
import type { Address } from "../../net/address.ts";
import type { Configuration } from "../conf/configuration.ts";
import { findNameservice, type Nameservice } from "../conf/nameservice.ts";
import { ClientProtocol } from "../protocols.ts";
import { findCaller } from "../security/caller.ts";
import type { CallerOptions, ClientIdentity } from "../security/identity.ts";
import { count, readIpcOptions } from "./keys.ts";
import {
  CONNECT_RETRIES_KEY,
  impatient,
  MAX_FAILOVERS_KEY,
  nameservicePolicy,
  restartPolicy,
} from "./policies.ts";
import { providerNamed } from "./providers.ts";
import { resolveMembers } from "./resolve.ts";
import { isActive, isAnyActive, PROBE, stallMs } from "./stalls.ts";

export interface FailoverOptions {
  /** Chooses among the NameNodes, in place of the provider that the configuration names. */
  failoverProvider?: ((namenodes: readonly Address[]) => FailoverProvider) | undefined;
  /** Fails at once, and does not wait for a restart, if no NameNode is there to begin with. Default: false. */
  failFast?: boolean | undefined;
  /** How long you wait for an operation, if you set a limit. A silent node is then left in less than that. */
  callerTimeoutMs?: number | undefined;
}

type Options = FailoverOptions & CallerOptions;

/** The NameNodes behind one URI, called as if they were one that never goes away. */
export class Namenodes {
  readonly nameservice: Nameservice;
  readonly caller: ClientIdentity;
  readonly stub: Stub<typeof ClientProtocol>;
  readonly #ipc: IpcClient;
  #hasAnswered = false;
  #isClosed = false;

  static async find(conf: Configuration, uri: string | undefined, options: Options): Promise<Namenodes> {
    const nameservice = findNameservice(conf, uri);
    const caller = await findCaller(conf, options, nameservice);
    return new Namenodes(conf, await resolveMembers(conf, nameservice), caller, options);
  }

  private constructor(
    conf: Configuration,
    nameservice: Nameservice,
    caller: ClientIdentity,
    options: Options,
  ) {
    const { namenodes, failover } = nameservice;
    const connectRetries = failover && count(conf, "dfs.client.failover.connection.retries");
    const ipcOptions = { ...readIpcOptions(conf), ...caller };
    const afterMs = stallMs(ipcOptions, options.callerTimeoutMs);
    const stall = {
      afterMs,
      shouldReplace: (address: Address) => this.#shouldLeave(address, ipcOptions, afterMs),
    };
    const ipc = new IpcClient({ ...ipcOptions, connectRetries, stall });
    const provider =
      options.failoverProvider?.(namenodes) ??
      (failover
        ? providerNamed(failover.provider, { conf, name: failover.name, namenodes, ipc })
        : configuredProvider(namenodes));
    const policy = failover ? nameservicePolicy(conf) : restartPolicy(conf);
    const isToldToWait = conf.get(failover ? MAX_FAILOVERS_KEY : CONNECT_RETRIES_KEY) !== undefined;

    this.nameservice = nameservice;
    this.caller = caller;
    this.#ipc = ipc;
    this.stub =
      options.failFast && !isToldToWait
        ? ipc.stub(ClientProtocol, this.#watched(provider), {
            retry: impatient(policy, namenodes.length, () => this.#hasAnswered),
          })
        : ipc.stub(ClientProtocol, provider, { retry: policy });
  }

  close(): void {
    this.#isClosed = true;
    this.#ipc.close();
  }

  async #shouldLeave(stalled: Address, options: IpcClientOptions, probeMs: number): Promise<boolean> {
    const inTime = (): AbortSignal => AbortSignal.timeout(probeMs);
    if (await isActive(this.#ipc, stalled, inTime())) return false;
    if (this.#isClosed || !(await isAnyActive(this.nameservice.namenodes, options, inTime()))) return false;
    this.#hasAnswered = true;
    // It is a failed call that moves the provider on, and the calls that met the stall may all have given up.
    this.stub.renewLease(PROBE, { signal: inTime() }).catch(() => {});
    return true;
  }

  #watched(provider: FailoverProvider): FailoverProvider {
    return {
      attempt: async (attempt) => {
        const answer = await provider.attempt(attempt);
        this.#hasAnswered = true;
        return answer;
      },
      failOver: () => provider.failOver(),
    };
  }
}
