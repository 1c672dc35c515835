import { type ListenOptions, type Server, serveConnections } from "../../net/connection-server.ts";
import type { ThriftServerKerberos } from "../sasl.ts";
import { ThriftServerConnection, type ThriftService } from "./connection.ts";

export interface ThriftServerOptions extends Omit<ListenOptions, "compression" | "compressionLevel"> {
  /** Admits only clients that Kerberos has authenticated. */
  kerberos?: ThriftServerKerberos | undefined;
}

/** Listens for calls to a service, over the framed transport, in the compact or the binary protocol. */
export async function serveThrift<Args, Result>(
  service: ThriftService<Args, Result>,
  options: ThriftServerOptions,
): Promise<Server> {
  const { kerberos } = options;
  const authenticate = kerberos && (await (await import("../sasl.ts")).authenticator(kerberos));
  return serveConnections("Thrift", options, (shared) => {
    const parts = { ...shared, service, authenticate };
    return (stream, peer, onEnd) => {
      const connection = new ThriftServerConnection(stream, peer, parts);
      void connection.ended.then(onEnd);
      return connection;
    };
  });
}
