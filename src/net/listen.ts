import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { codeOf, HowdahError, messageOf } from "../base/errors.ts";
import { type Address, formatAddress } from "./address.ts";

export const LOOPBACK = "127.0.0.1";

/** Whether a server that binds to `host` listens on every address. */
export function isWildcard(host: string): boolean {
  return /^(0\.0\.0\.0|[0:]+)$/.test(host);
}

const ADVICE: Record<string, string> = {
  EADDRINUSE: "the port is in use. Stop the program that holds it, or choose another port",
  EADDRNOTAVAIL: "this machine has no such address. Bind to one of its own, or to 0.0.0.0",
  EACCES: "permission denied. Choose a port above 1023",
  ENOTFOUND: "unknown host. Bind to one of this machine's addresses, or to 0.0.0.0",
};

/** Starts `server`, and gives the address with the port that it got. */
export async function listen(server: Server, at: Address): Promise<Address> {
  try {
    await once(server.listen({ host: at.host, port: at.port, backlog: 1024 }), "listening");
  } catch (cause) {
    throw cannotListen(at, cause);
  }
  // A failed accept, such as one past the descriptor limit, costs that connection and not the process.
  server.on("error", () => {});
  return { host: at.host, port: (server.address() as AddressInfo).port };
}

export function cannotListen(at: Address, cause: unknown): HowdahError {
  const advice = ADVICE[codeOf(cause) ?? ""] ?? messageOf(cause);
  return new HowdahError("ERR_LISTEN", `Cannot listen on ${formatAddress(at)}: ${advice}.`, { cause });
}
