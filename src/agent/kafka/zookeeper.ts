/** Reads from ZooKeeper what configs from before Kafka 0.9 rely on: the brokers' addresses, and a group's offsets. */
import type { Socket } from "node:net";
import { Reader, Writer } from "#kafka-library";
import { ByteQueue } from "../../base/byte-queue.ts";
import { type Abortable, withDeadline } from "../../base/deadline.ts";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { type Address, formatAddress, parseAddress } from "../../net/address.ts";
import { dial } from "../../net/dial.ts";
import type { SecurityProtocol, ZooKeeperAddress } from "./options.ts";

const TIMEOUT_MS = 10_000;
const Op = { getData: 4, getChildren: 8, closeSession: -11 };
const NO_NODE = -101;
/** ZooKeeper's own limit is 1 MiB. */
const MAX_ANSWER_BYTES = 4 * 1024 * 1024;

export async function brokersInZooKeeper(
  zooKeeper: ZooKeeperAddress,
  protocol: SecurityProtocol,
  options: Abortable,
): Promise<Address[]> {
  const advice = "Set kafka.bootstrap.servers instead";
  const nodes = await readChildren(zooKeeper, "/brokers/ids", advice, options);
  const brokers = [...nodes.values()].flatMap((text) => endpointsOf(text, protocol));
  if (brokers.length > 0) return brokers;
  const message = `ZooKeeper lists no broker with a ${protocol} listener under ${zooKeeper.root}/brokers/ids.`;
  throw new HowdahError("ERR_ZOOKEEPER", `${message} Check the path in zookeeperConnect. ${advice}.`);
}

/** The offset of each partition that has one. */
export async function offsetsInZooKeeper(
  zooKeeper: ZooKeeperAddress,
  { group, topic }: { group: string; topic: string },
  options: Abortable,
): Promise<Map<number, number>> {
  const advice = "Set migrateZookeeperOffsets = false if the group has no offsets there";
  const nodes = await readChildren(zooKeeper, `/consumers/${group}/offsets/${topic}`, advice, options);
  const offsets = [...nodes].filter(([, text]) => /^\d{1,15}$/.test(text));
  return new Map(offsets.map(([partition, offset]) => [Number(partition), Number(offset)]));
}

/** A broker's node names each listener, as `NAME://host:port`, and maps those names to protocols. */
export function endpointsOf(node: string, protocol: SecurityProtocol): Address[] {
  try {
    const { endpoints, listener_security_protocol_map: protocols } = JSON.parse(node);
    return (endpoints as string[])
      .map((endpoint) => endpoint.split("://") as [name: string, address: string])
      .filter(([name]) => (protocols?.[name] ?? name) === protocol)
      .map(([, address]) => parseAddress(address));
  } catch (cause) {
    const message = "A broker's node in ZooKeeper lists no endpoints. Set kafka.bootstrap.servers instead.";
    throw new HowdahError("ERR_ZOOKEEPER", message, { cause });
  }
}

/** The text of each child of a node, from the first server that answers. */
async function readChildren(
  { servers, root }: ZooKeeperAddress,
  path: string,
  advice: string,
  { signal }: Abortable,
): Promise<Map<string, string>> {
  let cause: unknown;
  for (const server of servers) {
    let socket: Socket | undefined;
    try {
      socket = await dial(server, { timeoutMs: TIMEOUT_MS, signal, peer: "ZooKeeper" });
      const onTimeout = (): Error => new Error(`${formatAddress(server)} did not answer`);
      return await withDeadline(converse(socket, root + path), { timeoutMs: TIMEOUT_MS, signal, onTimeout });
    } catch (error) {
      signal?.throwIfAborted();
      cause = error;
    } finally {
      socket?.destroy();
    }
  }
  const problem = messageOf(cause).replace(/\.$/, "");
  throw new HowdahError("ERR_ZOOKEEPER", `Cannot read ${root}${path} in ZooKeeper: ${problem}. ${advice}.`, {
    cause,
  });
}

async function converse(socket: Socket, path: string): Promise<Map<string, string>> {
  const chunks = socket[Symbol.asyncIterator]();
  const queue = new ByteQueue();
  async function receive(length: number): Promise<Buffer> {
    if (length > MAX_ANSWER_BYTES) throw new Error("the server speaks another protocol");
    while (queue.length < length) {
      const { done, value } = await chunks.next();
      if (done) throw new Error("the server hung up");
      queue.push(value);
    }
    return queue.take(length);
  }
  async function exchange(request: Writer): Promise<Reader> {
    socket.write(request.prependLength().buffer);
    return Reader.from(await receive((await receive(4)).readUInt32BE()));
  }
  let calls = 0;
  const request = (op: number): Writer => Writer.create().appendInt32(++calls).appendInt32(op);
  async function read(op: number, node: string): Promise<Reader | undefined> {
    const answer = await exchange(request(op).appendBytes(Buffer.from(node), false).appendBoolean(false));
    // The call's number and the last transaction's come first.
    const error = answer.skip(12).readInt32();
    if (error !== 0 && error !== NO_NODE) throw new Error(`the server answered with error ${error}`);
    return error === 0 ? answer : undefined;
  }
  const text = (reader: Reader): string => reader.readBytes(false).toString();

  // Protocol 0, no transaction seen, the session's timeout, and no earlier session or its password.
  const hello = Writer.create().appendInt32(0).appendInt64(0n).appendInt32(TIMEOUT_MS).appendInt64(0n);
  await exchange(hello.appendBytes(Buffer.alloc(16), false));
  const children = new Map<string, string>();
  for (const name of (await read(Op.getChildren, path))?.readArray(text, false, false) ?? []) {
    const data = await read(Op.getData, `${path}/${name}`);
    if (data) children.set(name, text(data));
  }
  await exchange(request(Op.closeSession));
  return children;
}
