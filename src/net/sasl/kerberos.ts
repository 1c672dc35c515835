/** Kerberos credentials, and what to tell a user who cannot get them. */
import { randomUUID } from "node:crypto";
import { access, constants } from "node:fs/promises";
import { resolve } from "node:path";
import { LONGEST_TIMER_MS } from "../../base/deadline.ts";
import { codeOf } from "../../base/errors.ts";
import { AuthenticationError } from "./errors.ts";
import { type Gss, GssError, type Handle, loadGss } from "./gss-library.ts";
import type { KerberosOptions } from "./options.ts";
import { withLocalHost } from "./principal.ts";

/** MIT numbers its errors from here, starting with those of RFC 4120. */
const ERROR_BASE = -1765328384;
const Krb5 = { unknownServer: 7, skew: 37, unknownRealm: 154, noKdc: 156, unresolvedKdc: 220 };

/** Behind a silent KDC, each new connection adds a login, which stays in line after its caller has given up. */
const MAX_PENDING_LOGINS = 1_000;

const SHORTEST_RENEWAL_MS = 500;

export const CLOCK_ADVICE =
  "Synchronize the clocks of this machine, the server and the KDC, with NTP for one.";

export interface Credential {
  readonly gss: Gss;
  readonly handle: Handle;
  /** With its realm. */
  readonly principal: string;
}

function explain(
  error: unknown,
  { principal, keytab, ticketCache }: KerberosOptions,
  server?: string,
): unknown {
  if (!(error instanceof GssError)) return error;
  const { message } = error;
  switch (error.minor - ERROR_BASE) {
    case Krb5.skew:
      return new AuthenticationError(
        "ERR_CLOCK_SKEW",
        `The KDC's clock is too far from ours. ${CLOCK_ADVICE}`,
      );
    case Krb5.unknownServer:
      return new AuthenticationError(
        "ERR_SERVER_PRINCIPAL",
        `The KDC does not know the principal ${server}. Check the name, and the realm that krb5.conf gives its host.`,
      );
    case Krb5.unknownRealm:
    case Krb5.noKdc:
    case Krb5.unresolvedKdc:
      return new AuthenticationError(
        "ERR_KDC_UNREACHABLE",
        `${message}. Check the realm and its kdc in ${process.env.KRB5_CONFIG ?? "/etc/krb5.conf"}, and that the KDC is running.`,
      );
  }
  if (keytab) {
    const advice = `Check with klist -k that it has that principal's current key`;
    const failure = `Cannot log in as ${principal ?? "the first principal"} with the keytab ${keytab}`;
    return new AuthenticationError("ERR_KEYTAB", `${failure}: ${message}. ${advice}.`);
  }
  const cache = ticketCache ?? process.env.KRB5CCNAME ?? "the default ticket cache";
  return new AuthenticationError(
    "ERR_NO_CREDENTIALS",
    `There is no valid Kerberos ticket${principal ? ` for ${principal}` : ""} in ${cache}: ${message}. Run kinit, or give a keytab.`,
  );
}

async function keytabName(path: string): Promise<string> {
  try {
    await access(path, constants.R_OK);
    return `FILE:${resolve(path)}`;
  } catch (cause) {
    const message = `Cannot read the keytab ${path} (${codeOf(cause)}). Check the path and its permissions.`;
    throw new AuthenticationError("ERR_KEYTAB", message, { cause });
  }
}

/** One user's tickets. A keytab's are kept in memory, where the library renews them. Those of `kinit` are renewed here. */
export class Login {
  static readonly #all = new Map<string, Login>();
  readonly #options: KerberosOptions;
  readonly #memoryCache = `MEMORY:howdah-${randomUUID()}`;
  #last: Promise<unknown> = Promise.resolve();
  #pending = 0;
  #renewal: { timer: NodeJS.Timeout; dueAt: number } | undefined;

  /** Equal options share their tickets. */
  static of({ principal, keytab, ticketCache }: KerberosOptions): Login {
    const key = JSON.stringify([principal, keytab, ticketCache]);
    const login = Login.#all.get(key) ?? new Login({ principal, keytab, ticketCache });
    Login.#all.set(key, login);
    return login;
  }

  private constructor(options: KerberosOptions) {
    this.#options = options;
  }

  /**
   * Runs `work` with the tickets as they are now, so a new `kinit` or keytab needs no restart. Uses take turns:
   * a renewal empties the cache, and a silent KDC should hold only one of Node's threads.
   */
  use<T>(work: (credential: Credential) => Promise<T>, server?: string): Promise<T> {
    if (this.#pending >= MAX_PENDING_LOGINS) {
      const message = `${MAX_PENDING_LOGINS} Kerberos logins are waiting already. Check that the KDC is running and can be reached, or open fewer connections at once.`;
      return Promise.reject(new AuthenticationError("ERR_KDC_UNREACHABLE", message));
    }
    return this.#inTurn(async (gss) => {
      const { keytab, ticketCache } = this.#options;
      const principal = this.#options.principal && (await withLocalHost(this.#options.principal));
      const store: Record<string, string> = keytab
        ? { client_keytab: await keytabName(keytab), ccache: this.#memoryCache }
        : { ...(ticketCache && { ccache: ticketCache }) };
      try {
        const handle = await gss.acquire("initiate", principal || undefined, store);
        const { principal: owner, seconds } = await gss.inquire(handle);
        if (!keytab) this.#renewWithin((seconds * 1000) / 2);
        return await work({ gss, handle, principal: owner });
      } catch (error) {
        throw explain(error, { principal, keytab, ticketCache }, server);
      }
    });
  }

  /** Makes the next use ask the KDC anew. A server whose key has been rolled refuses the tickets from before. */
  forget(server: string): Promise<void> {
    const { keytab, ticketCache } = this.#options;
    return this.#inTurn(async ({ caches }) =>
      keytab ? caches.destroy(this.#memoryCache) : caches.remove(ticketCache, server),
    );
  }

  /** A renewal that fails is tried again when half of the time that is left has passed, and so on to the end. */
  #renewWithin(ms: number): void {
    const dueAt = performance.now() + ms;
    if (ms < SHORTEST_RENEWAL_MS || (this.#renewal && this.#renewal.dueAt <= dueAt)) return;
    const renew = async (): Promise<void> => {
      await this.#inTurn(({ caches }) => caches.renew(this.#options.ticketCache));
      this.#renewal = undefined;
      await this.use(async () => {});
    };
    clearTimeout(this.#renewal?.timer);
    // If the tickets have run out, the next connection says so.
    const timer = setTimeout(() => renew().catch(() => {}), Math.min(ms, LONGEST_TIMER_MS)).unref();
    this.#renewal = { timer, dueAt };
  }

  #inTurn<T>(work: (gss: Gss) => Promise<T>): Promise<T> {
    this.#pending++;
    const turn = this.#last.then(loadGss).then(work);
    const leave = (): number => this.#pending--;
    this.#last = turn.then(leave, leave);
    return turn;
  }
}

/** A server's keys. The keytab is read again for each client, so a key can be rolled while it runs. */
export async function serverCredential(
  name: string,
  keytab: string,
  usage: "accept" | "acceptSpnego" = "accept",
): Promise<Credential> {
  const gss = await loadGss();
  let principal = await withLocalHost(name);
  try {
    principal = gss.qualify(principal);
    return {
      gss,
      principal,
      handle: await gss.acquire(usage, principal, { keytab: await keytabName(keytab) }),
    };
  } catch (error) {
    throw explain(error, { principal, keytab });
  }
}
