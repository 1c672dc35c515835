import { host, tcpProxy } from "../servers.ts";
import type { HdfsLocation } from "./java-hdfs.ts";

/** A DataNode's `xferPort` field as protobuf has it. */
const portField = (port: number) =>
  Buffer.of(0x20, port | 0x80, ...(port < 2 ** 14 ? [port >> 7] : [(port >> 7) | 0x80, port >> 14]));

/** Each pair of ports must take the same number of bytes, as all do that the system hands out. */
export function swapPorts(chunk: Buffer, from: number[], to: number[]): Buffer {
  const swapped = Buffer.from(chunk);
  for (const [index, field] of from.map(portField).entries()) {
    for (let at = chunk.indexOf(field); at >= 0; at = chunk.indexOf(field, at + 1)) {
      swapped.set(portField(to[index]), at);
    }
  }
  return swapped;
}

/** For a client of `uri`, every link of a pipeline passes through a proxy: the NameNode's replies name those. */
export async function proxyHdfs({ nameNodePorts, dataNodePorts }: HdfsLocation) {
  const dataNodes = await Promise.all(dataNodePorts.map((port) => tcpProxy(port)));
  const proxyPorts = dataNodes.map(({ port }) => port);
  const nameNode = await tcpProxy(nameNodePorts[0]);
  nameNode.toClient = (chunk) => swapPorts(chunk, dataNodePorts, proxyPorts);
  nameNode.toServer = (chunk) => swapPorts(chunk, proxyPorts, dataNodePorts);
  return { uri: `hdfs://${host}:${nameNode.port}`, dataNodes };
}
