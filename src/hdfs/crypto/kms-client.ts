/** Hadoop's key management server, which unwraps a file's key for callers who may read or write that file. */
import { createSecretKey, type KeyObject, randomInt } from "node:crypto";
import type { Abortable } from "../../base/deadline.ts";
import { codeOf, quote, TransportError } from "../../base/errors.ts";
import { callWithRetries, rotation, SharedRoute } from "../../net/failover.ts";
import { backoffMs, type RetryPolicy } from "../../net/retry.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import type { Configuration } from "../conf/configuration.ts";
import { readSslClient } from "../conf/ssl-client.ts";
import { HdfsError, type Operation } from "../errors.ts";
import type { FileEncryptionInfo } from "../proto/hdfs.gen.ts";
import type { ClientIdentity } from "../security/identity.ts";
import { decodeTokenString, encodeTokenString, type Token } from "../security/token-file.ts";
import { selectKmsToken } from "../security/token-service.ts";
import { type KmsAddress, parseKmsUri } from "./kms-address.ts";
import { type KmsAnswer, KmsHost, type KmsRequest } from "./kms-host.ts";

export interface KmsOptions {
  readonly conf: Configuration;
  readonly caller: ClientIdentity;
  /** For one request to one host. */
  readonly timeoutMs: number;
  readonly closed: AbortSignal;
}

/** The fields of all the answers that this client reads. */
interface Reply {
  material?: unknown;
  long?: unknown;
  Token?: { urlString?: unknown };
  RemoteException?: { javaClassName?: unknown; message?: unknown };
}

interface Call extends Omit<KmsRequest, "path"> {
  readonly resource?: string;
  readonly query: Record<string, string>;
}

const KEYS = "hadoop.security.kms.client";
const KEY_LENGTHS = [16, 24, 32];

export class KmsClient {
  readonly #address: KmsAddress;
  readonly #options: KmsOptions;
  readonly #token: string | undefined;
  readonly #route: SharedRoute<KmsHost>;
  readonly #policy: RetryPolicy;

  static async open(uri: string, options: KmsOptions): Promise<KmsClient> {
    const { conf, caller } = options;
    const address = parseKmsUri(uri);
    const tls = address.isSecure && (await readSslClient(conf));
    const hosts = address.hosts.map(
      (host) => new KmsHost(host, { ...options, tls, kerberos: caller.security?.kerberos }),
    );
    return new KmsClient(address, hosts, await selectKmsToken(caller.tokens ?? [], address), options);
  }

  private constructor(address: KmsAddress, hosts: KmsHost[], token: Token | undefined, options: KmsOptions) {
    this.#address = address;
    this.#options = options;
    this.#token = token && encodeTokenString(token);
    // Clients start at different hosts, and each stays with one until it fails.
    const first = randomInt(hosts.length);
    this.#route = new SharedRoute(rotation([...hosts.slice(first), ...hosts.slice(0, first)]));
    this.#policy = failoverPolicy(options.conf, hosts.length);
  }

  async unwrap(info: FileEncryptionInfo, operation: Operation, options: Abortable): Promise<KeyObject> {
    const call = {
      method: "POST",
      resource: `keyversion/${encodeURIComponent(info.ezKeyVersionName)}/_eek`,
      query: { eek_op: "decrypt" },
      json: { name: info.keyName, iv: info.iv.toString("base64"), material: info.key.toString("base64") },
      token: this.#token,
    } as const;
    const { material } = await this.#call(call, operation, options);
    const key = Buffer.from(typeof material === "string" ? material : "", "base64url");
    try {
      // Counter mode takes any key without complaint, and would store bytes that nobody can read.
      if (key.length === info.key.length && KEY_LENGTHS.includes(key.length)) return createSecretKey(key);
      throw new HdfsError("EIO", operation, "The KMS's answer holds no key for the file. Check its address");
    } finally {
      key.fill(0);
    }
  }

