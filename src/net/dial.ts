import { once } from "node:events";
import { connect, type OnReadOpts, type Socket } from "node:net";
import { type Abortable, withDeadline } from "../base/deadline.ts";
import { codeOf, messageOf, TransportError } from "../base/errors.ts";
import { type Address, formatAddress } from "./address.ts";

export interface DialOptions extends Abortable {
  timeoutMs: number;
  /** What should be listening there, for messages: "the NameNode". */
  peer: string;
  /** As in `net.connect`. */
  onread?: OnReadOpts | undefined;
}

const ADVICE: Record<string, string> = {
  ECONNREFUSED: "connection refused. Check that it is running, and the host and port",
  ENOTFOUND: "unknown host. Check the name's spelling",
  EAI_AGAIN: "the host name could not be looked up. Check the name and this machine's DNS",
  EHOSTUNREACH: "no route to the host. Check the address and the network",
  ENETUNREACH: "the network is unreachable. Check the address and the network",
};

/** Opens a TCP connection. The caller listens for `error` on the socket from then on. */
export async function dial(to: Address, { timeoutMs, signal, peer, onread }: DialOptions): Promise<Socket> {
  signal?.throwIfAborted();
  const address = formatAddress(to);
  const prefix = `Cannot connect to ${peer} at ${address}`;
  const socket = connect({ host: to.host, port: to.port, noDelay: true, keepAlive: true, onread });
  const connected = once(socket, "connect").catch((cause: unknown) => {
    const advice = ADVICE[codeOf(cause) ?? ""] ?? messageOf(cause);
    throw new TransportError("ERR_CONNECT", `${prefix}: ${advice}.`, { address, mayHaveRun: false, cause });
  });
  const onTimeout = (): TransportError =>
    new TransportError(
      "ERR_CONNECT_TIMEOUT",
      `${prefix}: no answer in ${timeoutMs} ms. Check the address and any firewall on the way.`,
      { address, mayHaveRun: false },
    );
  try {
    await withDeadline(connected, { timeoutMs, signal, onTimeout });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
