/** Faults for a `tcpProxy`. */
import type { TcpProxy } from "./servers.ts";

const pass = (chunk: Buffer) => chunk;

/** The peer goes on accepting connections, and says nothing. Gives the function that ends that. */
export function silence(proxy: TcpProxy) {
  proxy.toServer = proxy.toClient = () => undefined;
  return () => {
    proxy.toServer = proxy.toClient = pass;
  };
}

/** As when a disk hangs: the DataNode serves reads and probes, and gets no byte of a write. */
export function hangWrites(proxy: TcpProxy) {
  const READ_BLOCK = Buffer.of(0, 28, 81);
  const readers = new WeakSet();
  proxy.toServer = (chunk, link) => {
    if (chunk.indexOf(READ_BLOCK) === 0) readers.add(link);
    return readers.has(link) ? chunk : undefined;
  };
}

/** The first connection that carries `text` drops that and all later bytes in that direction. Others are sound. */
export function loseFirstToCarry(proxies: TcpProxy[], text: string) {
  let lost: unknown;
  for (const proxy of proxies) {
    for (const direction of ["toServer", "toClient"]) {
      const before = proxy[direction];
      proxy[direction] = (chunk, link) => {
        if (chunk.includes(text)) lost ??= link;
        return link === lost ? undefined : before(chunk, link);
      };
    }
  }
}

/** Passes on `bytes` each `everyMs` in one direction, which the connections that `applies` picks have to share. */
export function throttle(
  proxy: TcpProxy,
  direction: "toServer" | "toClient",
  { bytes, everyMs, applies = (_link) => true },
) {
  const queues = new Map();
  proxy[direction] = (chunk, link) => {
    if (!applies(link)) return chunk;
    const to = direction === "toServer" ? link.server : link.client;
    queues.set(to, Buffer.concat([queues.get(to) ?? Buffer.alloc(0), chunk]));
  };
  const timer = setInterval(() => {
    const share = Math.ceil(bytes / queues.size);
    for (const [to, queued] of queues) {
      to.write(queued.subarray(0, share));
      if (queued.length > share && !to.destroyed) queues.set(to, queued.subarray(share));
      else queues.delete(to);
    }
  }, everyMs);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** The first connection on which the server speaks from now on gives one byte at a time. Others are sound. */
export function trickle(proxy: TcpProxy, everyMs: number) {
  let first: unknown;
  const applies = (link) => {
    first ??= link;
    return link === first;
  };
  return throttle(proxy, "toClient", { bytes: 1, everyMs, applies });
}

/** Has the proxy pass on the next request that holds `marker`, and cut the link in place of its reply. */
export function loseReplyTo(proxy: TcpProxy, marker: string) {
  proxy.toServer = (chunk) => {
    if (!chunk.includes(marker)) return chunk;
    proxy.toServer = pass;
    proxy.toClient = (_, { client }) => {
      proxy.toClient = pass;
      return void client.end();
    };
    return chunk;
  };
}
