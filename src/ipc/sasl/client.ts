/** The client's half of SASL on Hadoop IPC, with no socket. */

import { codeOf, messageOf } from "../../base/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import { loadGss } from "../../net/sasl/gss-library.ts";
import { initiate } from "../../net/sasl/gssapi.ts";
import { CLOCK_ADVICE, Login } from "../../net/sasl/kerberos.ts";
import { type Agreement, badHandshake, protectionsOf } from "../../net/sasl/layer.ts";
import { canonicalName, withHost } from "../../net/sasl/principal.ts";
import { isRemote, JavaClass, RemoteError } from "../errors.ts";
import { RpcSasl, type RpcSaslSaslAuth as SaslAuth, type UserInformation } from "../proto/headers.gen.ts";
import type { ClientSecurity, TokenSecret } from "../security.ts";
import { answerChallenge, base64 } from "./digest-md5.ts";
import { Wrapping } from "./wrapping.ts";

export interface SaslTransport {
  readonly address: Address;
  /** The address that was reached. */
  readonly ip: string | undefined;
  readonly user: string;
  readonly realUser: string | undefined;
  send(message: Buffer): void;
  receive(): Promise<{ body: Uint8Array }>;
}

export interface Proven {
  /** What is left to say in the connection context. */
  readonly userInfo: UserInformation;
  readonly wrapping: Wrapping | undefined;
}

/** Gives nothing if the server has security off, and `allowSimple` is set. */
export async function authenticate(
  security: ClientSecurity,
  channel: SaslTransport,
): Promise<Proven | undefined> {
  try {
    return await new Handshake(security, channel).run();
  } catch (error) {
    if (!(error instanceof AuthenticationError)) throw error;
    const advice =
      error.code === "ERR_PROTECTION_MISMATCH" ? " Set hadoop.rpc.protection as the server has it." : "";
    const message = `Cannot authenticate to ${formatAddress(channel.address)}. ${error.message}${advice}`;
    throw new AuthenticationError(error.code, message, error.cause ? { cause: error.cause } : {});
  }
}

class Handshake {
  readonly #security: ClientSecurity;
  readonly #channel: SaslTransport;

  constructor(security: ClientSecurity, channel: SaslTransport) {
    this.#security = security;
    this.#channel = channel;
  }

  async run(): Promise<Proven | undefined> {
    const { token, kerberos, allowSimple } = this.#security;
    const { state, auths } = await this.#ask({ state: "NEGOTIATE", auths: [] });
    const offered = (method: string, mechanism: string): SaslAuth | undefined =>
      auths.find((auth) => auth.method === method && auth.mechanism === mechanism);
    const [byToken, byKerberos, simple] = [
      offered("TOKEN", "DIGEST-MD5"),
      offered("KERBEROS", "GSSAPI"),
      offered("SIMPLE", ""),
    ];
    if (token && byToken) return this.#byToken(byToken, token).catch(explainTokenRefusal);
    if (kerberos && byKerberos)
      return this.#byKerberos(byKerberos, Login.of(kerberos)).catch(explainTicketRefusal);

    if (state !== "SUCCESS" && !simple) {
      const methods = auths.map(({ method, mechanism }) => `${method} (${mechanism})`).join(" or ");
      const message = `It takes ${methods}, and this client has no such credential for it. Give it a token for this server, or turn Kerberos on (hadoop.security.authentication).`;
      throw new AuthenticationError("ERR_NO_CREDENTIALS", message);
    }
    if (!allowSimple) {
      const message =
        "It has security off, and this client has it on. Check the address, or set ipc.client.fallback-to-simple-auth-allowed to go on unprotected.";
      throw new AuthenticationError("ERR_DOWNGRADE", message);
    }
    // This choice gets no reply.
    if (simple) this.#channel.send(RpcSasl.encode({ state: "INITIATE", auths: [simple] }));
    return undefined;
  }

