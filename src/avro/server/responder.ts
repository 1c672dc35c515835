import {
  type ListenOptions,
  type ServeConnection,
  type Server,
  type SharedParts,
  serveConnections,
} from "../../net/connection-server.ts";
import { limitsOf } from "../../net/options.ts";
import type { AvroService } from "../service.ts";
import { ServerHandshake } from "../wire/handshake.ts";
import { type AvroServerParts, ServerConnection } from "./connection.ts";
import { IpFilter } from "./ip-filter.ts";

export interface AvroListenOptions extends ListenOptions {
  /** Flume's rules, such as `allow:ip:10.1.*, deny:ip:*`. The first match decides, and no match admits. */
  ipFilterRules?: string | undefined;
}

export interface ServerOptions extends AvroListenOptions {
  /** How many calls of one connection run at once. They start in the order sent. Default: 128. */
  maxCallsPerConnection?: number | undefined;
  /** Tells clients that calls take effect in the order sent, so that `ordered` ones may overlap theirs. */
  keepsOrder?: boolean | undefined;
}

/** Listens for calls to a service. */
export async function serve(
  service: AvroService,
  handle: AvroServerParts["handle"],
  options: ServerOptions,
): Promise<Server> {
  const filter = options.ipFilterRules === undefined ? undefined : new IpFilter(options.ipFilterRules);
  const prepare = (shared: SharedParts): ServeConnection => {
    const parts = {
      ...shared,
      ...limitsOf(options, { maxCallsPerConnection: 128 }),
      handshake: new ServerHandshake(service),
      keepsOrder: options.keepsOrder ?? false,
      handle,
    };
    return (stream, peer, onEnd) => new ServerConnection(stream, peer, parts, onEnd);
  };
  return serveConnections("Avro RPC", options, prepare, filter);
}
