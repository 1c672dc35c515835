import { posix } from "node:path";
import { IpcClient } from "../ipc/client/client.ts";
import type { Stub } from "../ipc/service.ts";
import type { Nameservice } from "./conf/nameservice.ts";
import type { Settings } from "./conf/settings.ts";
import { ZoneKeys } from "./crypto/zone-keys.ts";
import { Datanodes } from "./datanodes.ts";
import type { Namenodes } from "./ha/namenodes.ts";
import { Leases, newClientName } from "./lease.ts";
import type { FsPermission } from "./proto/acl.gen.ts";
import type { FsServerDefaults } from "./proto/hdfs.gen.ts";
import type { ClientProtocol } from "./protocols.ts";
import { TransferSecurity } from "./security/transfer.ts";

const SERVER_DEFAULTS_LIFE_MS = 3_600_000;

/** What all operations on one file system share: who is calling, with which settings, and the peers. */
export class DfsClient {
  /** How this client signs its requests, but for those about a file that it is writing. */
  readonly name: string = newClientName();
  readonly nameservice: Nameservice;
  readonly uri: string;
  readonly user: string;
  readonly home: string;
  readonly settings: Settings;
  readonly namenode: Stub<typeof ClientProtocol>;
  readonly datanodes: Datanodes;
  readonly leases: Leases;
  readonly keys: ZoneKeys;
  readonly #ipc: IpcClient;
  readonly #namenodes: Pick<Namenodes, "close">;
  #serverDefaults: { value: FsServerDefaults; expires: number } | undefined;

  constructor(namenodes: Pick<Namenodes, "nameservice" | "caller" | "stub" | "close">, settings: Settings) {
    const { user, security } = namenodes.caller;
    this.nameservice = namenodes.nameservice;
    this.uri = this.nameservice.uri;
    this.user = user;
    this.home = posix.join("/", settings.homePrefix, user);
    this.settings = settings;
    this.#ipc = new IpcClient({ user, ...settings.ipc });
    this.#namenodes = namenodes;
    this.namenode = namenodes.stub;
    this.leases = new Leases((clientName, signal) => this.namenode.renewLease({ clientName }, { signal }));
    this.keys = new ZoneKeys({
      settings,
      caller: namenodes.caller,
      serverDefaults: (signal) => this.serverDefaults(signal),
    });
    this.datanodes = new Datanodes({
      ipc: this.#ipc,
      clientName: this.name,
      probeMs: settings.probeMs,
      exclusionMs: settings.exclusionMs,
      useHostname: settings.useDatanodeHostname,
      security: new TransferSecurity({
        settings: settings.security,
        rpc: security,
        serverDefaults: (signal) => this.serverDefaults(signal),
        fetchKey: async (signal) =>
          (await this.namenode.getDataEncryptionKey({}, { signal })).dataEncryptionKey,
      }),
    });
  }

  /** A new file's mode, with and without the umask. The NameNode uses the second under a default ACL. */
  permissions(mode: number): { masked: FsPermission; unmasked: FsPermission } {
    return { masked: { perm: mode & 0o1777 & ~this.settings.umask }, unmasked: { perm: mode & 0o1777 } };
  }

  async serverDefaults(signal: AbortSignal | undefined): Promise<FsServerDefaults> {
    if (!this.#serverDefaults || this.#serverDefaults.expires < Date.now()) {
      const { serverDefaults } = await this.namenode.getServerDefaults({}, { signal });
      this.#serverDefaults = { value: serverDefaults, expires: Date.now() + SERVER_DEFAULTS_LIFE_MS };
    }
    return this.#serverDefaults.value;
  }

  close(): void {
    this.leases.abandonAll();
    this.datanodes.close();
    this.keys.close();
    this.#ipc.close();
    this.#namenodes.close();
  }
}
