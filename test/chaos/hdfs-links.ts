import { swapPorts } from "../../harness/peers/hdfs-proxy.ts";
import { clientConfigOf, writeSiteFiles } from "../../harness/peers/java-hdfs.ts";
import { freePort } from "../../harness/ports.ts";
import type { ChaosCluster } from "./clusters.ts";
import { startLink } from "./link.ts";

const CONNECTION_HEADER_LENGTH = 7;
/** From here up, a port takes three bytes in protobuf. */
const LEAST_DATA_PORT = 2 ** 14;

/**
 * Puts a link in front of each node, for clients that use `confDir`. The NameNodes' replies are rewritten to name
 * the DataNodes' links, so every step of a pipeline passes through one.
 */
export async function linkHdfs(cluster: ChaosCluster, confDir: string) {
  const dataNodes = [];
  for (const { port } of cluster.dataNodes)
    dataNodes.push(await startLink(port, { port: await portLike(port) }));
  const [real, linked] = [cluster.dataNodes, dataNodes].map((nodes) => nodes.map(({ port }) => port));
  async function* rewrite(chunks: AsyncIterable<Buffer>, direction: string) {
    const [from, to] = direction === "request" ? [linked, real] : [real, linked];
    for await (const frame of framesOf(chunks, direction === "request" ? CONNECTION_HEADER_LENGTH : 0))
      yield swapPorts(frame, from, to);
  }
  const nameNodes = await Promise.all(cluster.nameNodes.map(({ port }) => startLink(port, { rewrite })));
  const ports = nameNodes.map(({ port }) => port);
  const config = clientConfigOf(ports, cluster.dataNodes.length);
  return {
    uri: config["fs.defaultFS"],
    confDir: await writeSiteFiles(confDir, config),
    nameNodes,
    dataNodes,
    async [Symbol.asyncDispose]() {
      for (const link of [...nameNodes, ...dataNodes]) await link[Symbol.asyncDispose]();
    },
  };
}

async function portLike(port: number) {
  for (;;) {
    const other = await freePort();
    if (other < LEAST_DATA_PORT === port < LEAST_DATA_PORT) return other;
  }
}

/** Whole frames of Hadoop IPC, so that no port is cut in two. */
async function* framesOf(chunks: AsyncIterable<Buffer>, headerLength: number) {
  let rest = Buffer.alloc(0);
  let skipped = headerLength;
  for await (const chunk of chunks) {
    rest = Buffer.concat([rest, chunk]);
    while (rest.length >= skipped + 4) {
      const length = skipped + 4 + Math.max(0, rest.readInt32BE(skipped));
      if (rest.length < length) break;
      yield rest.subarray(0, length);
      [rest, skipped] = [rest.subarray(length), 0];
    }
  }
}
