import { HAServiceProtocol } from "../../hdfs/ha/protocols.ts";
import { ClientProtocol } from "../../hdfs/protocols.ts";
import { createIpcServer, type IpcServer } from "../../ipc/server/server.ts";
import { type Implementation, implement } from "../../ipc/service.ts";
import type { Address } from "../../net/address.ts";
import { DatanodeProtocol } from "../protocols.ts";
import type { ClusterSecurity } from "../security/cluster-security.ts";
import type { Admission } from "../security/shared.ts";
import type { SharedJournal } from "./edits/shared-journal.ts";
import { clientService, retryCacheOf } from "./handlers/client-service.ts";
import { datanodeService } from "./handlers/datanode-service.ts";
import { haService } from "./handlers/ha-service.ts";
import { Role } from "./role.ts";
import type { NameNodeSettings } from "./settings.ts";

export interface NameNodeOptions extends NameNodeSettings {
  /** The two of a pair get the same one. */
  journal: SharedJournal;
  /** For one of a pair, the role in which it starts. A NameNode alone is always active. */
  ha?: "active" | "standby" | undefined;
  security?: ClusterSecurity | undefined;
}

/** A call holds its handler while it waits for the disk, and all that wait together share one sync. */
const HANDLERS = 1024;
const QUEUE_SIZE = 4096;
const TEND_MS = 200;

export class NameNode {
  /** What the RPC port does for clients, and whom it lets in. The HTTP port uses the same. */
  readonly clientHandlers: Implementation["handlers"];
  readonly admission: Admission | undefined;
  readonly #role: Role;
  readonly #services: Implementation[];
  readonly #servers: IpcServer[] = [];
  #tending: NodeJS.Timeout | undefined;

  private constructor(role: Role, isPaired: boolean, security: ClusterSecurity | undefined) {
    const guard = security?.forNameNode(role);
    const forClients = implement(ClientProtocol, clientService(role, guard));
    this.clientHandlers = forClients.handlers;
    this.admission = guard?.admission;
    this.#role = role;
    this.#services = [
      forClients,
      implement(DatanodeProtocol, datanodeService(role)),
      implement(HAServiceProtocol, haService(role, isPaired)),
    ];
  }

  /** It serves nobody until it listens. */
  static async open({ journal, ha, security, ...settings }: NameNodeOptions): Promise<NameNode> {
    return new NameNode(await Role.start(journal, settings, ha !== "standby"), ha !== undefined, security);
  }

  get isActive(): boolean {
    return this.#role.isActive;
  }

  /** Opens the service port, which has a queue and handlers of its own. */
  async listenForNodes(at: Address): Promise<Address> {
    const server = await createIpcServer({
      ...at,
      ...this.admission,
      services: this.#services,
      handlers: HANDLERS,
      queueSize: QUEUE_SIZE,
      retryCache: retryCacheOf(this.#role),
    });
    this.#servers.push(server);
    return server.address;
  }

  /** Call this once the DataNodes have reported: from now on a replica that is not known counts as lost. */
  async listenForClients(at: Address): Promise<Address> {
    const address = await this.listenForNodes(at);
    this.#tending ??= setInterval(() => this.#role.isActive && this.#role.state?.tend(), TEND_MS);
    return address;
  }

  /** Takes the journal, also from a partner that is still active, and waits for the DataNodes' reports. */
  becomeActive(): Promise<void> {
    return this.#role.becomeActive();
  }

  becomeStandby(): Promise<void> {
    return this.#role.becomeStandby();
  }

  async close(): Promise<void> {
    clearInterval(this.#tending);
    await Promise.all(this.#servers.map((server) => server.close()));
    await this.#role.becomeStandby();
  }
}