  async getToken(renewer: string, operation: Operation, options: Abortable): Promise<Token> {
    const query = { op: "GETDELEGATIONTOKEN", renewer };
    const text = (await this.#call({ method: "GET", query }, operation, options)).Token?.urlString;
    if (typeof text !== "string") throw new HdfsError("EIO", operation, "The KMS issued no token");
    return { ...decodeTokenString(text), service: this.#address.uri };
  }

  async renewToken(token: Token, operation: Operation, options: Abortable): Promise<Date> {
    const query = { op: "RENEWDELEGATIONTOKEN", token: encodeTokenString(token) };
    return new Date(Number((await this.#call({ method: "PUT", query }, operation, options)).long));
  }

  async cancelToken(token: Token, operation: Operation, options: Abortable): Promise<void> {
    const query = { op: "CANCELDELEGATIONTOKEN", token: encodeTokenString(token) };
    await this.#call({ method: "PUT", query }, operation, options);
  }

  #call(
    { resource = "", query, ...call }: Call,
    operation: Operation,
    { signal }: Abortable,
  ): Promise<Reply> {
    const { user, realUser } = this.#options.caller;
    // A token names its own user. A KMS with Kerberos passes over `user.name`.
    const caller = call.token ? {} : { "user.name": realUser ?? user, ...(realUser && { doAs: user }) };
    const path = `${this.#address.basePath}/v1/${resource}?${new URLSearchParams({ ...query, ...caller })}`;
    const errors = new Map<string, unknown>();
    return callWithRetries({
      route: this.#route.forCall(),
      policy: this.#policy,
      repeatable: true,
      errors,
      signal,
      closed: this.#options.closed,
      async attempt(host) {
        try {
          return replyOf(await host.ask({ ...call, path }, signal), host.name, operation);
        } catch (error) {
          errors.set(host.name, error);
          throw error;
        }
      },
    });
  }
}

function replyOf({ status, json }: KmsAnswer, host: string, operation: Operation): Reply {
  const reply: Reply = json ?? {};
  if (status === 200) return reply;
  const { javaClassName, message } = reply.RemoteException ?? {};
  const said = typeof message === "string" ? quote(message) : `status ${status}`;
  if (/InvalidToken/.test(`${javaClassName} ${message}`)) {
    const advice = "The KMS's token has expired or was cancelled. Get a new one";
    throw new AuthenticationError("ERR_INVALID_TOKEN", `${advice}. The KMS at ${host} said: ${said}`);
  }
  if (status === 403 && reply.RemoteException)
    throw new HdfsError("EACCES", operation, `The KMS at ${host} refused: ${said}. Check its ACLs`);
  if (status === 401 || status === 403) {
    const problem = `The KMS at ${host} did not accept the login (${said}). Check its log, and the clocks.`;
    throw new AuthenticationError("ERR_AUTHENTICATION", problem);
  }
  throw new HdfsError(
    "EIO",
    operation,
    `The KMS at ${host} failed with ${said}. Check its address and its log`,
  );
}

/** Every host is tried, with a pause after each round. A refusal is the same on all of them, and ends the call. */
function failoverPolicy(conf: Configuration, hosts: number): RetryPolicy {
  const most = Math.max(conf.integer(`${KEYS}.failover.max.retries`) ?? hosts, hosts - 1);
  const backoff = {
    baseMs: conf.duration(`${KEYS}.failover.sleep.base.millis`, "ms") ?? 100,
    maxMs: conf.duration(`${KEYS}.failover.sleep.max.millis`, "ms") ?? 2000,
  };
  return ({ error, failovers }) => {
    const isOfOneHost = ["EIO", "ERR_AUTHENTICATION", "ERR_SERVER_PRINCIPAL"].includes(codeOf(error) ?? "");
    if (!(error instanceof TransportError || isOfOneHost)) return { action: "fail" };
    if (failovers >= most) return { action: "fail", exhausted: error instanceof TransportError };
    const rounds = (failovers + 1) / hosts;
    return { action: "failover", delayMs: Number.isInteger(rounds) ? backoffMs(backoff, rounds - 1) : 0 };
  };
}
