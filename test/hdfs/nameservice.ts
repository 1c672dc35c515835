import { onTestFinished } from "vitest";
import { HAServiceProtocol, ZKFCProtocol } from "../../src/hdfs/ha/protocols.ts";
import { ClientProtocol } from "../../src/hdfs/protocols.ts";
import { createIpcServer, implement, RemoteError } from "../../src/ipc/index.ts";

/** Stands in for a NameNode in a role. `calls` lists what it was asked, and `throws` makes a method fail. */
export async function roleOnly(state: string, port?: number) {
  const node = { state, calls: [], throws: {}, notReadyReason: undefined };
  const handlers = (methods) =>
    Object.fromEntries(
      Object.entries(methods).map(([name, answer]) => [
        name,
        (request) => {
          node.calls.push(name);
          if (node.throws[name]) throw new RemoteError(node.throws[name], `${name} is out of order`);
          return answer(request) ?? {};
        },
      ]),
    );
  const become = (next) => (request) => void Object.assign(node, { state: next, ...request.reqInfo });
  const ifActive = (answer) => () => {
    if (node.state === "ACTIVE") return answer;
    throw new RemoteError("org.apache.hadoop.ipc.StandbyException", "Not the active");
  };

  const services = [
    implement(
      ClientProtocol,
      handlers({
        isFileClosed: ifActive({ result: true }),
        getFileInfo: ifActive({}),
        msync: ifActive({}),
        renewLease: ifActive({}),
      }),
    ),
    implement(ZKFCProtocol, handlers({ gracefulFailover: become("ACTIVE") })),
    implement(
      HAServiceProtocol,
      handlers({
        getServiceStatus: () => ({ ...node, readyToBecomeActive: !node.notReadyReason }),
        monitorHealth: () => {},
        transitionToActive: become("ACTIVE"),
        transitionToStandby: become("STANDBY"),
      }),
    ),
  ];
  const server = await createIpcServer({ services, port });
  const stop = () => server.close({ timeoutMs: 0 });
  onTestFinished(stop);
  return Object.assign(node, { port: server.address.port, stop });
}

/** The keys of a nameservice whose NameNodes are nn1, nn2 and so on. */
export function nameservice(
  nodes: { port: number }[],
  provider = "ConfiguredFailoverProxyProvider",
  name = "ns",
) {
  const ids = nodes.map((_, index) => `nn${index + 1}`);
  return {
    "fs.defaultFS": `hdfs://${name}`,
    "dfs.nameservices": name,
    [`dfs.ha.namenodes.${name}`]: ids.join(),
    [`dfs.client.failover.proxy.provider.${name}`]: `org.apache.hadoop.hdfs.server.namenode.ha.${provider}`,
    "dfs.client.failover.sleep.base.millis": 0,
    ...Object.fromEntries(
      ids.map((id, index) => [`dfs.namenode.rpc-address.${name}.${id}`, `127.0.0.1:${nodes[index].port}`]),
    ),
  };
}
