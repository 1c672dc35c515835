import { type Abortable, untilAborted, withDeadline } from "../../base/deadline.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import type { ClientIdentity } from "../security/identity.ts";
import { encodeTokenString, type Token } from "../security/token-file.ts";
import { tokenKindOf } from "../security/token-service.ts";
import type { WebHdfsSite } from "./site.ts";

/** What a request carries to say who is calling. */
export interface RequestProof {
  readonly query?: Record<string, string | undefined>;
  readonly authorization?: string;
  /** Takes the answer's status and its `WWW-Authenticate` header. */
  checkReply?(status: number | undefined, header: string | undefined): Promise<void>;
}

/** A token lasts a day by default, and a transfer that starts with this one may take the rest. */
const TOKEN_USE_MS = 3_600_000;

/**
 * As Java's client does, one with Kerberos gets a delegation token and then uses that. Otherwise the NameNode would
 * issue and store a new token for every read and write. A gateway such as Knox takes no tokens, and gets tickets.
 */
export class WebHdfsCredentials {
  readonly #site: WebHdfsSite;
  readonly #caller: ClientIdentity;
  readonly #fetchToken: () => Promise<Token | undefined>;
  #own: { token: Promise<Token | undefined>; until: number } | undefined;

  constructor(site: WebHdfsSite, caller: ClientIdentity, fetchToken: () => Promise<Token | undefined>) {
    this.#site = site;
    this.#caller = caller;
    this.#fetchToken = fetchToken;
  }

  /** `needsKerberos` is for the operations on tokens, which a token cannot vouch for. */
  async proofFor(host: string, needsKerberos: boolean, options: Abortable): Promise<RequestProof> {
    const { login, basePath, nameservice } = this.#site;
    const { user, realUser, security } = this.#caller;
    const doas = realUser && user;
    const claim = { query: { "user.name": realUser ?? user, doas } };
    if (login) {
      const authorization = `Basic ${Buffer.from(`${login.username}:${login.password}`).toString("base64")}`;
      return { query: { doas }, authorization };
    }
    if (security?.token && !(needsKerberos && security.kerberos)) {
      const { identifier, password } = security.token;
      const token = { identifier: Buffer.from(identifier), password: Buffer.from(password) };
      return {
        query: { delegation: encodeTokenString({ ...token, kind: tokenKindOf(nameservice), service: "" }) },
      };
    }
    if (!security?.kerberos) return claim;
    if (needsKerberos || basePath) return { query: { doas }, ...(await this.#negotiate(host, options)) };
    const token = await untilAborted(this.#ownToken(), options.signal);
    if (token) return { query: { delegation: encodeTokenString(token) } };
    if (security.allowSimple) return claim;
    throw new AuthenticationError(
      "ERR_DOWNGRADE",
      `${nameservice.uri} has security off, and this client has it on. To go on all the same, set ipc.client.fallback-to-simple-auth-allowed to true.`,
    );
  }

  /** Gives up the token that this client got for itself, if it has one. The next request gets another. */
  takeOwnToken(): Promise<Token | undefined> | undefined {
    const token = this.#own?.token;
    this.#own = undefined;
    return token;
  }

  get usesOwnToken(): boolean {
    const { security } = this.#caller;
    return Boolean(security?.kerberos && !security.token && !this.#site.basePath && !this.#site.login);
  }

  #ownToken(): Promise<Token | undefined> {
    if (!this.#own || this.#own.until < performance.now()) {
      const own = { token: this.#fetchToken(), until: performance.now() + TOKEN_USE_MS };
      own.token.catch(() => {
        own.until = 0;
      });
      this.#own = own;
    }
    return this.#own.token;
  }

  async #negotiate(host: string, { signal }: Abortable): Promise<RequestProof> {
    const [{ Login }, { negotiate }] = await Promise.all([
      import("../../net/sasl/kerberos.ts"),
      import("../../net/sasl/spnego.ts"),
    ]);
    const login = Login.of(this.#caller.security?.kerberos ?? {});
    const timeoutMs = this.#site.connectTimeoutMs;
    const message = `No ticket for ${host} came in ${timeoutMs} ms. Check that the KDC is running and can be reached.`;
    const onTimeout = (): Error => new AuthenticationError("ERR_KDC_UNREACHABLE", message);
    const { authorization, server, checkReply } = await withDeadline(negotiate(login, host), {
      timeoutMs,
      signal,
      onTimeout,
    });
    // A server whose key has been rolled refuses the tickets from before.
    return {
      authorization,
      checkReply: (status, header) => (status === 401 ? login.forget(server) : checkReply(header)),
    };
  }
}
