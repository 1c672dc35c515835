import { expect, test } from "vitest";
import { host, tcpServer } from "../../harness/servers.ts";
import { DfsClient } from "../../src/hdfs/client.ts";
import { Configuration } from "../../src/hdfs/conf/configuration.ts";
import { readSettings } from "../../src/hdfs/conf/settings.ts";
import { Namenodes } from "../../src/hdfs/ha/namenodes.ts";

/** The same address, spelled so that a message shows which of the two was dialled. */
const hostName = "127.1";

test.each([
  ["false", host],
  ["true", hostName],
])("with dfs.client.use.datanode.hostname %s, a DataNode is dialled at %s", async (value, dialled) => {
  const xferPort = await tcpServer((socket) => socket.end());
  const conf = new Configuration([["dfs.client.use.datanode.hostname", value]]);
  const namenodes = await Namenodes.find(conf, `hdfs://${host}:${xferPort}`, { user: "user" });
  const client = new DfsClient(namenodes, readSettings(conf));
  const node = { id: { ipAddr: host, hostName, xferPort } } as never;
  const connection = await client.datanodes.connect(node, { token: undefined, timeoutMs: 30_000 });
  await expect(connection.receive(() => undefined)).rejects.toMatchObject({
    address: `${dialled}:${xferPort}`,
  });
  client.close();
});
