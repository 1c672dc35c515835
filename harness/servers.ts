import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer, type Server, type Socket } from "node:net";
import { onTestFinished } from "vitest";

export const host = "127.0.0.1";

async function listenForTest(server: Server): Promise<number> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
  });
  await once(server.listen(0, host), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return server.address().port;
}

/** A TCP server that lasts as long as the running test. Gives its port. */
export const tcpServer = (onConnection: (socket: Socket) => void) =>
  listenForTest(createServer(onConnection));

/** A web server, to stand where an RPC server was expected. Gives its port. */
export const httpServer = () => listenForTest(createHttpServer((_, response) => response.end("hello")));

export interface Link {
  client: Socket;
  server: Socket;
}

/** Passes a chunk on by returning it, and drops it by returning nothing. */
type Filter = (chunk: Buffer, link: Link) => Buffer | undefined;

/** A TCP proxy that breaks a link from outside. Set `toServer` or `toClient` at any time. */
export async function tcpProxy(targetPort: number) {
  const links = new Set<Link>();
  const proxy = {
    port: 0,
    targetPort,
    connections: 0,
    toServer: ((chunk) => chunk) as Filter,
    toClient: ((chunk) => chunk) as Filter,
    /** Ends every open connection. */
    cut() {
      for (const { client, server } of links) {
        client.destroy();
        server.destroy();
      }
    },
  };
  proxy.port = await tcpServer((client) => {
    const link = { client, server: connect(proxy.targetPort, host) };
    const forward = (from: Socket, to: Socket, filter: "toServer" | "toClient") => {
      from.setNoDelay(true).on("error", () => {});
      from.on("data", (chunk) => {
        const passed = proxy[filter](chunk, link);
        if (passed && !to.write(passed)) from.pause();
      });
      to.on("drain", () => from.resume());
      from.on("close", () => {
        links.delete(link);
        to.destroySoon();
      });
    };
    links.add(link);
    proxy.connections++;
    forward(client, link.server, "toServer");
    forward(link.server, client, "toClient");
  });
  return proxy;
}

export type TcpProxy = Awaited<ReturnType<typeof tcpProxy>>;
