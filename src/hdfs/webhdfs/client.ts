/**
 * Sends WebHDFS operations to whichever NameNode is active.
 *
 * WebHDFS has no retry cache, so an operation that may have run is sent again only if running twice does no harm.
 * A redirect is followed once, and only for a transfer. It gets this client's credentials only if it stays on the
 * server that was asked, as a gateway's does: a DataNode needs none beyond what the NameNode put in the URL.
 */
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Abortable } from "../../base/deadline.ts";
import { HowdahError, messageOf, TransportError } from "../../base/errors.ts";
import { neverTwice } from "../../ipc/client/policies.ts";
import { isRemote, JavaClass } from "../../ipc/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { callWithRetries, rotation, SharedRoute } from "../../net/failover.ts";
import type { RetryPolicy } from "../../net/retry.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import type { ClientTlsOptions } from "../../net/tls/options.ts";
import { impatient } from "../ha/policies.ts";
import type { ClientIdentity } from "../security/identity.ts";
import { decodeTokenString, encodeTokenString, type Token } from "../security/token-file.ts";
import { goodAnswer, notWebHdfs, resultOf, skipBody } from "./answers.ts";
import { type RequestProof, WebHdfsCredentials } from "./credentials.ts";
import { HttpConnections, type HttpExchange, type HttpOptions } from "./exchange.ts";
import { API_PATH, encodePath } from "./json.ts";
import type { WebHdfsSite } from "./site.ts";

export type Query = Record<string, string | number | bigint | boolean | undefined>;

export interface WebHdfsRequest extends Abortable {
  readonly method: "GET" | "PUT" | "POST" | "DELETE";
  readonly op: string;
  readonly path: string;
  readonly query?: Query | undefined;
  /** Set for an operation whose second run would fail, or do more. */
  readonly once?: boolean | undefined;
}

export interface WebHdfsClientOptions {
  readonly site: WebHdfsSite;
  readonly caller: ClientIdentity;
  readonly tls: ClientTlsOptions | undefined;
  readonly failFast: boolean | undefined;
}

interface Redirect {
  readonly to: URL;
  readonly from: URL;
}

const CANCEL_TIMEOUT_MS = 2_000;
const MOST_EXCLUDED = 3;

export class WebHdfsClient {
  readonly #site: WebHdfsSite;
  readonly #httpOptions: HttpOptions;
  readonly #http: HttpConnections;
  readonly #credentials: WebHdfsCredentials;
  readonly #route: SharedRoute<Address>;
  readonly #policy: RetryPolicy;
  readonly #closed = new AbortController();
  #hasAnswered = false;

  constructor({ site, caller, tls, failFast }: WebHdfsClientOptions) {
    const { namenodes } = site.nameservice;
    this.#site = site;
    this.#httpOptions = { ...site, tls };
    this.#http = new HttpConnections(this.#httpOptions);
    this.#credentials = new WebHdfsCredentials(site, caller, () => this.getToken(undefined, {}));
    this.#route = new SharedRoute(rotation(namenodes));
    this.#policy = neverTwice(
      failFast ? impatient(site.policy, namenodes.length, () => this.#hasAnswered) : site.policy,
    );
  }

