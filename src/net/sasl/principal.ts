import { hostname } from "node:os";

export interface Principal {
  readonly name: string;
  readonly host: string | undefined;
  readonly realm: string | undefined;
}

/** Gives nothing for what Hadoop does not take as a principal, such as one of three parts. */
export function parsePrincipal(text: string): Principal | undefined {
  const [, name, host, realm] = /^([^/@\\]+)(?:\/([^/@\\]+))?(?:@([^/@\\]+))?$/.exec(text) ?? [];
  return name === undefined ? undefined : { name, host, realm };
}

/** The first part of a principal of `realm`, and the whole of any other name. */
export function localUser(name: string, realm: string | undefined): string {
  const principal = parsePrincipal(name);
  return principal && principal.realm === realm ? principal.name : name;
}

export function withHost(principal: string, host: string): string {
  return principal.replace(/\/_HOST(?=@|$)/, () => `/${host.toLowerCase()}`);
}

/** The name that Java gives a host: the one that its address maps back to. */
export async function canonicalName(host: string): Promise<string> {
  const { lookup, lookupService } = await import("node:dns/promises");
  try {
    return (await lookupService((await lookup(host)).address, 0)).hostname;
  } catch {
    return host;
  }
}

export async function withLocalHost(principal: string): Promise<string> {
  return principal.includes("/_HOST") ? withHost(principal, await canonicalName(hostname())) : principal;
}
