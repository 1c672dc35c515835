import { join } from "node:path";
import { HowdahError } from "../base/errors.ts";
import { IpcClient } from "../ipc/client/client.ts";
import type { Files } from "../journal/files.ts";
import type { Address } from "../net/address.ts";
import type { ServerTlsOptions } from "../net/tls/options.ts";
import { blocksIn, type DataNode, type DataNodePorts, startDataNode } from "./datanode/datanode.ts";
import { Inventory } from "./datanode/inventory.ts";
import { SharedJournal } from "./namenode/edits/shared-journal.ts";
import { NameNode } from "./namenode/namenode.ts";
import type { NameNodeSettings } from "./namenode/settings.ts";
import type { NamespaceInfo } from "./proto/server.gen.ts";
import { DatanodeProtocol } from "./protocols.ts";
import type { Running } from "./running.ts";
import type { ClusterSecurity } from "./security/cluster-security.ts";

export interface NameNodePorts {
  port: number;
  servicePort: number;
  httpPort: number | undefined;
}

export interface NodeSetOptions {
  dir: string;
  files: Files;
  warn(message: string): void;
  settings: NameNodeSettings;
  security: ClusterSecurity | undefined;
  httpTls: ServerTlsOptions | undefined;
  /** The address to listen on, the one at which the nodes find the NameNodes, and the one for everyone else. */
  hosts: { bind: string; local: string; advertised: string };
  /** A port of 0 takes a free one, which the node then keeps. */
  namenodes: NameNodePorts[];
  datanodes: DataNodePorts[];
}

interface Slot<Node, Ports> {
  ports: Ports;
  node?: Node | undefined;
}

interface NameNodeSlot extends Slot<NameNode, NameNodePorts> {
  http?: Running | undefined;
}

/** A cluster's nodes, each running or stopped. The caller waits for one change before it asks for the next. */
export class NodeSet {
  readonly #options: NodeSetOptions;
  readonly #journal: SharedJournal;
  readonly #namenodes: NameNodeSlot[];
  readonly #datanodes: Slot<DataNode, DataNodePorts>[];
  #namespace: NamespaceInfo | undefined;

  constructor(options: NodeSetOptions) {
    const { dir, files, warn, settings } = options;
    this.#options = options;
    this.#journal = new SharedJournal({ folder: join(dir, "namenode"), files, warn, owner: settings.owner });
    this.#namenodes = options.namenodes.map((ports) => ({ ports: { ...ports } }));
    this.#datanodes = options.datanodes.map((ports) => ({ ports }));
  }

  get namenodePorts(): NameNodePorts[] {
    return this.#namenodes.map(({ ports }) => ports);
  }

