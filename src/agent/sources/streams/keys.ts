import type { Claim } from "../../contracts/component.ts";
import { integer, type Key, text } from "../../keys/keys.ts";

export const addressKey: Key<string> = text("The address to listen on: 0.0.0.0 for all of this machine's.");

export const portKey: Key<number> = integer("The port to listen on; 0 takes a free one.", { max: 65_535 });

export function portClaims(protocol: "TCP" | "UDP", host: string, ports: number[], key = "port"): Claim[] {
  return ports
    .filter((port) => port > 0)
    .map((port) => ({ key, what: `${protocol} port ${port} of ${host}` }));
}
