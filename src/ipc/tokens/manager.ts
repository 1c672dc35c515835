import { createHmac, randomBytes, randomInt, timingSafeEqual } from "node:crypto";
import { withDefaults } from "../../base/defaults.ts";
import { HowdahError } from "../../base/errors.ts";
import { parsePrincipal } from "../../net/sasl/principal.ts";
import { JavaClass, RemoteError } from "../errors.ts";
import type { TokenOwner, TokenSecret } from "../security.ts";
import type { Awaitable, Identity } from "../service.ts";
import { type DelegationIdentifier, decodeIdentifier, encodeIdentifier } from "./identifier.ts";
import { decodeRecord, encodeRecord, keyIdOf, keyName, type TokenRecord, tokenName } from "./records.ts";

export interface TokenManagerOptions {
  /** How long a token lasts from its issue or its last renewal. Default: a day. */
  renewMs?: number | undefined;
  /** No renewal takes it past this age. Default: a week. */
  maxLifeMs?: number | undefined;
  /** How long one key signs new tokens. Default: a day. */
  keyRollMs?: number | undefined;
  /** How many may be live at once. Default: 100,000. */
  maxTokens?: number | undefined;
  /** What `save` has stored so far. */
  records?: Iterable<readonly [name: string, value: Uint8Array]> | undefined;
  /** Stores records, which hold secrets, and deletes those with no value. A change takes effect once this resolves. */
  save?: ((changes: [name: string, value: Buffer | undefined][]) => Awaitable<void>) | undefined;
}

type Change = [name: string, record: TokenRecord | undefined];

const DAY_MS = 86_400_000;
const DEFAULTS = { renewMs: DAY_MS, maxLifeMs: 7 * DAY_MS, keyRollMs: DAY_MS, maxTokens: 100_000 };
const SWEEP_MS = 3_600_000;
const KEY_BYTES = 32;
const MAX_RENEWER_BYTES = 1024;

/** Issues, renews, cancels and checks delegation tokens. It has no timers: old records go when a token is issued. */
export class TokenManager {
  readonly #settings: typeof DEFAULTS;
  readonly #save: TokenManagerOptions["save"];
  readonly #keys = new Map<string, TokenRecord>();
  readonly #tokens = new Map<string, TokenRecord>();
  #sweptAt = 0;
  #turns: Promise<unknown> = Promise.resolve();

  constructor(options: TokenManagerOptions = {}) {
    this.#settings = withDefaults(DEFAULTS, options);
    for (const name of Object.keys(DEFAULTS) as (keyof typeof DEFAULTS)[]) {
      const value = this.#settings[name];
      if (!Number.isSafeInteger(value) || value < 1)
        throw new HowdahError(
          "ERR_INVALID_OPTION",
          `${name} is ${value}, and must be a whole number, 1 or more.`,
        );
    }
    this.#save = options.save;
    for (const [name, value] of options.records ?? []) this.#apply([name, decodeRecord(value)]);
  }

  /** Fits `security.lookUpToken`. */
  readonly lookUp = (identifier: Uint8Array): TokenOwner => {
    const { claims, password } = this.#live(identifier);
    return { password, user: claims.owner, realUser: claims.realUser || undefined };
  };

