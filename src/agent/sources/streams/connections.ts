import type { Server, Socket } from "node:net";
import { HowdahError } from "../../../base/errors.ts";
import { formatAddress } from "../../../net/address.ts";
import type { Reporter } from "../../contracts/reporter.ts";

const MAX_CONNECTIONS = 10_000;

/** The address and port of a connection's other end. Ask while it is open. */
export function peerOf({
  remoteAddress = "",
  remotePort = 0,
}: Pick<Socket, "remoteAddress" | "remotePort">): string {
  return formatAddress({ host: remoteAddress, port: remotePort });
}

/** Further connections are closed at once, as the Avro source closes them. */
export function limitConnections(server: Server, report: Reporter): void {
  server.maxConnections = MAX_CONNECTIONS;
  server.on("drop", () => {
    const message = `${MAX_CONNECTIONS} connections are open, which is the limit.`;
    report.refused(new HowdahError("ERR_TOO_MANY_CONNECTIONS", message), "New ones are closed.");
  });
}
