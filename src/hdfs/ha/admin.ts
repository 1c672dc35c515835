import type { Abortable } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import { IpcClient } from "../../ipc/client/client.ts";
import { formatAddress } from "../../net/address.ts";
import type { Configuration } from "../conf/configuration.ts";
import { type ConfigurationOptions, loadConfiguration } from "../conf/load.ts";
import { namenodeIds } from "../conf/nameservice.ts";
import { findCaller } from "../security/caller.ts";
import type { CallerOptions } from "../security/identity.ts";
import { type HandoverOptions, handOver, refusal } from "./handover.ts";
import { readIpcOptions } from "./keys.ts";
import { HaMember, type NamenodeStatus, type Role, type RoleChange } from "./member.ts";

export interface HaAdminOptions extends ConfigurationOptions, Pick<CallerOptions, "user" | "kerberos"> {
  /** Default: the only one in `dfs.nameservices`. */
  nameservice?: string | undefined;
}

export interface TransitionOptions extends RoleChange {
  /** Makes a NameNode active without first making sure that no other is. */
  forceActive?: boolean | undefined;
}

/** Reads Hadoop's configuration and gives what `hdfs haadmin` does, for one nameservice. */
export async function connectHaAdmin(options: HaAdminOptions = {}): Promise<HaAdmin> {
  const conf = await loadConfiguration(options);
  const ipc = new IpcClient({ ...readIpcOptions(conf), ...(await findCaller(conf, options)) });
  return new HaAdmin(conf, ipc, options.nameservice ?? onlyNameservice(conf));
}

function onlyNameservice(conf: Configuration): string {
  const internal = conf.list("dfs.internal.nameservices");
  const names = internal.length > 0 ? internal : conf.list("dfs.nameservices");
  if (names.length === 1) return names[0] as string;
  throw new HowdahError(
    "ERR_CONFIG",
    names.length === 0
      ? "dfs.nameservices is not set. Set HADOOP_CONF_DIR to the folder of an HA cluster's hdfs-site.xml."
      : `There are several nameservices: ${names.join(", ")}. Choose one with -ns.`,
  );
}

/** Asks for and changes the roles of a nameservice's NameNodes, which are named by their ids. */
export class HaAdmin {
  readonly ids: readonly string[];
  readonly #ipc: IpcClient;
  readonly #member: (id: string) => HaMember;

  /** @internal */
  constructor(conf: Configuration, ipc: IpcClient, nameservice: string) {
    this.ids = namenodeIds(conf, nameservice);
    this.#ipc = ipc;
    this.#member = (id) => new HaMember(conf, ipc, nameservice, id);
  }

  /** As `host:port`. */
  address(id: string): string {
    return formatAddress(this.#member(id).address);
  }

  async status(id: string, options: Abortable = {}): Promise<NamenodeStatus> {
    return this.#member(id).status(options);
  }

  /** Rejects with the NameNode's reason if it is not healthy. */
  async checkHealth(id: string, options: Abortable = {}): Promise<void> {
    return this.#member(id).checkHealth(options);
  }

  /** Changes one NameNode's role, with no fencing. */
  async transition(id: string, role: Role, options: TransitionOptions = {}): Promise<void> {
    const member = this.#member(id);
    if (member.isAutomatic && !options.forceManual) {
      throw refusal(
        `Automatic failover is on for ${id}, and a change by hand could leave two NameNodes active. Use -failover, or --forcemanual if you are sure.`,
      );
    }
    if (role === "active" && !options.forceActive) {
      const others = this.ids.filter((other) => other !== id);
      await Promise.all(others.map((other) => this.#checkNotActive(other, options)));
    }
    await member.become(role, options);
  }

  /** Has `from` step down, or else fences it, and makes `to` active. */
  async failover(from: string, to: string, options: HandoverOptions = {}): Promise<void> {
    return handOver(this.#member(from), this.#member(to), options);
  }

  close(): void {
    this.#ipc.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  async #checkNotActive(id: string, options: Abortable): Promise<void> {
    const { state } = await this.status(id, options).catch((error: unknown) => {
      options.signal?.throwIfAborted();
      throw refusal(
        `${id} may still be active. Use -failover, or --forceactive if it is down. It did not answer`,
        error,
      );
    });
    if (state === "active") throw refusal(`${id} is already active. Use -failover to move the role.`);
  }
}
