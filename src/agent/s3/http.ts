/** HTTP requests with deadlines, for S3 and for the services that give out credentials. */
import { Agent, type ClientRequest, type IncomingHttpHeaders, request } from "node:http";
import { type Abortable, watchDeadline } from "../../base/deadline.ts";
import { codeOf, messageOf, TransportError, type TransportErrorCode } from "../../base/errors.ts";
import { Semaphore } from "../../base/semaphore.ts";
import type { HeaderValues } from "./object-headers.ts";

export interface HttpSettings {
  readonly connectTimeoutMs: number;
  /** The longest time in which no byte is sent and no answer comes. */
  readonly idleTimeoutMs: number;
  readonly maxConnections: number;
  readonly proxy?: URL | undefined;
  /** A PEM file of the authorities to trust. */
  readonly caFile?: string | undefined;
}

export interface HttpCall extends Abortable {
  readonly method: string;
  readonly url: URL;
  readonly headers?: HeaderValues;
  readonly body?: Buffer | undefined;
  readonly maxAnswerBytes?: number | undefined;
}

export interface HttpAnswer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

const MAX_ANSWER_BYTES = 8 * 2 ** 20;
const PIECE_BYTES = 64 * 1024;
const TLS_FAILURE = /CERT|^ERR_(TLS|SSL)_|^EPROTO$|SIGNATURE/;

export class HttpConnections {
  /** Rises while bytes move. */
  bytesMoved = 0;
  readonly #settings: HttpSettings;
  readonly #slots: Semaphore;
  readonly #agents = new Map<string, Promise<Agent>>();
  readonly #tls: { truststore: string | undefined };

  constructor(settings: HttpSettings) {
    this.#settings = settings;
    this.#slots = new Semaphore(settings.maxConnections);
    this.#tls = { truststore: settings.caFile };
  }

  /** Gives the answer whatever its status, and follows no redirect. With no answer, it throws a `TransportError`. */
  async send(call: HttpCall): Promise<HttpAnswer> {
    // Each holder of a slot has deadlines of its own.
    await this.#slots.acquire({ signal: call.signal, timeoutMs: Infinity, onTimeout: () => undefined });
    try {
      const outgoing = await this.#open(call);
      return await this.#exchange(outgoing, call).catch((error) => {
        outgoing.destroy();
        throw error;
      });
    } finally {
      this.#slots.release();
    }
  }

  async close(): Promise<void> {
    for (const agent of this.#agents.values()) (await agent).destroy();
  }

  async #open({ method, url, headers, body }: HttpCall): Promise<ClientRequest> {
    const isSecure = url.protocol === "https:";
    const tls = isSecure && (await (await import("../../net/tls/context.ts")).loadClientTls(this.#tls));
    const agent = this.#agents.get(url.protocol) ?? this.#newAgent(isSecure);
    this.#agents.set(url.protocol, agent);
    const length = body ? { "content-length": body.length } : {};
    const options = {
      ...tls,
      method,
      agent: await agent,
      headers: { host: url.host, ...headers, ...length },
    };
    const { proxy } = this.#settings;
    if (isSecure) return (await import("node:https")).request(url, options);
    if (!proxy) return request(url, options);
    // Proxies allow tunnels for TLS alone, and want other requests with the whole URL.
    const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
    const authorization = proxy.username && {
      "proxy-authorization": `Basic ${Buffer.from(login).toString("base64")}`,
    };
    const send = proxy.protocol === "https:" ? (await import("node:https")).request : request;
    return send(proxy.origin, {
      ...options,
      path: url.href,
      headers: { ...options.headers, ...authorization },
    });
  }

  async #newAgent(isSecure: boolean): Promise<Agent> {
    const { proxy } = this.#settings;
    // S3 closes a connection that has been idle for about 20 s.
    const options = { keepAlive: true, timeout: 5000 };
    if (proxy && isSecure) return new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, options);
    const needsTls = isSecure || proxy?.protocol === "https:";
    return needsTls ? new (await import("node:https")).Agent(options) : new Agent(options);
  }

  async #exchange(outgoing: ClientRequest, call: HttpCall): Promise<HttpAnswer> {
    const { url, signal, body, maxAnswerBytes = MAX_ANSWER_BYTES } = call;
    const { connectTimeoutMs, idleTimeoutMs } = this.#settings;
    let release = (): void => {};
    let isConnected = false;
    let isOver = false;
    const failure = (code: TransportErrorCode, what: string): TransportError =>
      new TransportError(code, `${url.host} ${what}.`, { address: url.host, mayHaveRun: isConnected });
    try {
      return await new Promise((resolve, reject) => {
        const allow = (timeoutMs: number, code: TransportErrorCode, what: string): void => {
          release();
          const onTimeout = (): unknown => failure(code, `${what} ${timeoutMs} ms`);
          if (!isOver) release = watchDeadline({ signal, timeoutMs, onTimeout }, reject);
        };
        const moved = (bytes: number): void => {
          isConnected = true;
          this.bytesMoved += bytes;
          allow(idleTimeoutMs, "ERR_TIMEOUT", "was silent for");
        };
        const onError = (error: unknown): void => {
          const why = messageOf(error) || codeOf(error);
          if (TLS_FAILURE.test(codeOf(error) ?? "")) reject(failure("ERR_TLS", `failed in TLS: ${why}`));
          else if (isConnected) reject(failure("ERR_CONNECTION_LOST", `dropped the connection: ${why}`));
          else reject(failure("ERR_CONNECT", `cannot be reached: ${why}`));
        };
        outgoing.on("error", onError).on("response", (response) => {
          const chunks: Buffer[] = [];
          let length = 0;
          response.on("error", onError).on("data", (chunk: Buffer) => {
            moved(chunk.length);
            length += chunk.length;
            if (length <= maxAnswerBytes) chunks.push(chunk);
            else reject(failure("ERR_TOO_LARGE", `answered with over ${maxAnswerBytes} bytes`));
          });
          response.on("end", () => {
            resolve({
              status: response.statusCode ?? 0,
              headers: response.headers,
              body: Buffer.concat(chunks),
            });
            // A server may refuse a request before it has read the body.
            if (!outgoing.writableEnded) outgoing.destroy();
          });
        });
        signal?.throwIfAborted();
        allow(connectTimeoutMs, "ERR_CONNECT_TIMEOUT", "took no connection in");
        sendBody(outgoing, body, moved);
      });
    } finally {
      isOver = true;
      release();
    }
  }
}

/** Piece by piece, so that a slow link can be told from a dead one. */
function sendBody(outgoing: ClientRequest, body: Buffer | undefined, onSent: (bytes: number) => void): void {
  if (!body || body.length <= PIECE_BYTES) {
    outgoing.end(body, () => onSent(body?.length ?? 0));
    return;
  }
  outgoing.write(body.subarray(0, PIECE_BYTES), (error) => {
    if (error) return;
    onSent(PIECE_BYTES);
    sendBody(outgoing, body.subarray(PIECE_BYTES), onSent);
  });
}
