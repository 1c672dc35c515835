/** The server's half of SASL on Hadoop IPC, with no socket. */
import { HowdahError } from "../../base/errors.ts";
import { accept } from "../../net/sasl/gssapi.ts";
import { serverCredential } from "../../net/sasl/kerberos.ts";
import { type Agreement, badHandshake, protectionsOf } from "../../net/sasl/layer.ts";
import type { Protection } from "../../net/sasl/options.ts";
import { localUser, parsePrincipal } from "../../net/sasl/principal.ts";
import { JavaClass, RemoteError } from "../errors.ts";
import type { RpcSasl, RpcSaslSaslAuth as SaslAuth } from "../proto/headers.gen.ts";
import type { ServerSecurity } from "../security.ts";
import type { Identity } from "../service.ts";
import { issueChallenge } from "./digest-md5.ts";
import { Wrapping } from "./wrapping.ts";

export interface Proof {
  readonly identity: Identity;
  readonly wrapping: Wrapping | undefined;
  /** Goes out with the news of success. */
  readonly lastToken?: Buffer;
  /** The user behind a name that the client claims. */
  userOf(name: string): string;
}

/** Yields the messages to send, and is given those that arrive. */
export type Negotiation = AsyncGenerator<RpcSasl, Proof, RpcSasl>;

export interface SaslServer {
  readonly methods: readonly string[];
  negotiate(first: RpcSasl): Negotiation;
}

/** One way to authenticate, as offered to one client. `run` takes the client's first token. */
interface Offer {
  readonly auth: SaslAuth;
  run(token: Buffer): Negotiation | Promise<Proof>;
}

export async function saslServer({ kerberos, lookUpToken, protection }: ServerSecurity): Promise<SaslServer> {
  const levels = protectionsOf(protection);
  const byKerberos = kerberos && (await kerberosOffer(kerberos, levels));
  // Java's clients take the first that they can, and a token spares the KDC.
  const offers = (): Offer[] =>
    [lookUpToken && tokenOffer(lookUpToken, levels), byKerberos].filter((offer) => offer !== undefined);
  const methods = offers().map(({ auth }) => auth.method);
  if (methods.length > 0) return { methods, negotiate: (first) => negotiate(first, offers()) };
  throw new HowdahError("ERR_INVALID_OPTION", "security needs kerberos, lookUpToken or both.");
}

async function* negotiate(first: RpcSasl, offers: Offer[]): Negotiation {
  if (first.state !== "NEGOTIATE") throw badHandshake(`it began with ${first.state}`);
  const choice = yield { state: "NEGOTIATE", auths: offers.map(({ auth }) => auth) };
  const offer = offers.find(
    ({ auth }) => choice.auths.length === 1 && auth.method === choice.auths[0]?.method,
  );
  if (!offer) {
    const available = offers.map(({ auth }) => auth.method).join(", ");
    throw new RemoteError(
      JavaClass.accessControl,
      `That authentication is not enabled.  Available:[${available}]`,
    );
  }
  const work = offer.run(tokenOf(choice, "INITIATE"));
  return work instanceof Promise ? await work : yield* work;
}

function tokenOf({ state, token }: RpcSasl, expected: RpcSasl["state"]): Buffer {
  if (state === expected && token) return token;
  throw badHandshake(`${expected} with a token was due, and ${state} came`);
}

function wrappingOf({ layer }: Agreement): Wrapping | undefined {
  return layer && new Wrapping(layer, "server");
}

function tokenOffer(
  lookUp: NonNullable<ServerSecurity["lookUpToken"]>,
  protection: readonly Protection[],
): Offer {
  const place = { protocol: "", serverId: "default" };
  const { challenge, read } = issueChallenge({ ...place, protection });
  return {
    auth: { method: "TOKEN", mechanism: "DIGEST-MD5", ...place, challenge },
    async run(response) {
      const claim = read(response);
      const identifier = Buffer.from(claim.username, "base64");
      const owner = await lookUp(identifier);
      if (!owner) throw new RemoteError(JavaClass.invalidToken, "The token is not known here.");
      const agreement = claim.verify(owner.password);
      return {
        identity: {
          user: owner.user,
          realUser: owner.realUser,
          authentication: { method: "token", identifier },
        },
        wrapping: wrappingOf(agreement),
        lastToken: agreement.proof,
        userOf: (name) => name,
      };
    },
  };
}

async function kerberosOffer(
  options: NonNullable<ServerSecurity["kerberos"]>,
  levels: readonly Protection[],
): Promise<Offer> {
  if (!parsePrincipal(options.principal)?.host) {
    const message = `The server's principal is ${options.principal}. Write it as service/host@REALM.`;
    throw new HowdahError("ERR_INVALID_OPTION", message);
  }
  const credential = await serverCredential(options.principal, options.keytab);
  const server = parsePrincipal(credential.principal);
  const localName = (text: string): string => localUser(text, server?.realm);
  const userOf = (name: string): string => (name.includes("@") ? (options.userOf ?? localName)(name) : name);
  return {
    auth: { method: "KERBEROS", mechanism: "GSSAPI", protocol: server?.name, serverId: server?.host },
    async *run(request) {
      const steps = accept(credential, request, levels);
      let step = steps.next();
      while (!step.done)
        step = steps.next(tokenOf(yield { state: "CHALLENGE", token: step.value, auths: [] }, "RESPONSE"));
      const { principal } = step.value;
      return {
        identity: {
          user: userOf(principal),
          realUser: undefined,
          authentication: { method: "kerberos", principal },
        },
        wrapping: wrappingOf(step.value),
        userOf,
      };
    },
  };
}
