import { Agent, type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import { finished } from "node:stream/promises";
import { urlToHttpOptions } from "node:url";
import { watchDeadline } from "../../../base/deadline.ts";
import { codeOf, HowdahError, messageOf } from "../../../base/errors.ts";
import { ClientTransport, type ClientTransportOptions } from "../../../net/client-transport.ts";
import type { ClientTlsOptions } from "../../../net/tls/options.ts";

export interface EndpointOptions extends Pick<ClientTransportOptions, "onConnection"> {
  /** For `https://`. */
  readonly tls: ClientTlsOptions;
  readonly headers: OutgoingHttpHeaders;
  readonly connectTimeoutMs: number;
  readonly requestTimeoutMs: number;
}

const PEER = { name: "the HTTP endpoint", tlsAdvice: "Check whether endpoint should start with http://" };
/** A body gets another `requestTimeoutMs` for each so many bytes, so that a slow link can carry a large one. */
const BYTES_PER_TIMEOUT = 512 * 1024;
/** The others turn a POST into a GET, whose success says nothing about the event. */
const REDIRECTS_THAT_KEEP_THE_BODY = [307, 308];
const MAX_REDIRECTS = 5;

/** A connection that was kept open had been closed by the server. */
class StaleConnection extends Error {}

/** Posts to one URL, over a connection that it keeps open. */
export class Endpoint {
  /** The URL without the parts that may hold a secret. */
  readonly name: string;
  readonly #url: URL;
  readonly #options: EndpointOptions;
  readonly #agent = new Agent({ keepAlive: true });
  readonly #closed = new AbortController();

  constructor(url: URL, options: EndpointOptions) {
    this.name = url.origin;
    this.#url = url;
    this.#options = options;
    // Connecting as the RPC sinks do gives their errors, and takes up renewed certificates.

    const tls = url.protocol === "https:" && options.tls;
    const transport = new ClientTransport(addressOf(url), { tls, onConnection: options.onConnection }, PEER);
    Object.assign(this.#agent, {
      protocol: url.protocol,
      defaultPort: tls ? 443 : 80,
      createConnection: (_: unknown, done: (error: unknown, socket?: unknown) => void): void =>
        void transport
          .open(options.connectTimeoutMs, this.#closed.signal)
          .then((socket) => done(null, socket), done),
    });
  }

  /** Gives the status. It follows a redirect only within the endpoint's own origin. */
  async post(body: Buffer, signal: AbortSignal): Promise<number> {
    for (let url = this.#url, redirects = 0; ; redirects++) {
      const { statusCode = 0, headers } = await this.#postOnLiveConnection(url, body, signal);
      const isFollowed = REDIRECTS_THAT_KEEP_THE_BODY.includes(statusCode) && redirects < MAX_REDIRECTS;
      const next = isFollowed && headers.location ? URL.parse(headers.location, url.href) : null;
      if (next?.origin !== url.origin) return statusCode;
      url = next;
    }
  }

  close(): void {
    this.#closed.abort();
    this.#agent.destroy();
  }

  #postOnLiveConnection(url: URL, body: Buffer, signal: AbortSignal): Promise<IncomingMessage> {
    return this.#postOnce(url, body, signal).catch((error: unknown) => {
      if (!(error instanceof StaleConnection)) throw error;
      return this.#postOnLiveConnection(url, body, signal);
    });
  }

  /** Once there is a status, the event's fate is known, and a failure in the rest of the answer does not count. */
  #postOnce({ pathname, search }: URL, body: Buffer, signal: AbortSignal): Promise<IncomingMessage> {
    const { headers, requestTimeoutMs } = this.#options;
    const timeoutMs = requestTimeoutMs * (1 + Math.floor(body.length / BYTES_PER_TIMEOUT));
    const onTimeout = (): HowdahError =>
      new HowdahError(
        "ERR_TIMEOUT",
        `${this.name} did not answer in ${timeoutMs} ms. Check its load, or raise requestTimeout.`,
      );
    return new Promise((resolve, reject) => {
      const call = request({
        ...urlToHttpOptions(this.#url),
        path: pathname + search,
        method: "POST",
        headers: { "user-agent": "howdah", ...headers },
        agent: this.#agent,
      });
      let answer: IncomingMessage | undefined;
      const fail = (error: unknown): void => {
        call.destroy();
        if (answer) resolve(answer);
        else reject(error);
      };
      const unwatch = watchDeadline(
        { signal, timeoutMs: this.#options.connectTimeoutMs + timeoutMs, onTimeout },
        fail,
      );
      call.once("close", unwatch);
      call.once("socket", () => call.once("close", watchDeadline({ timeoutMs, onTimeout }, fail)));
      call.on("error", (error) => fail(this.#explain(error, call.reusedSocket)));
      call.once("response", (response) => {
        answer = response;
        finished(response.resume()).then(() => resolve(response), fail);
      });
      if (signal.aborted) fail(signal.reason);
      else call.end(body);
    });
  }

  #explain(cause: Error, wasKeptOpen: boolean): Error {
    if (cause instanceof HowdahError) return cause;
    const code = codeOf(cause) ?? "";
    if (wasKeptOpen && ["ECONNRESET", "EPIPE"].includes(code)) return new StaleConnection();
    return code.startsWith("HPE_")
      ? new HowdahError(
          "ERR_WRONG_PROTOCOL",
          `${this.name} did not answer in HTTP. Check the port, and whether it needs https://.`,
          { cause },
        )
      : new HowdahError(
          "ERR_CONNECTION_LOST",
          `${this.name} closed the connection (${messageOf(cause)}). Check its log, and whether it needs https:// or a client certificate.`,
          { cause },
        );
  }
}

function addressOf(url: URL): { host: string; port: number } {
  const host = urlToHttpOptions(url).hostname as string;
  return { host, port: Number(url.port || (url.protocol === "https:" ? 443 : 80)) };
}