  async #ask(message: RpcSasl, expected?: RpcSasl["state"]): Promise<RpcSasl> {
    const answer = this.#channel.receive();
    this.#channel.send(RpcSasl.encode(message));
    const reply = RpcSasl.decode((await answer).body);
    if (expected && reply.state !== expected)
      throw badHandshake(`${expected} was due, and ${reply.state} came`);
    return reply;
  }

  async #byToken({ challenge, ...auth }: SaslAuth, { identifier, password }: TokenSecret): Promise<Proven> {
    if (!challenge) throw badHandshake("the server sent no challenge for tokens");
    const { protocol = "", serverId = "" } = auth;
    const protection = protectionsOf(this.#security.protection);
    const login = { protocol, serverId, protection, username: base64(identifier), password };
    const { response, verify } = answerChallenge(challenge, login);
    const { token = Buffer.alloc(0) } = await this.#ask(
      { state: "INITIATE", token: response, auths: [auth] },
      "SUCCESS",
    );
    // A proxy's claim goes along, so that the server refuses it if the token is somebody else's.
    const { user, realUser } = this.#channel;
    return proven(verify(token), realUser === undefined ? {} : { effectiveUser: user });
  }

  async #byKerberos(auth: SaslAuth, login: Login): Promise<Proven> {
    const server = await this.#checkServer(auth);
    try {
      return await this.#offerTicket(auth, login, server);
    } catch (error) {
      if (isRemote(error, JavaClass.sasl)) await login.forget(server);
      throw error;
    }
  }

  async #offerTicket(auth: SaslAuth, login: Login, server: string): Promise<Proven> {
    const steps = initiate(login, server, protectionsOf(this.#security.protection));
    let step = await steps.next();
    let reply: RpcSasl | undefined;
    while (!step.done) {
      if (reply && reply.state !== "CHALLENGE") throw badHandshake("the server ended it early");
      const token = step.value;
      reply = await this.#ask(
        reply ? { state: "RESPONSE", token, auths: [] } : { state: "INITIATE", token, auths: [auth] },
      );
      step = await steps.next(reply.token ?? Buffer.alloc(0));
    }
    if (reply?.state !== "SUCCESS") throw badHandshake("the server did not end it");
    const { user, realUser } = this.#channel;
    return proven(step.value, { effectiveUser: realUser === undefined ? step.value.principal : user });
  }

  /** Any service can prove that it is itself. The principal to ask the KDC for must be one that we expect. */
  async #checkServer({ protocol, serverId }: SaslAuth): Promise<string> {
    const { serverPrincipal: expected } = this.#security;
    const { address, ip = address.host } = this.#channel;
    const advertised = `${protocol}/${serverId}`;
    const gss = await loadGss();
    const refuse = (wanted: string): AuthenticationError =>
      new AuthenticationError(
        "ERR_SERVER_PRINCIPAL",
        `It says that it is ${advertised}, and ${wanted}. If it is the right server, correct serverPrincipal (for HDFS, dfs.namenode.kerberos.principal).`,
      );
    if (!expected) throw refuse("no principal is set to check that against");
    if (/[@\\]/.test(advertised)) throw refuse("that is not a service and a host");
    if (typeof expected === "function") {
      const principal = gss.qualify(advertised);
      if (expected(principal)) return principal;
      throw refuse(`${principal} does not match the pattern`);
    }
    const isAdvertised = (principal: string): boolean => principal.split("@")[0] === advertised;
    let principal = withHost(expected, address.host);
    if (!isAdvertised(principal) && principal !== expected)
      principal = withHost(expected, await canonicalName(ip));
    if (isAdvertised(principal)) return gss.qualify(principal);
    throw refuse(`${principal} was expected`);
  }
}

function proven({ layer }: Agreement, userInfo: UserInformation): Proven {
  return { userInfo, wrapping: layer && new Wrapping(layer, "client") };
}

/** A standby's refusal, or a "try again", is left for the retry policy. */
function explainTokenRefusal(cause: unknown): never {
  if (!isRemote(cause, JavaClass.invalidToken) && !isRemote(cause, JavaClass.sasl)) throw cause;
  const what = /expired/i.test(cause.message)
    ? "The token has expired. Get a new one, and have it renewed in time"
    : "The token was refused: it has expired, was cancelled, or is not this server's. Get a new one";
  throw new AuthenticationError("ERR_INVALID_TOKEN", `${what}. The server said: ${cause.message}`, { cause });
}

/** Java's server says only "GSS initiate failed", whatever the reason. */
function explainTicketRefusal(cause: unknown): never {
  if (codeOf(cause) === "ERR_INTEGRITY") throw badHandshake("the server's offer of protection was altered");
  if (!(cause instanceof RemoteError) || cause.className !== JavaClass.sasl) throw cause;
  if (/clock skew/i.test(messageOf(cause)))
    throw new AuthenticationError("ERR_CLOCK_SKEW", `Its clock is too far from ours. ${CLOCK_ADVICE}`, {
      cause,
    });
  const message = `It refused the Kerberos ticket (${cause.message}). The usual causes are clock skew between the two machines, and a server keytab that is out of date. Check both; the server's log has the reason.`;
  throw new AuthenticationError("ERR_AUTHENTICATION", message, { cause });
}
