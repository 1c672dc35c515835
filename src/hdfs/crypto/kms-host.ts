import { once } from "node:events";
import { Agent, type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { withDeadline } from "../../base/deadline.ts";
import { codeOf, HowdahError, messageOf, TransportError } from "../../base/errors.ts";
import { type Address, formatAddress } from "../../net/address.ts";
import { ClientTransport } from "../../net/client-transport.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import { Login } from "../../net/sasl/kerberos.ts";
import type { KerberosOptions } from "../../net/sasl/options.ts";
import { negotiate } from "../../net/sasl/spnego.ts";
import type { ClientTlsOptions } from "../../net/tls/options.ts";

export interface KmsRequest {
  readonly method: "GET" | "POST" | "PUT";
  /** With its query. */
  readonly path: string;
  readonly json?: object | undefined;
  /** A delegation token, which is then the only proof that is offered. */
  readonly token?: string | undefined;
}

export interface KmsAnswer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Undefined if the body is not JSON. It may hold a key, so no part of it goes into a message unread. */
  readonly json: unknown;
}

export interface KmsHostOptions {
  readonly tls: ClientTlsOptions | false;
  readonly kerberos: KerberosOptions | undefined;
  /** For one request, with its login. */
  readonly timeoutMs: number;
  readonly closed: AbortSignal;
}

const PEER = { name: "the KMS", tlsAdvice: "Check whether the key provider's address should say http@" };
const MAX_ANSWER_BYTES = 1024 * 1024;
const IDLE_MS = 5000;

/** One server of a KMS, with the connections to it and the cookie that a login has earned. */
export class KmsHost {
  readonly name: string;
  readonly #address: Address;
  readonly #options: KmsHostOptions;
  readonly #agent = new Agent({ keepAlive: true, timeout: IDLE_MS, maxSockets: 16 });
  #cookie: string | undefined;

  constructor(address: Address, options: KmsHostOptions) {
    this.name = formatAddress(address);
    this.#address = address;
    this.#options = options;
    const transport = new ClientTransport(address, { tls: options.tls }, PEER);
    Object.assign(this.#agent, {
      createConnection: (_: unknown, done: (error: unknown, socket?: unknown) => void): void =>
        void transport.open(options.timeoutMs, options.closed).then((socket) => done(null, socket), done),
    });
    options.closed.addEventListener("abort", () => this.#agent.destroy());
  }

  async ask(call: KmsRequest, signal: AbortSignal | undefined): Promise<KmsAnswer> {
    const { timeoutMs, closed } = this.#options;
    closed.throwIfAborted();
    const ended = new AbortController();
    const onTimeout = (): Error =>
      this.#failure(
        "ERR_TIMEOUT",
        `did not answer in ${timeoutMs} ms. Check it, and the KDC if there is one`,
      );
    try {
      return await withDeadline(this.#askLoggedIn(call, ended.signal), { timeoutMs, signal, onTimeout });
    } catch (error) {
      ended.abort();
      closed.throwIfAborted();
      throw error;
    }
  }

  async #askLoggedIn(call: KmsRequest, signal: AbortSignal): Promise<KmsAnswer> {
    if (call.token) return this.#send(call, { "x-hadoop-delegation-token": call.token }, signal);
    const cookie = this.#cookie;
    let answer = await this.#send(call, cookie ? { cookie } : {}, signal);
    // A cookie expires, and a server that has restarted may sign with another secret.
    if (cookie && (answer.status === 401 || (answer.status === 403 && answer.json === undefined))) {
      this.#cookie = undefined;
      answer = await this.#send(call, {}, signal);
    }
    if (answer.status === 401 && /\bNegotiate\b/i.test(answer.headers["www-authenticate"] ?? ""))
      answer = await this.#sendWithTicket(call, signal);
    const earned = answer.headers["set-cookie"]?.findLast((text) => /^hadoop\.auth=("[^"]|[^";])/.test(text));
    if (earned) this.#cookie = earned.split(";", 1)[0];
    return answer;
  }

  async #sendWithTicket(call: KmsRequest, signal: AbortSignal): Promise<KmsAnswer> {
    if (!this.#options.kerberos) {
      const message = `The KMS at ${this.name} wants Kerberos or a token of its own, and this client has neither. Log in with Kerberos, or give it all the tokens from getDelegationTokens.`;
      throw new AuthenticationError("ERR_NO_CREDENTIALS", message);
    }
    const login = Login.of(this.#options.kerberos);
    const { authorization, checkReply, server } = await negotiate(login, this.#address.host);
    const answer = await this.#send(call, { authorization }, signal);
    if (answer.status === 200) await checkReply(answer.headers["www-authenticate"]);
    // The server's key may have been rolled since the ticket was issued.
    else if (answer.json === undefined) await login.forget(server);
    return answer;
  }

  async #send(call: KmsRequest, proof: Record<string, string>, signal: AbortSignal): Promise<KmsAnswer> {
    const { method, path, json } = call;
    const headers = { host: this.name, "user-agent": "howdah", "content-type": "application/json", ...proof };
    const outgoing = request({ ...this.#address, method, path, headers, signal, agent: this.#agent });
    outgoing.on("error", () => {}).end(json && JSON.stringify(json));
    try {
      const [response] = (await once(outgoing, "response")) as [IncomingMessage];
      const json = parseJson(await this.#bodyOf(response));
      return { status: response.statusCode ?? 0, headers: response.headers, json };
    } catch (error) {
      if (error instanceof HowdahError) throw error;
      // The server had closed a connection that was kept open.
      if (outgoing.reusedSocket && codeOf(error) === "ECONNRESET" && !this.#options.closed.aborted)
        return this.#send(call, proof, signal);
      // A parser's error holds the bytes that it stopped at, so it is not kept as the cause.
      const problem = `gave no answer in HTTP (${messageOf(error)}). Check its log, and whether it needs https@`;
      throw this.#failure("ERR_CONNECTION_LOST", problem);
    }
  }

  async #bodyOf(response: IncomingMessage): Promise<string> {
    const chunks: Buffer[] = [];
    let length = 0;
    for await (const chunk of response) {
      length += chunk.length;
      if (length > MAX_ANSWER_BYTES)
        throw this.#failure("ERR_TOO_LARGE", "answered with over 1 MiB. Check its port");
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  }

  #failure(code: TransportError["code"], problem: string): TransportError {
    const options = { address: this.name, mayHaveRun: true };
    return new TransportError(code, `The KMS at ${this.name} ${problem}.`, options);
  }
}

/** The parser's error would quote the text. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