  /** A token for the caller. Without a renewer, nobody can renew it. */
  issue(caller: Identity, renewer = ""): Promise<{ identifier: Buffer; password: Buffer }> {
    return this.#inTurn(async (now) => {
      requireOwnProof(caller, "issued");
      if (Buffer.byteLength(renewer) > MAX_RENEWER_BYTES)
        throw new RemoteError(JavaClass.io, `A renewer's name may have ${MAX_RENEWER_BYTES} bytes at most.`);
      await this.#makeRoom(now);
      const { renewMs, maxLifeMs } = this.#settings;
      const identifier = encodeIdentifier({
        owner: caller.user,
        renewer,
        realUser: caller.realUser ?? "",
        issueDate: now,
        maxDate: now + maxLifeMs,
        // With a count, whoever knows who got a token and when could ask whether it is still live.
        sequenceNumber: randomInt(1, 2 ** 31),
        masterKeyId: await this.#signingKey(now),
      });
      await this.#change([[tokenName(identifier), { expires: now + Math.min(renewMs, maxLifeMs) }]]);
      return { identifier, password: this.#passwordOf(identifier) as Buffer };
    });
  }

  /** For its renewer. Gives the time at which it now expires, in milliseconds since 1970. */
  renew(caller: Identity, token: TokenSecret): Promise<number> {
    return this.#inTurn(async (now) => {
      requireOwnProof(caller, "renewed");
      const { renewer, maxDate } = this.#genuine(token);
      if (!isNamed(caller, renewer)) {
        const why = renewer ? `its renewer is ${renewer}` : "it has no renewer";
        throw new RemoteError(JavaClass.accessControl, `${caller.user} may not renew the token: ${why}.`);
      }
      const expires = Math.min(maxDate, now + this.#settings.renewMs);
      await this.#change([[tokenName(token.identifier), { expires }]]);
      return expires;
    });
  }

  /** For its owner or its renewer. Connections that it has opened stay open. */
  cancel(caller: Identity, token: TokenSecret): Promise<void> {
    return this.#inTurn(async () => {
      const { owner, renewer } = this.#genuine(token);
      if (caller.user !== owner && !isNamed(caller, renewer)) {
        const message = `${caller.user} may not cancel the token: only its owner and its renewer may.`;
        throw new RemoteError(JavaClass.accessControl, message);
      }
      await this.#change([[tokenName(token.identifier), undefined]]);
    });
  }

  #live(identifier: Uint8Array): { claims: DelegationIdentifier; password: Buffer } {
    const record = this.#tokens.get(tokenName(identifier));
    if (record && record.expires <= Date.now())
      throw invalid(`The token has expired, at ${new Date(record.expires).toISOString()}.`);
    const password = record && this.#passwordOf(identifier);
    if (password) return { claims: decodeIdentifier(identifier), password };
    throw invalid("The token can't be found: it was cancelled, ran out long ago, or was not issued here.");
  }

  #genuine(token: TokenSecret): DelegationIdentifier {
    const { claims, password } = this.#live(token.identifier);
    if (token.password.length === password.length && timingSafeEqual(token.password, password)) return claims;
    throw new RemoteError(JavaClass.accessControl, "The token's password is wrong.");
  }

  #passwordOf(identifier: Uint8Array): Buffer | undefined {
    const secret = this.#keys.get(keyName(decodeIdentifier(identifier).masterKeyId))?.secret;
    return secret && createHmac("sha256", secret).update(identifier).digest();
  }

  /** A key signs only tokens that it will outlive. */
  async #signingKey(now: number): Promise<number> {
    const { maxLifeMs, keyRollMs } = this.#settings;
    const newest = [...this.#keys.keys()].reduce((most, name) => Math.max(most, keyIdOf(name) ?? 0), 0);
    if ((this.#keys.get(keyName(newest))?.expires ?? 0) > now + maxLifeMs) return newest;
    const key = { expires: now + keyRollMs + maxLifeMs, secret: randomBytes(KEY_BYTES) };
    await this.#change([[keyName(newest + 1), key]]);
    return newest + 1;
  }

  async #makeRoom(now: number): Promise<void> {
    const { maxTokens } = this.#settings;
    if (this.#tokens.size < maxTokens && now - this.#sweptAt < SWEEP_MS) return;
    const over = [...this.#keys, ...this.#tokens].filter(([, { expires }]) => expires <= now);
    if (over.length > 0) await this.#change(over.map(([name]) => [name, undefined]));
    this.#sweptAt = now;
    if (this.#tokens.size < maxTokens) return;
    throw new RemoteError(
      JavaClass.io,
      `${maxTokens} tokens are live, which is the limit. Cancel those not in use.`,
    );
  }

  async #change(changes: Change[]): Promise<void> {
    await this.#save?.(changes.map(([name, record]) => [name, record && encodeRecord(record)]));
    for (const change of changes) this.#apply(change);
  }

  #apply([name, record]: Change): void {
    const records = keyIdOf(name) === undefined ? this.#tokens : this.#keys;
    if (record) records.set(name, record);
    else records.delete(name);
  }

  /** Otherwise a renewal could bring back a token whose cancellation is still being saved. */
  #inTurn<Result>(work: (now: number) => Promise<Result>): Promise<Result> {
    const result = this.#turns.then(() => work(Date.now()));
    this.#turns = result.catch(() => {});
    return result;
  }
}

function invalid(message: string): RemoteError {
  return new RemoteError(JavaClass.invalidToken, message);
}

/** A stolen token must not be able to prolong itself. */
function requireOwnProof({ authentication }: Identity, action: string): void {
  if (authentication.method === "token")
    throw new RemoteError(
      JavaClass.io,
      `A delegation token can be ${action} only with Kerberos authentication.`,
    );
}

/** YARN names its renewer by one host's principal, and its standby on another host must renew too. */
function isNamed({ user, authentication }: Identity, name: string): boolean {
  if (name === user) return true;
  const named = parsePrincipal(name);
  if (authentication.method !== "kerberos" || named?.name !== user) return false;
  return named.realm === undefined || named.realm === parsePrincipal(authentication.principal)?.realm;
}
