import { once } from "node:events";
import {
  Agent,
  type ClientRequest,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
} from "node:http";
import type { Duplex } from "node:stream";
import { type Abortable, watchSignal, withDeadline } from "../../base/deadline.ts";
import { codeOf, HowdahError, messageOf, TransportError } from "../../base/errors.ts";
import { formatAddress, parseAddress } from "../../net/address.ts";
import { ClientTransport } from "../../net/client-transport.ts";
import type { ClientTlsOptions } from "../../net/tls/options.ts";

export interface HttpOptions {
  readonly tls: ClientTlsOptions | undefined;
  readonly connectTimeoutMs: number;
  /** How long the server may keep us waiting. Time in which it waits for us does not count. */
  readonly readTimeoutMs: number;
}

export interface HttpRequest extends Abortable {
  readonly method: string;
  readonly headers: OutgoingHttpHeaders;
}

const PEER = { name: "WebHDFS", tlsAdvice: "Use webhdfs:// for a port of plain HTTP" };
/** Less than servers keep an idle connection, so that a request seldom meets one that is closing. */
const IDLE_MS = 4_000;

/** Keeps connections for the next request. A URL is never put in an error, since its query may hold a token. */
export class HttpConnections {
  readonly #options: HttpOptions;
  readonly #agents = new Map<string, Agent>();
  readonly #closed = new AbortController();

  constructor(options: HttpOptions) {
    this.#options = options;
  }

  /** Resolves once there is a connection. A failure before that has sent nothing. */
  async start(url: URL, { method, headers, signal }: HttpRequest): Promise<HttpExchange> {
    signal?.throwIfAborted();
    this.#closed.signal.throwIfAborted();
    const at = parseAddress(url.host, url.protocol === "https:" ? 443 : 80);
    const agent = this.#agentFor(url.protocol);
    const outgoing = request({
      ...at,
      agent,
      method,
      path: url.pathname + url.search,
      headers: { host: url.host, ...headers },
    });
    const exchange = new HttpExchange(outgoing, formatAddress(at), this.#options.readTimeoutMs, signal);
    await exchange.connected();
    return exchange;
  }

  close(): void {
    this.#closed.abort(new HowdahError("ERR_CLOSED", "The file system has been closed."));
    for (const agent of this.#agents.values()) agent.destroy();
  }

  #agentFor(protocol: string): Agent {
    const known = this.#agents.get(protocol);
    if (known) return known;
    const { tls = {}, connectTimeoutMs } = this.#options;
    const agent = new Agent({ keepAlive: true, timeout: IDLE_MS });
    agent.createConnection = ({ host, port }, done): undefined => {
      const to = { host: host as string, port: Number(port) };
      new ClientTransport(to, { tls: protocol === "https:" && tls }, PEER)
        .open(connectTimeoutMs, this.#closed.signal)
        .then((socket) => done?.(null, socket), done as (error: Error, socket?: Duplex) => void);
    };
    this.#agents.set(protocol, agent);
    return agent;
  }
}

/** One request and its answer. Any failure ends the connection. */
export class HttpExchange {
  /** The server, as `host:port`. */
  readonly address: string;
  readonly #request: ClientRequest;
  readonly #answer: Promise<IncomingMessage>;
  readonly #timeoutMs: number;
  readonly #signal: AbortSignal | undefined;
  #isOver = false;
  /** Ends the write that is waiting. */
  #onOver: (() => void) | undefined;

  constructor(outgoing: ClientRequest, address: string, timeoutMs: number, signal: AbortSignal | undefined) {
    this.address = address;
    this.#request = outgoing.on("error", () => {});
    this.#timeoutMs = timeoutMs;
    this.#signal = signal;
    this.#answer = once(outgoing, "response").then(
      ([answer]: IncomingMessage[]) => answer?.on("error", () => {}) as IncomingMessage,
    );
    const over = (): void => {
      this.#isOver = true;
      this.#onOver?.();
    };
    this.#answer.then(over, over);
    if (signal)
      outgoing.once(
        "close",
        watchSignal(signal, () => this.destroy()),
      );
  }

  /** Connecting has its own deadline. */
  async connected(): Promise<void> {
    await this.#wait(once(this.#request, "socket"), Infinity);
  }

  /** Resolves once the bytes have left. False means that the server has answered already, and takes no more. */
  write(bytes: Uint8Array): Promise<boolean> {
    return this.#wait(
      new Promise<boolean>((resolve, reject) => {
        // A write that meets a closed connection may still find the answer that says why.
        const lost = (): Promise<void> => this.#answer.then(() => resolve(false), reject);
        if (this.#isOver) return void lost();
        this.#onOver = lost;
        this.#request.write(bytes, (error) => (error ? lost() : resolve(true)));
      }),
    );
  }

  /** Ends the request, and waits for the head of the answer. */
  finish(): Promise<IncomingMessage> {
    this.#request.end();
    return this.#wait(this.#answer);
  }

  async *body(): AsyncGenerator<Buffer> {
    const chunks = (await this.#answer)[Symbol.asyncIterator]();
    try {
      for (let step = await this.#wait(chunks.next()); !step.done; step = await this.#wait(chunks.next()))
        yield step.value;
    } finally {
      this.destroy();
    }
  }

  /** Does nothing to a connection that has gone back to the pool. */
  destroy(): void {
    this.#request.destroy();
  }

  async #wait<T>(work: Promise<T>, timeoutMs = this.#timeoutMs): Promise<T> {
    const { address } = this;
    const onTimeout = (): Error => {
      const message = `WebHDFS at ${address} was silent for ${timeoutMs} ms. Check it, or raise dfs.webhdfs.socket.read-timeout.`;
      return new TransportError("ERR_TIMEOUT", message, { address, mayHaveRun: true });
    };
    try {
      return await withDeadline(work, { timeoutMs, signal: this.#signal, onTimeout });
    } catch (cause) {
      this.destroy();
      this.#signal?.throwIfAborted();
      if (cause instanceof HowdahError) throw cause;
      if (codeOf(cause)?.startsWith("HPE_")) {
        const message = `${address} does not speak HTTP. Use the NameNode's HTTP port (often 9870), or swebhdfs:// for HTTPS.`;
        throw new TransportError("ERR_WRONG_PROTOCOL", message, { address, mayHaveRun: true });
      }
      const message = `The connection to WebHDFS at ${address} was lost: ${messageOf(cause)}.`;
      throw new TransportError("ERR_CONNECTION_LOST", message, { address, mayHaveRun: true, cause });
    }
  }
}
