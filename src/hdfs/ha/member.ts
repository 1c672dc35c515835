import type { Abortable } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import type { IpcClient, Stub } from "../../ipc/index.ts";
import type { Address } from "../../net/address.ts";
import { parseAddress } from "../../net/address.ts";
import type { Configuration } from "../conf/configuration.ts";
import { namenodeIds, rpcAddress } from "../conf/nameservice.ts";
import { DEFAULT_PORT } from "../paths.ts";
import { count, timeLimit } from "./keys.ts";
import { HAServiceProtocol, ZKFCProtocol } from "./protocols.ts";

export type Role = "active" | "standby" | "observer";

export interface NamenodeStatus {
  readonly state: Role | "initializing";
  /** Why it cannot become active now, if it cannot. */
  readonly notReadyReason: string | undefined;
}

export interface RoleChange extends Abortable {
  /** Goes ahead even though failover controllers are in charge, at the risk of two active NameNodes. */
  forceManual?: boolean | undefined;
}

const TRANSITIONS = {
  active: "transitionToActive",
  standby: "transitionToStandby",
  observer: "transitionToObserver",
} as const;

const ZKFC_PORT = 8019;

/** One NameNode of a nameservice, as its operator sees it. */
export class HaMember {
  readonly conf: Configuration;
  readonly nameservice: string;
  readonly id: string;
  /** Its service port, if it has one: that one answers even when clients fill the other's queue. */
  readonly address: Address;
  readonly #ipc: IpcClient;
  readonly #stub: Stub<typeof HAServiceProtocol>;

  constructor(conf: Configuration, ipc: IpcClient, nameservice: string, id: string) {
    const ids = namenodeIds(conf, nameservice);
    if (!ids.includes(id)) {
      const message = `${nameservice} has no NameNode ${JSON.stringify(id)}. Name one of ${ids.join(", ")}.`;
      throw new HowdahError("ERR_CONFIG", message);
    }
    this.conf = conf;
    this.nameservice = nameservice;
    this.id = id;
    const service = conf.get(this.key("dfs.namenode.servicerpc-address"));
    this.address = service ? parseAddress(service, DEFAULT_PORT) : rpcAddress(conf, nameservice, id);
    this.#ipc = ipc;
    this.#stub = ipc.stub(HAServiceProtocol, this.address);
  }

  /** Whether a ZooKeeper failover controller chooses its role. */
  get isAutomatic(): boolean {
    return this.conf.boolean(this.key("dfs.ha.automatic-failover.enabled")) ?? false;
  }

  /** The form of a key that applies: this NameNode's own, its nameservice's, or the general one. */
  key(general: string): string {
    const specific = [`${general}.${this.nameservice}.${this.id}`, `${general}.${this.nameservice}`];
    return specific.find((key) => this.conf.get(key) !== undefined) ?? general;
  }

  async status({ signal }: Abortable): Promise<NamenodeStatus> {
    const status = await this.#stub.getServiceStatus({}, { signal, timeoutMs: this.#checkTimeoutMs });
    return {
      state: status.state.toLowerCase() as NamenodeStatus["state"],
      notReadyReason: status.readyToBecomeActive
        ? undefined
        : (status.notReadyReason ?? "It gives no reason"),
    };
  }

  async checkHealth({ signal }: Abortable): Promise<void> {
    await this.#stub.monitorHealth({}, { signal, timeoutMs: this.#checkTimeoutMs });
  }

  async become(role: Role, { forceManual, signal }: RoleChange, timeoutMs?: number): Promise<void> {
    const reqSource = forceManual ? "REQUEST_BY_USER_FORCED" : "REQUEST_BY_USER";
    await this.#stub[TRANSITIONS[role]]({ reqInfo: { reqSource } }, { signal, timeoutMs });
  }

  /** Asks its failover controller to take over from the present active. */
  async takeOver({ signal }: Abortable, timeoutMs: number): Promise<void> {
    const port = count(this.conf, this.key("dfs.ha.zkfc.port")) ?? ZKFC_PORT;
    await this.#ipc.stub(ZKFCProtocol, { ...this.address, port }).gracefulFailover({}, { signal, timeoutMs });
  }

  get #checkTimeoutMs(): number {
    return timeLimit(this.conf, "ha.failover-controller.cli-check.rpc-timeout.ms") ?? 20_000;
  }
}
