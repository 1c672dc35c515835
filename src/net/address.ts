import { HowdahError } from "../base/errors.ts";

export interface Address {
  readonly host: string;
  readonly port: number;
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Reads `host:port` or `[ipv6]:port`. The port may be left out if there is a default. */
export function parseAddress(text: string, defaultPort?: number): Address {
  const [, ipv6, name, digits] = /^(?:\[([^\]\s]+)\]|([^:/\s]+))(?::(\d+))?$/.exec(text.trim()) ?? [];
  const host = ipv6 ?? name;
  const port = digits === undefined ? defaultPort : Number(digits);
  if (host === undefined || port === undefined || port > 65_535) {
    throw new HowdahError(
      "ERR_INVALID_ADDRESS",
      `${JSON.stringify(text)} is not an address. Write it as host:port, with a port up to 65535.`,
    );
  }
  return { host, port };
}

export function toAddress(address: Address | string): Address {
  return typeof address === "string" ? parseAddress(address) : address;
}
