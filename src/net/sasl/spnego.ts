/**
 * Kerberos over HTTP (RFC 4559). Like Hadoop's own client, this sends the bare Kerberos token, with no list of
 * mechanisms around it, which servers take in place of SPNEGO's.
 */
import { isIP } from "node:net";
import { AuthenticationError } from "./errors.ts";
import type { Login } from "./kerberos.ts";
import { canonicalName } from "./principal.ts";

export interface Negotiation {
  /** The principal that the ticket is for. Give it to `Login.forget` if the server refuses the ticket. */
  readonly server: string;
  /** For the request's `Authorization` header. It is good for one request. */
  readonly authorization: string;
  /** Takes the answer's `WWW-Authenticate` header. Hadoop's servers may send no proof, but a false one fails. */
  checkReply(header: string | undefined): Promise<void>;
}

/** Gets a ticket for `HTTP/host`. It may wait for the KDC, so the caller sets a deadline. */
export async function negotiate(login: Login, host: string): Promise<Negotiation> {
  const server = `HTTP/${(isIP(host) ? await canonicalName(host) : host).toLowerCase()}`;
  return login.use(async ({ gss, handle }) => {
    const [context, principal] = [gss.newContext(), gss.qualify(server)];
    const { token } = await gss.initiate(context, handle, principal, Buffer.alloc(0));
    return {
      server: principal,
      authorization: `Negotiate ${token.toString("base64")}`,
      async checkReply(header) {
        const proof = /\bNegotiate +([\w+/=]+)/i.exec(header ?? "")?.[1];
        if (!proof) return;
        const step = gss.initiate(context, handle, principal, Buffer.from(proof, "base64"));
        if ((await step.catch(() => undefined))?.isComplete) return;
        const message = `${host} could not prove that it is ${principal}. Check its address and its keytab.`;
        throw new AuthenticationError("ERR_AUTHENTICATION", message);
      },
    };
  }, server);
}