  /** Aborts when the client is closed. */
  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  /** An operation that the NameNode answers by itself. */
  call<Json, Result>(request: WebHdfsRequest, convert: (json: Json) => Result): Promise<Result> {
    return this.#withRetries(request, async (exchange) => {
      await goodAnswer(exchange);
      return resultOf(exchange, convert);
    });
  }

  /** Gives the head of the answer that has the data. HttpFS gives that at once, and a NameNode redirects to it. */
  async download(request: WebHdfsRequest): Promise<{ exchange: HttpExchange; answer: IncomingMessage }> {
    return this.#atDatanode(request, async (first) => {
      const exchange = "to" in first ? await this.#follow(first, request, {}) : first;
      return { exchange, answer: await goodAnswer(exchange) };
    });
  }

  /** Gives a request that is ready for the bytes. Nothing has been changed until it is written to or finished. */
  upload(request: WebHdfsRequest): Promise<HttpExchange> {
    return this.#atDatanode(request, async (first) => {
      // HttpFS insists on this type.
      if ("to" in first) return this.#follow(first, request, { "content-type": "application/octet-stream" });
      first.destroy();
      throw notWebHdfs(first.address, `it did not redirect ${request.op}`);
    });
  }

  /** Undefined if the server has security off. */
  getToken(renewer: string | undefined, { signal }: Abortable): Promise<Token | undefined> {
    return this.call(
      { method: "GET", op: "GETDELEGATIONTOKEN", path: "/", query: { renewer }, signal },
      ({ Token }: { Token: { urlString: string } | null }) =>
        Token ? decodeTokenString(Token.urlString) : undefined,
    );
  }

  /** Ends every request, and cancels the token that the client got for itself if that can be done at once. */
  close(): void {
    if (this.closed.aborted) return;
    const own = this.#credentials.takeOwnToken();
    this.#closed.abort(new HowdahError("ERR_CLOSED", "The file system has been closed."));
    this.#http.close();
    own?.then((token) => token && this.#cancel(token)).catch(() => {});
  }

  async #cancel(token: Token): Promise<void> {
    const signal = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
    const query = { token: encodeTokenString(token) };
    const http = new HttpConnections(this.#httpOptions);
    const request: WebHdfsRequest = { method: "PUT", op: "CANCELDELEGATIONTOKEN", path: "/", query, signal };
    await this.#ask(this.#route.forCall().current(), request, http).finally(() => http.close());
  }

  /** A DataNode that cannot be reached is left out, and the NameNode is asked for another. */
  async #atDatanode<Result>(
    request: WebHdfsRequest,
    use: (first: Redirect | HttpExchange) => Promise<Result>,
  ): Promise<Result> {
    const excluded: string[] = [];
    for (let failure: unknown; ; ) {
      const query = { ...request.query, excludedatanodes: excluded.join() || undefined };
      const first = await this.#withRetries({ ...request, query }, firstStep).catch((error: unknown) => {
        throw (isRemote(error, JavaClass.io) && failure) || error;
      });
      try {
        return await use(first);
      } catch (error) {
        if (!(error instanceof TransportError && "to" in first) || excluded.length === MOST_EXCLUDED)
          throw error;
        excluded.push(first.to.hostname);
        failure = error;
      }
    }
  }

  async #follow(
    { to, from }: Redirect,
    request: WebHdfsRequest,
    headers: OutgoingHttpHeaders,
  ): Promise<HttpExchange> {
    if (from.protocol === "https:" && to.protocol !== "https:") {
      const message = `${from.host} redirects to plain HTTP at ${to.host}, which would show the data and the token. Check the dfs.http.policy of its DataNodes, or the gateway's address for itself.`;
      throw new AuthenticationError("ERR_DOWNGRADE", message);
    }
    const proof =
      to.origin === from.origin ? await this.#credentials.proofFor(hostOf(to), false, request) : {};
    return this.#http.start(to, { ...request, headers: { ...headers, ...this.#headers(proof) } });
  }

  #withRetries<Result>(
    request: WebHdfsRequest,
    use: (exchange: HttpExchange, url: URL) => Promise<Result>,
  ): Promise<Result> {
    const errors = new Map<string, unknown>();
    const attempt = async (at: Address): Promise<Result> =>
      use(...(await this.#ask(at, request, this.#http)));
    return callWithRetries({
      route: this.#route.forCall(),
      policy: this.#policy,
      repeatable: !request.once,
      errors,
      signal: request.signal,
      closed: this.closed,
      attempt: (at) =>
        attempt(at)
          .catch((error: unknown) => {
            if (
              !(isRemote(error, JavaClass.invalidToken) && this.#credentials.usesOwnToken) ||
              isAboutTokens(request)
            )
              throw error;
            this.#credentials.takeOwnToken();
            return attempt(at);
          })
          .catch((error: unknown) => {
            this.closed.throwIfAborted();
            errors.set(formatAddress(at), error);
            throw error;
          }),
    });
  }

  /** Gives an exchange whose answer has begun. */
  async #ask(at: Address, request: WebHdfsRequest, http: HttpConnections): Promise<[HttpExchange, URL]> {
    const { protocol, basePath } = this.#site;
    const proof = await this.#credentials.proofFor(at.host, isAboutTokens(request), request);
    const url = new URL(`${protocol}//${formatAddress(at)}${basePath}${API_PATH}${encodePath(request.path)}`);
    for (const [name, value] of Object.entries({ op: request.op, ...proof.query, ...request.query }))
      if (value !== undefined) url.searchParams.append(name, String(value));
    const exchange = await http.start(url, { ...request, headers: this.#headers(proof) });
    const { statusCode, headers } = await exchange.finish();
    this.#hasAnswered = true;
    await proof.checkReply?.(statusCode, headers["www-authenticate"]).catch((error: unknown) => {
      exchange.destroy();
      throw new AuthenticationError("ERR_AUTHENTICATION", messageOf(error), { mayHaveRun: true });
    });
    return [exchange, url];
  }

  #headers({ authorization }: RequestProof): OutgoingHttpHeaders {
    return { "user-agent": "howdah", [this.#site.csrfHeader]: '""', ...(authorization && { authorization }) };
  }
}

async function firstStep(exchange: HttpExchange, from: URL): Promise<Redirect | HttpExchange> {
  const { statusCode, headers } = await exchange.finish();
  if (statusCode !== 307) return goodAnswer(exchange).then(() => exchange);
  await skipBody(exchange);
  const { location } = headers;
  const to = location && URL.canParse(location, from.href) && new URL(location, from);
  if (to && /^https?:$/.test(to.protocol)) return { to, from };
  throw notWebHdfs(exchange.address, "its redirect does not lead to HTTP");
}

function isAboutTokens({ op }: WebHdfsRequest): boolean {
  return op.endsWith("DELEGATIONTOKEN");
}

function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}
