import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { setTimeout } from "node:timers/promises";

export type During = () => Promise<unknown>;
export type Link = Awaited<ReturnType<typeof startLink>>;

type Direction = "request" | "answer";
type Chunks = AsyncIterable<Buffer>;

interface Connection {
  readonly client: Socket;
  readonly server: Socket;
  /** While this is pending, requests wait. */
  stalled?: Promise<unknown>;
  /** Nothing passes any more, and a close passes only once this has settled. */
  silenced?: Promise<unknown>;
  isCrawling?: boolean;
}

const PIECE_LENGTH = 4096;

/** The network in front of one server. Each fault lasts while its `during` runs. */
export async function startLink(
  targetPort: number,
  { port = 0, rewrite = (chunks: Chunks, _: Direction) => chunks } = {},
) {
  const connections = new Set<Connection>();
  const busyUntil = { request: 0, answer: 0 };
  let frozen: Promise<unknown> | undefined;
  let silent: Promise<unknown> | undefined;
  let bytesPerSecond = Infinity;
  let onAnswerDropped: (() => void) | undefined;

  /** Waits for the link's turn, and gives how many bytes may go now. */
  async function allowance(connection: Connection, direction: Direction, wanted: number) {
    await frozen;
    if (direction === "request") await connection.stalled;
    else if (connection.isCrawling) return setTimeout(1000, 1);
    if (bytesPerSecond === Infinity) return wanted;
    const length = Math.min(wanted, PIECE_LENGTH);
    busyUntil[direction] = Math.max(busyUntil[direction], Date.now()) + (1000 * length) / bytesPerSecond;
    return setTimeout(busyUntil[direction] - Date.now(), length);
  }

  async function carry(connection: Connection, direction: Direction) {
    const { client, server } = connection;
    const [from, to] = direction === "request" ? [client, server] : [server, client];
    for await (let rest of rewrite(from.iterator({ destroyOnReturn: false }), direction)) {
      if (direction === "answer" && onAnswerDropped) {
        onAnswerDropped();
        onAnswerDropped = undefined;
        return drop(connection);
      }
      while (rest.length > 0 && !connection.silenced && !to.destroyed) {
        const piece = rest.subarray(0, await allowance(connection, direction, rest.length));
        rest = rest.subarray(piece.length);
        await new Promise((resolve) => to.write(piece, resolve));
      }
    }
  }

  function drop(connection: Connection) {
    connections.delete(connection);
    connection.client.destroy();
    connection.server.destroy();
  }

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ port: targetPort, host: "127.0.0.1", noDelay: true });
    const connection: Connection = { client, server, silenced: silent };
    connections.add(connection);
    for (const socket of [client, server]) socket.on("error", () => {});
    const ended = (direction: Direction) =>
      carry(connection, direction)
        .catch(() => {})
        .then(() => Promise.all([frozen, connection.silenced]));
    // What a client sent before it gave up still reaches the server.
    ended("request").then(() => server.end());
    ended("answer").then(() => drop(connection));
  });
  await once(listener.listen(port, "127.0.0.1"), "listening");

  async function lasting(during: During, begin: (ended: Promise<void>) => void, end = () => {}) {
    let markEnded: () => void;
    begin(
      new Promise((resolve) => {
        markEnded = resolve;
      }),
    );
    await during().finally(() => {
      end();
      markEnded();
    });
  }

  const cut = () => connections.forEach(drop);
  return {
    port: listener.address().port as number,
    cut,
    /** Holds everything, as a stopped process does. It all arrives afterwards. */
    freeze: (during: During) =>
      lasting(during, (ended) => {
        frozen = ended;
      }),
    /** Accepts and never answers. The connections of that time stay silent for good, as behind a firewall. */
    silence: (during: During) =>
      lasting(
        during,
        (ended) => {
          silent = ended;
          for (const connection of connections) connection.silenced = ended;
        },
        () => {
          silent = undefined;
        },
      ),
    async slow(rate: number, during: During) {
      bytesPerSecond = rate;
      await during().finally(() => {
        bytesPerSecond = Infinity;
      });
    },
    /** The open connections answer a byte a second from now on. New ones are sound. */
    crawl() {
      for (const connection of connections) connection.isCrawling = true;
    },
    /** Holds back what the open connections send. It arrives afterwards, when the sender has given it up. */
    stall: (during: During) =>
      lasting(during, (ended) => {
        for (const connection of connections) connection.stalled = ended;
      }),
    /** Resolves once the server has answered, and the client has lost its connection in place of that. */
    dropAnswer: () =>
      new Promise<void>((resolve) => {
        onAnswerDropped = resolve;
      }),
    async [Symbol.asyncDispose]() {
      cut();
      await once(listener.close(), "close");
    },
  };
}
