/**
 * Who a request is from. Without security that is `user.name`. With it, a caller shows a Kerberos ticket (SPNEGO) or a
 * delegation token. Clients do not repeat SPNEGO after a redirect, so Hadoop puts a new delegation token in each one,
 * and stores it for a day. Here a redirect carries a grant instead: signed, stored nowhere, and good for one file.
 */
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { JavaClass, RemoteError } from "../../ipc/errors.ts";
import type { TokenOwner } from "../../ipc/security.ts";
import type { Identity } from "../../ipc/service.ts";
import { serverCredential } from "../../net/sasl/kerberos.ts";
import { localUser, type Principal, parsePrincipal } from "../../net/sasl/principal.ts";
import { acceptSpnego } from "../../net/sasl/spnego-acceptor.ts";
import type { NameNodeSettings } from "../namenode/settings.ts";
import { User } from "../namenode/tree/user.ts";
import type { ClusterSecurity } from "../security/cluster-security.ts";
import type { Admission } from "../security/shared.ts";
import { tokenIn } from "./namespace-operations.ts";
import type { QueryParameters } from "./parameters.ts";

/** What a grant allows: to read, or to write, one path. */
export type GrantScope = readonly [access: "read" | "write", path: string];

export interface Credentials {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly query: QueryParameters;
  /** Set in the second step of an operation. */
  readonly scope: GrantScope | undefined;
}

export const UNAUTHENTICATED = "org.apache.hadoop.security.authentication.client.AuthenticationException";
/** Hadoop's name for whoever gives none. */
const STATIC_USER = "dr.who";

export function claimedIdentity(query: QueryParameters, settings: NameNodeSettings): Identity {
  const [user, doAs] = [query.text("user.name") ?? STATIC_USER, query.text("doas")];
  // Hadoop wants a rule for this even without security, and its clients count on the refusal.
  if (doAs && doAs !== user && !new User(user, settings).isSuperuser)
    throw new RemoteError(JavaClass.authorization, `User: ${user} is not allowed to impersonate ${doAs}`);
  return actingAs({ user, realUser: undefined, authentication: { method: "simple" } }, doAs);
}

function actingAs(identity: Identity, user: string | undefined): Identity {
  if (!user || user === identity.user) return identity;
  if (identity.authentication.method !== "token") return { ...identity, user, realUser: identity.user };
  throw new RemoteError(
    JavaClass.accessControl,
    `The token is for ${identity.user}, and cannot act for ${user}.`,
  );
}

export class HttpAuthenticator {
  readonly host: string;
  readonly #principal: string;
  readonly #realm: string | undefined;
  readonly #security: ClusterSecurity;
  readonly #key = randomBytes(32);

  /** Checks that the keytab has the principal that HTTP clients ask for. */
  static async open(security: ClusterSecurity): Promise<HttpAuthenticator> {
    const authenticator = new HttpAuthenticator(security);
    await serverCredential(authenticator.#principal, security.options.kerberos.keytab);
    return authenticator;
  }

  private constructor(security: ClusterSecurity) {
    const { host, realm } = parsePrincipal(security.options.kerberos.principal) as Principal;
    this.host = host as string;
    this.#principal = `HTTP/${host}@${realm}`;
    this.#realm = realm;
    this.#security = security;
  }

  async identify(credentials: Credentials, admission: Admission): Promise<Identity> {
    const { query, scope } = credentials;
    const [grant, token] = [query.text("grant"), query.text("delegation")];
    if (grant && scope) return this.#redeem(grant, scope);
    const proven = token ? await tokenOwner(token, admission) : await this.#negotiate(credentials);
    const doAs = query.text("doas");
    return actingAs(proven, doAs && localUser(doAs, this.#realm));
  }

  /** A caller who has a token takes that along. */
  grant({ user, realUser, authentication }: Identity, scope: GrantScope): string | undefined {
    if (authentication.method !== "kerberos") return undefined;
    const expires = Date.now() + this.#security.blockTokenMs;
    const claims = Buffer.from(JSON.stringify({ user, realUser, authentication, expires }));
    return Buffer.concat([this.#signature(claims, scope), claims]).toString("base64url");
  }

  #redeem(grant: string, scope: GrantScope): Identity {
    const bytes = Buffer.from(grant, "base64url");
    const [signature, claims] = [bytes.subarray(0, 32), bytes.subarray(32)];
    if (isSame(signature, this.#signature(claims, scope))) {
      const { expires, ...identity } = JSON.parse(claims.toString()) as Identity & { expires: number };
      if (expires > Date.now()) return identity;
    }
    throw new RemoteError(
      JavaClass.invalidToken,
      "This redirect has expired, or is for something else. Ask again.",
    );
  }

  #signature(claims: Buffer, scope: GrantScope): Buffer {
    return createHmac("sha256", this.#key).update(JSON.stringify(scope)).update(claims).digest();
  }

  async #negotiate({ request, response }: Credentials): Promise<Identity> {
    response.setHeader("www-authenticate", "Negotiate");
    const ticket = /^Negotiate +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!ticket)
      throw new RemoteError(UNAUTHENTICATED, "Authentication required: use Kerberos, or a delegation token.");
    const { keytab } = this.#security.options.kerberos;
    const outcome = await acceptSpnego(this.#principal, keytab, Buffer.from(ticket, "base64"));
    if ("refusal" in outcome)
      throw new RemoteError(
        UNAUTHENTICATED,
        `The ticket for ${this.#principal} was refused: ${outcome.refusal}`,
      );
    const { principal, reply } = outcome;
    if (reply.length > 0) response.setHeader("www-authenticate", `Negotiate ${reply.toString("base64")}`);
    else response.removeHeader("www-authenticate");
    const user = localUser(principal, this.#realm);
    return { user, realUser: undefined, authentication: { method: "kerberos", principal } };
  }
}

async function tokenOwner(text: string, { security }: Admission): Promise<Identity> {
  const { identifier, password } = tokenIn(text);
  const owner = (await security?.lookUpToken?.(identifier)) as TokenOwner;
  if (!isSame(password, owner.password))
    throw new RemoteError(JavaClass.invalidToken, "The token's password is wrong.");
  return { user: owner.user, realUser: owner.realUser, authentication: { method: "token", identifier } };
}

function isSame(one: Uint8Array, other: Uint8Array): boolean {
  return one.length === other.length && timingSafeEqual(one, other);
}