  /** Clients are let in once every block is known, so there is no safe mode to wait out. */
  async start(): Promise<void> {
    // The disk lists the blocks while the namespace is loaded.
    const inventories = this.#datanodes.map((_, index) =>
      Inventory.take(this.#options.files, blocksIn(this.#folderOf(index))),
    );
    void Promise.allSettled(inventories);
    for (const slot of this.#namenodes) await this.#openNameNode(slot);
    for (const [index, inventory] of inventories.entries()) await this.#startDataNode(index, inventory);
    for (const slot of this.#namenodes) await this.#admitClients(slot);
  }

  async stop(): Promise<void> {
    try {
      await Promise.all(this.#namenodes.map(closeHttpPort));
      await Promise.all(this.#datanodes.map((_, index) => this.stopDataNode(index)));
    } finally {
      await Promise.all(this.#namenodes.map((_, index) => this.stopNameNode(index)));
    }
  }

  async stopDataNode(index: number): Promise<void> {
    await vacate(slotAt(this.#datanodes, index, "DataNode"))?.stop();
  }

  async stopDataNodeForUpgrade(index: number): Promise<void> {
    await slotAt(this.#datanodes, index, "DataNode").node?.announceRestart();
    await this.stopDataNode(index);
  }

  async restartDataNode(index: number): Promise<void> {
    await this.stopDataNode(index);
    await this.#startDataNode(index);
  }

  async stopNameNode(index: number): Promise<void> {
    const slot = slotAt(this.#namenodes, index, "NameNode");
    await closeHttpPort(slot);
    await vacate(slot)?.close();
  }

  async restartNameNode(index: number): Promise<void> {
    const slot = slotAt(this.#namenodes, index, "NameNode");
    await this.stopNameNode(index);
    try {
      await this.#openNameNode(slot);
      await Promise.all(this.#datanodes.map(({ node }) => node?.reportAll()));
      await this.#admitClients(slot);
    } catch (error) {
      await vacate(slot)?.close();
      throw error;
    }
  }

  async failover(): Promise<void> {
    const standby = this.#namenodes.find(({ node }) => node && !node.isActive)?.node;
    if (standby) return standby.becomeActive();
    const advice = this.#namenodes.length > 1 ? "Restart the other one." : "Start the cluster with ha: true.";
    throw new HowdahError("ERR_INVALID_OPTION", `There is no standby NameNode to fail over to. ${advice}`);
  }

  #folderOf(index: number): string {
    return join(this.#options.dir, `datanode-${index}`);
  }

  async #startDataNode(index: number, inventory?: Promise<Inventory>): Promise<void> {
    const { files, warn, settings, security, hosts } = this.#options;
    const slot = slotAt(this.#datanodes, index, "DataNode");
    const namenodes = this.namenodePorts.map(({ servicePort }) => ({ host: hosts.local, port: servicePort }));
    this.#namespace ??= await namespaceAt(namenodes[0] as Address, this.#options);
    slot.node = await startDataNode({
      folder: this.#folderOf(index),
      inventory,
      files,
      warn,
      user: settings.owner,
      security,
      namespace: this.#namespace,
      namenodes,
      bind: hosts.bind,
      hostname: hosts.advertised,
      ports: slot.ports,
    });
    slot.ports = slot.node.ports;
  }

  async #openNameNode(slot: NameNodeSlot): Promise<void> {
    const { settings, security, hosts } = this.#options;
    const role = this.#namenodes.some(({ node }) => node?.isActive) ? "standby" : "active";
    const ha = this.#namenodes.length > 1 ? role : undefined;
    slot.node = await NameNode.open({ ...settings, journal: this.#journal, ha, security });
    const { port } = await slot.node.listenForNodes({ host: hosts.bind, port: slot.ports.servicePort });
    slot.ports.servicePort = port;
  }

  async #admitClients(slot: NameNodeSlot): Promise<void> {
    const { hosts, settings, security, httpTls } = this.#options;
    const [namenode, ports] = [slot.node as NameNode, slot.ports];
    ports.port = (await namenode.listenForClients({ host: hosts.bind, port: ports.port })).port;
    if (ports.httpPort === undefined) return;
    const { openHttpPort } = await import("./webhdfs/server.ts");
    const http = await openHttpPort({
      at: { host: hosts.bind, port: ports.httpPort },
      tls: httpTls,
      namenode,
      rpcAddress: { host: hosts.advertised, port: ports.port },
      namenodes: () => this.#namenodes.flatMap(({ node }) => node ?? []),
      hostnames: [hosts.bind, hosts.advertised],
      settings,
      security,
    });
    slot.http = http;
    ports.httpPort = http.port;
  }
}

async function closeHttpPort(slot: NameNodeSlot): Promise<void> {
  const { http } = slot;
  slot.http = undefined;
  await http?.stop();
}

function slotAt<Each>(slots: Each[], index: number, kind: string): Each {
  const slot = Number.isInteger(index) ? slots[index] : undefined;
  if (slot) return slot;
  const message = `There is no ${kind} ${JSON.stringify(index)}. The cluster has ${slots.length}, numbered from 0.`;
  throw new HowdahError("ERR_INVALID_OPTION", message);
}

function vacate<Node>(slot: Slot<Node, unknown>): Node | undefined {
  const { node } = slot;
  slot.node = undefined;
  return node;
}

async function namespaceAt(
  namenode: Address,
  { settings, security }: NodeSetOptions,
): Promise<NamespaceInfo> {
  const client = new IpcClient({ user: settings.owner, security: security?.asNode });
  const asked = client.stub(DatanodeProtocol, namenode).versionRequest({});
  return (await asked.finally(() => client.close())).info;
}
