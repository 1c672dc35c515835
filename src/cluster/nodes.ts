import { hostname as machineName, userInfo } from "node:os";
import { join } from "node:path";
import { HowdahError } from "../base/errors.ts";
import type { Files } from "../journal/files.ts";
import { formatAddress } from "../net/address.ts";
import { isWildcard, LOOPBACK } from "../net/listen.ts";
import { clientSettings, httpAddresses, writeSiteFiles } from "./client-settings.ts";
import { SUPERGROUP } from "./namenode/settings.ts";
import { NodeSet, type NodeSetOptions } from "./node-set.ts";
import type { ClusterAddress, ClusterOptions } from "./options.ts";
import { type Running, startAll } from "./running.ts";
import type { ClusterSecurity } from "./security/cluster-security.ts";

export interface NodesOptions extends ClusterOptions {
  dir: string;
  files: Files;
  warn(message: string): void;
}

const USUAL_REPLICATION = 3;
const LAST_PORT = 65_535;

/** Runs a cluster's nodes on this thread, in a folder that the caller has locked. */
export function startNodes(options: NodesOptions): Promise<ClusterAddress & Running & { nodes: NodeSet }> {
  const { dir, files } = options;
  return startAll(async (onStop) => {
    const datanodes = countDatanodes(await files.list(dir), options);
    const plan = planOf(options, datanodes, await securityOf(options, datanodes));
    const nodes = new NodeSet(plan);
    onStop(() => nodes.stop());
    await nodes.start();
    const host = plan.hosts.advertised;
    const namenodes = nodes.namenodePorts.map(({ port, servicePort, httpPort }) => ({
      address: formatAddress({ host, port }),
      serviceAddress: formatAddress({ host, port: servicePort }),
      ...(httpPort !== undefined && {
        httpUrl: `${options.httpTls ? "https" : "http"}://${formatAddress({ host, port: httpPort })}`,
      }),
    }));
    const conf = {
      ...clientSettings(namenodes, plan.settings.replication),
      ...plan.security?.clientSettings,
    };
    const confDir = join(dir, "conf");
    await writeSiteFiles(files, confDir, conf);
    return { uri: conf["fs.defaultFS"], ...httpAddresses(namenodes), conf, confDir, namenodes, nodes };
  });
}

async function securityOf(
  { dir, security, groups }: NodesOptions,
  datanodes: number,
): Promise<ClusterSecurity | undefined> {
  if (!security) return undefined;
  const { ClusterSecurity } = await import("./security/cluster-security.ts");
  const names = ["namenode", ...Array.from({ length: datanodes }, (_, index) => `datanode-${index}`)];
  return ClusterSecurity.open(
    security,
    groups,
    names.map((name) => join(dir, name)),
  );
}

function planOf(
  options: NodesOptions,
  datanodes: number,
  security: ClusterSecurity | undefined,
): NodeSetOptions {
  const { dir, files, warn, ha, permissions, timing, bind = LOOPBACK } = options;
  const replication = Math.min(datanodes, USUAL_REPLICATION);
  const [owner, groups] = security
    ? [security.owner, options.groups]
    : [processUser(), withOwnUser(options.groups)];
  const onTooFewNodes = replicationAdvice(warn, join(dir, "conf"));
  const [local, name] = isWildcard(bind) ? [LOOPBACK, machineName()] : [bind, bind];
  return {
    dir,
    files,
    warn,
    security,
    httpTls: options.httpTls,
    settings: { replication, owner, permissions, groups, timing, onTooFewNodes },
    hosts: { bind, local, advertised: options.hostname ?? name },
    namenodes: Array.from({ length: ha ? 2 : 1 }, (_, index) => ({
      port: portAfter(options.port, index),
      servicePort: portAfter(options.servicePort, index),
      httpPort: options.httpPort && portAfter(options.httpPort, index),
    })),
    datanodes: Array.from({ length: datanodes }, (_, index) => ({
      xferPort: portAfter(options.datanodePort, 2 * index),
      ipcPort: portAfter(options.datanodePort, 2 * index + 1),
    })),
  };
}

function portAfter(first: number | undefined, offset: number): number {
  if (!first) return 0;
  if (first + offset <= LAST_PORT) return first + offset;
  const message = `The cluster needs the ports that follow ${first} too, and ${LAST_PORT} is the last. Choose a lower one.`;
  throw new HowdahError("ERR_INVALID_OPTION", message);
}

/** Said once: a client that does this does it for every file. */
function replicationAdvice(
  warn: NodesOptions["warn"],
  confDir: string,
): (wanted: number, live: number) => void {
  let isSaid = false;
  return (wanted, live) => {
    if (isSaid) return;
    isSaid = true;
    warn(
      `A client asks for ${wanted} replicas, and the number of DataNodes is ${live}. Its files get one on each, but Java's client may refuse to append to them. ` +
        `Set dfs.replication to ${live} in the client, or HADOOP_CONF_DIR to ${confDir}, or start ${wanted} DataNodes.`,
    );
  };
}

function countDatanodes(entries: string[], { dir, datanodes }: NodesOptions): number {
  if (entries.includes("conf") && !entries.includes("namenode")) {
    const message = `${dir} has a conf folder but no namenode folder, so it is not a cluster's. Choose an empty folder.`;
    throw new HowdahError("ERR_WRONG_CLUSTER", message);
  }
  const present = Math.max(
    0,
    ...entries.map((name) => Number(/^datanode-(\d{1,2})$/.exec(name)?.[1] ?? -1) + 1),
  );
  if (datanodes === undefined) return Math.max(present, 1);
  if (datanodes >= present) return datanodes;
  throw new HowdahError(
    "ERR_INVALID_OPTION",
    `${dir} holds ${present} DataNodes, and with only ${datanodes} some files could not be read. Ask for ${present}, or leave the number out.`,
  );
}

/** Clients in this process go by `HADOOP_USER_NAME`, and whoever starts a cluster is its superuser. */
function withOwnUser(groups: ClusterOptions["groups"]): ClusterOptions["groups"] {
  const name = process.env.HADOOP_USER_NAME;
  return name ? { [name]: [SUPERGROUP], ...groups } : groups;
}

/** A container may run as a user id that has no name. */
function processUser(): string {
  try {
    return userInfo().username;
  } catch {
    return "hdfs";
  }
}
