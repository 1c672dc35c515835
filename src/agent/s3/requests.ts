/** Sends requests to one bucket: addresses and signs them, and tries again after what may pass. */
import { createHash, subtle } from "node:crypto";
import { type Abortable, sleep } from "../../base/deadline.ts";
import { TransportError } from "../../base/errors.ts";
import { backoffMs } from "../../net/retry.ts";
import { isThrottle, isTransient, refusalOf, S3Error, XmlNode } from "./answers.ts";
import { credentialChain } from "./credentials/chain.ts";
import { CredentialCache } from "./credentials/credentials.ts";
import { amazonHost, bucketUrl, REGION } from "./endpoints.ts";
import type { AwsEnvironment } from "./environment.ts";
import { type HttpAnswer, HttpConnections } from "./http.ts";
import type { HeaderValues } from "./object-headers.ts";
import type { S3Settings } from "./settings.ts";
import { signed, uriEncode } from "./signing.ts";

export interface S3Request extends Abortable {
  /** Completes "Could not …". */
  readonly what: string;
  readonly method: "GET" | "HEAD" | "PUT" | "POST" | "DELETE";
  /** None for the bucket itself. */
  readonly key?: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly headers?: HeaderValues;
  readonly body?: Buffer;
  readonly maxAnswerBytes?: number;
  /** Called before another attempt, when the last one may have had its effect. It throws to end the request. */
  beforeRetry?(): void | Promise<void>;
}

/** S3 refuses a signature that is 15 minutes off. */
const MAX_CLOCK_SKEW_MS = 5 * 60_000;
const MAX_CORRECTIONS = 3;
const PERMANENT = ["ERR_TLS", "ERR_TOO_LARGE"];

export class BucketRequests {
  readonly #settings: S3Settings;
  readonly #endpoint: URL | undefined;
  readonly #http: HttpConnections;
  readonly #credentials: CredentialCache;
  #region: string;
  #clockOffsetMs = 0;

  constructor(settings: S3Settings, environment: AwsEnvironment) {
    this.#settings = settings;
    this.#endpoint = environment.s3Endpoint;
    this.#region = environment.region;
    this.#http = new HttpConnections({ ...settings.http, caFile: environment.caFile });
    this.#credentials = new CredentialCache(credentialChain(settings.credentials, environment, this.#http));
  }

  get bytesMoved(): number {
    return this.#http.bytesMoved;
  }

  /** Gives a successful answer. A refusal is an `S3Error`. */
  async send(request: S3Request): Promise<HttpAnswer> {
    const { signal, body } = request;
    const headers = { ...this.#settings.headers, ...request.headers, ...(body && (await digestsOf(body))) };
    const counts = { failure: 0, throttle: 0 };
    for (;;) {
      try {
        return await this.#attempt({ ...request, headers });
      } catch (error) {
        const kind = retryKindOf(error);
        if (!kind || counts[kind] >= this.#settings.retries[kind].limit) throw inContext(error, request.what);
        // Jitter keeps agents that were throttled together from returning together.
        await sleep(backoffMs(this.#settings.retries[kind], counts[kind]++) * (0.5 + Math.random() / 2), {
          signal,
        });
        await request.beforeRetry?.();
      }
    }
  }

  close(): Promise<void> {
    this.#credentials.close();
    return this.#http.close();
  }

  /** A refusal for the wrong region, a wrong clock or old credentials is put right at once. */
  async #attempt(request: S3Request & { headers: HeaderValues }): Promise<HttpAnswer> {
    for (let corrections = 0; ; corrections++) {
      const credentials = await this.#credentials.get(request.signal);
      const scope = { service: "s3", region: this.#region, time: Date.now() + this.#clockOffsetMs } as const;
      const offsetMs = this.#clockOffsetMs;
      const call = { ...request, url: this.#urlOf(request) };
      const answer = await this.#http.send(credentials.accessKeyId ? signed(call, credentials, scope) : call);
      if (isSuccess(request, answer)) return answer;
      this.#learnFrom(answer);
      const isCorrected =
        this.#region !== scope.region ||
        this.#clockOffsetMs !== offsetMs ||
        ([400, 403].includes(answer.status) &&
          (await this.#credentials.replace(credentials, request.signal)));
      if (isCorrected && corrections < MAX_CORRECTIONS) continue;
      const customerKey = request.headers["x-amz-server-side-encryption-customer-key"];
      const { accessKeyId, secretAccessKey, sessionToken } = credentials;
      const what = answer.status === 403 ? `${request.what} with ${credentials.origin}` : request.what;
      throw refusalOf(answer, what, [sessionToken, secretAccessKey, accessKeyId, customerKey]);
    }
  }

  #learnFrom({ status, headers }: HttpAnswer): void {
    if (![301, 307, 400, 403].includes(status)) return;
    const region = headers["x-amz-bucket-region"];
    if (typeof region === "string" && REGION.test(region)) this.#region = region;
    const offsetMs = Date.parse(headers.date ?? "") - Date.now();
    if (Math.abs(offsetMs - this.#clockOffsetMs) > MAX_CLOCK_SKEW_MS) this.#clockOffsetMs = offsetMs;
  }

  #urlOf({ key = "", query = {} }: S3Request): URL {
    const { bucket, usesTls, usesFips, usesPathStyle } = this.#settings;
    const host = amazonHost(usesFips ? "s3-fips" : "s3", this.#region);
    const url = bucketUrl(
      this.#endpoint ?? new URL(`${usesTls ? "https" : "http"}://${host}`),
      bucket,
      usesPathStyle,
    );
    url.pathname += key.split("/").map(uriEncode).join("/");
    url.search = Object.entries(query)
      .map(([name, value]) => `${name}=${uriEncode(value)}`)
      .join("&");
    return url;
  }
}

/** The server checks both. A bucket with Object Lock demands the MD5. */
async function digestsOf(body: Buffer): Promise<HeaderValues> {
  return {
    "content-type": "application/octet-stream",
    "content-md5": createHash("md5").update(body).digest("base64"),
    "x-amz-content-sha256": Buffer.from(await subtle.digest("SHA-256", body)).toString("hex"),
  };
}

/** S3 sends the status of a long request before it knows the outcome, so a 200 can hold an error. */
function isSuccess({ method }: S3Request, { status, body }: HttpAnswer): boolean {
  return status >= 200 && status < 300 && (method === "GET" || XmlNode.parse(body)?.name !== "Error");
}

function retryKindOf(error: unknown): "failure" | "throttle" | undefined {
  if (error instanceof TransportError) return PERMANENT.includes(error.code) ? undefined : "failure";
  if (!(error instanceof S3Error)) return undefined;
  if (isThrottle(error)) return "throttle";
  return isTransient(error) ? "failure" : undefined;
}

function inContext(error: unknown, what: string): unknown {
  if (!(error instanceof TransportError)) return error;
  const advice =
    error.code === "ERR_TLS" ? "the endpoint's scheme, and AWS_CA_BUNDLE" : "fs.s3a.endpoint and the network";
  const { address, mayHaveRun } = error;
  return new TransportError(error.code, `Could not ${what}: ${error.message} Check ${advice}.`, {
    address,
    mayHaveRun,
  });
}
