/**
 * Kerberos for Thrift: the SASL mechanism GSSAPI, which here only authenticates, as in Flume. The client names the
 * mechanism, the two ends exchange tokens, and the server says `complete`. Plain frames follow.
 */

import { messageOf, quote } from "../base/errors.ts";
import { AuthenticationError } from "../net/sasl/errors.ts";
import { accept, initiate } from "../net/sasl/gssapi.ts";
import { Login, serverCredential } from "../net/sasl/kerberos.ts";
import { badHandshake } from "../net/sasl/layer.ts";
import type { KerberosOptions } from "../net/sasl/options.ts";
import { canonicalName, withHost } from "../net/sasl/principal.ts";
import { encodeSaslStep, SaslStatus, type SaslStep } from "./wire/frames.ts";

const MECHANISM = "GSSAPI";

export interface ThriftClientKerberos extends KerberosOptions {
  /** Who the server must be. `_HOST` stands for its host's name. */
  serverPrincipal: string;
}

export interface ThriftServerKerberos {
  /** As `service/host@REALM`. `_HOST` stands for this machine's name. */
  readonly principal: string;
  readonly keytab: string;
}

export interface SaslPeer {
  send(step: Buffer): Promise<void>;
  receive(): Promise<SaslStep>;
}

export type Authenticate = (peer: SaslPeer) => Promise<void>;

/** The client's half. */
export async function logIn(peer: SaslPeer, host: string, options: ThriftClientKerberos): Promise<void> {
  const { serverPrincipal: pattern } = options;
  const server = pattern.includes("/_HOST") ? withHost(pattern, await canonicalName(host)) : pattern;
  const login = Login.of(options);
  const tokens = initiate(login, server, ["authentication"]);
  let token = await tokens.next();
  let reply: SaslStep | undefined;
  await peer.send(encodeSaslStep(SaslStatus.start, MECHANISM));
  while (!token.done) {
    await peer.send(encodeSaslStep(SaslStatus.ok, token.value));
    reply = await peer.receive();
    // After its key was rolled, a server refuses the tickets from before.
    if (isRefusal(reply)) await login.forget(server);
    token = await tokens.next(tokenOf(reply, "server"));
  }
  if (reply?.status !== SaslStatus.complete) throw badHandshake("the server did not complete it");
}

/** The server's half. It fails now, and not at the first client, if the keytab lacks the principal. */
export async function authenticator({ principal, keytab }: ThriftServerKerberos): Promise<Authenticate> {
  const credential = await serverCredential(principal, keytab);
  return async (peer) => {
    try {
      const { status, data } = await peer.receive();
      if (status !== SaslStatus.start || data.toString() !== MECHANISM)
        throw badHandshake(`the client did not ask for ${MECHANISM}`);
      const tokens = accept(credential, tokenOf(await peer.receive(), "client"), ["authentication"]);
      for (let token = tokens.next(); !token.done; ) {
        await peer.send(encodeSaslStep(SaslStatus.ok, token.value));
        token = tokens.next(tokenOf(await peer.receive(), "client"));
      }
      await peer.send(encodeSaslStep(SaslStatus.complete, ""));
    } catch (error) {
      const text = error instanceof AuthenticationError ? messageOf(error) : "This server needs Kerberos.";
      await peer.send(encodeSaslStep(SaslStatus.bad, text));
      throw error;
    }
  };
}

function isRefusal({ status }: SaslStep): boolean {
  return status !== SaslStatus.ok && status !== SaslStatus.complete;
}

function tokenOf(step: SaslStep, from: "client" | "server"): Buffer {
  if (!isRefusal(step)) return step.data;
  throw badHandshake(`the ${from} said ${quote(step.data.toString())}. Check the principals at both ends`);
}
