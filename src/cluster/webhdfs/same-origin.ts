/**
 * A browser sends any page's requests to loopback, and with its user's Kerberos tickets. So a request is refused if a
 * browser says that another site made it, or if it came by a name that is not ours: a page whose own name has been
 * pointed at this machine (DNS rebinding) is of the same origin in the browser's eyes.
 */
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { RemoteError } from "../../ipc/errors.ts";

/** For browsers that say nothing of where a request comes from, and so that no stored file ever runs as a page. */
export const CONFINING_HEADERS: Readonly<Record<string, string>> = {
  "cache-control": "no-store",
  "content-security-policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

function forbidden(message: string): RemoteError {
  return new RemoteError("java.lang.SecurityException", message);
}

/** Gives the origin by which the client knows this server. `names` are in lower case. */
export function ownOrigin({ headers }: IncomingMessage, scheme: string, names: readonly string[]): string {
  const [authority, ipv6, name = ""] =
    /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d{1,5})?$/i.exec(headers.host ?? "") ?? [];
  if (isIP(ipv6 ?? name) || names.includes(name.toLowerCase()))
    return `${scheme}://${authority}`.toLowerCase();
  throw forbidden(
    `This cluster is not known as ${JSON.stringify(headers.host ?? "")}. Use its IP address, or start it with that name as its hostname.`,
  );
}

export function refuseOtherSites({ headers }: IncomingMessage, origin: string): void {
  const isOurs = (url: string | undefined): boolean =>
    url === undefined || `${url}/`.startsWith(`${origin}/`);
  const site = headers["sec-fetch-site"] ?? "none";
  if ((site === "none" || site === "same-origin") && isOurs(headers.origin) && isOurs(headers.referer))
    return;
  throw forbidden("Requests from web pages of another origin are refused.");
}

/** A link to the file browser may be followed from anywhere: the page that had it learns nothing. */
export function isFollowedLink({ method, headers }: IncomingMessage): boolean {
  return method === "GET" && headers["sec-fetch-dest"] === "document";
}
