import { untilAborted } from "../../../base/deadline.ts";
import { HowdahError } from "../../../base/errors.ts";

export interface Credentials {
  /** Empty for requests that are not signed. */
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
  readonly expiresAt?: number | undefined;
  /** For messages, such as `the credentials of the profile logs`. */
  readonly origin: string;
}

/**
 * Gives nothing if it is not set up. One that is set up and fails throws, so that the agent never goes on to write
 * as somebody else.
 */
export type CredentialSource = (signal: AbortSignal) => Promise<Credentials | undefined>;

export function noCredentials(message: string): HowdahError {
  return new HowdahError("ERR_S3_CREDENTIALS", message);
}

/** From the keys, the secret and the token in that order, as some place holds them. Nothing if it holds none. */
export function credentialsIn(
  origin: string,
  values: unknown[],
  expiration?: unknown,
): Credentials | undefined {
  const [accessKeyId, secretAccessKey, sessionToken] = values.map((value) =>
    value ? String(value) : undefined,
  );
  if (!accessKeyId && !secretAccessKey) return undefined;
  if (!accessKeyId || !secretAccessKey) {
    throw noCredentials(
      `The ${accessKeyId ? "secret" : "access"} key is missing from ${origin}. Give both keys.`,
    );
  }
  if (/[^ -~]/.test(accessKeyId + (sessionToken ?? ""))) {
    throw noCredentials(`There is a character that no key or token has in ${origin}. Copy them again.`);
  }
  return {
    accessKeyId,
    secretAccessKey,
    sessionToken,
    expiresAt: Date.parse(String(expiration)) || undefined,
    origin,
  };
}

/** From the JSON of a container's or an instance's metadata service, or of a `credential_process`. */
export function credentialsInJson(origin: string, text: string): Credentials {
  let json: Record<string, unknown> = {};
  try {
    json = JSON.parse(text) ?? {};
  } catch {
    // The parser's message would quote the text.
  }
  const values = [json.AccessKeyId, json.SecretAccessKey, json.Token ?? json.SessionToken];
  const credentials = credentialsIn(origin, values, json.Expiration);
  if (!credentials)
    throw noCredentials(`Could not get ${origin}: the answer is no JSON with an AccessKeyId.`);
  return credentials;
}

/** Credentials are renewed this long before they expire. Those that never do are read again as often. */
const RENEWAL_MS = 5 * 60_000;
const RETRY_MS = 10_000;

/** Holds credentials and renews them. Requests that need them at the same time share one renewal. */
export class CredentialCache {
  readonly #load: (signal: AbortSignal) => Promise<Credentials>;
  readonly #closed = new AbortController();
  #current: Credentials | undefined;
  #renewal: Promise<Credentials> | undefined;
  #renewAt = 0;
  #replaceableAt = 0;

  constructor(load: (signal: AbortSignal) => Promise<Credentials>) {
    this.#load = load;
  }

  async get(signal: AbortSignal | undefined): Promise<Credentials> {
    if (this.#current && Date.now() < this.#renewAt) return this.#current;
    this.#renewal ??= this.#renew().finally(() => {
      this.#renewal = undefined;
    });
    return untilAborted(this.#renewal, signal);
  }

  /** Called when a server has refused `used`. Says whether there are other credentials to try. */
  async replace(used: Credentials, signal: AbortSignal | undefined): Promise<boolean> {
    if (used === this.#current && Date.now() >= this.#replaceableAt) {
      this.#renewAt = 0;
      this.#replaceableAt = Date.now() + RETRY_MS;
    }
    const now = await this.get(signal);
    return now.secretAccessKey !== used.secretAccessKey || now.sessionToken !== used.sessionToken;
  }

  close(): void {
    this.#closed.abort(new HowdahError("ERR_CLOSED", "The S3 client is closed."));
  }

  async #renew(): Promise<Credentials> {
    try {
      this.#current = await this.#load(this.#closed.signal);
      const leftMs = (this.#current.expiresAt ?? Date.now() + 2 * RENEWAL_MS) - Date.now();
      this.#renewAt = Date.now() + Math.max(leftMs - RENEWAL_MS, leftMs / 2, RETRY_MS);
    } catch (error) {
      // Those that have not expired bridge an outage of the service that gives them out.
      if (!this.#current || (this.#current.expiresAt ?? Infinity) <= Date.now()) throw error;
      this.#renewAt = Date.now() + RETRY_MS;
    }
    return this.#current;
  }
}
