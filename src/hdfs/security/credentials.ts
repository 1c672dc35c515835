/** Finds the token or the Kerberos tickets that a secured client proves itself with. */

import { withDeadline } from "../../base/deadline.ts";
import { codeOf } from "../../base/errors.ts";
import { DEFAULT_TIMEOUT_MS } from "../../ipc/client/options.ts";
import type { ClientSecurity } from "../../ipc/security.ts";
import { decodeIdentifier } from "../../ipc/tokens/identifier.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import { Login } from "../../net/sasl/kerberos.ts";
import type { KerberosOptions } from "../../net/sasl/options.ts";
import { parsePrincipal } from "../../net/sasl/principal.ts";
import type { Configuration } from "../conf/configuration.ts";
import type { Nameservice } from "../conf/nameservice.ts";
import { readIpcOptions } from "../ha/keys.ts";
import { globMatcher } from "../namespace/glob-pattern.ts";
import { authToLocal } from "./auth-to-local.ts";
import type { CallerOptions, ClientIdentity } from "./identity.ts";
import type { SecuritySettings } from "./settings.ts";
import { readTokenFile, type Token } from "./token-file.ts";
import { selectToken } from "./token-service.ts";

export interface Search {
  readonly conf: Configuration;
  readonly settings: SecuritySettings;
  readonly options: CallerOptions;
  readonly tokens: readonly Token[] | undefined;
  readonly nameservice: Nameservice | undefined;
}

const PRINCIPAL_KEY = "dfs.namenode.kerberos.principal";

/** `list` is separated by commas. */
export async function readTokenFiles(list: string): Promise<Token[]> {
  const files = list.split(",").flatMap((file) => file.trim() || []);
  return (await Promise.all(files.map(readTokenFile))).flat();
}

/** Gives nothing if Kerberos is off and no token is for this file system. */
export async function findCredentials(search: Search): Promise<ClientIdentity | undefined> {
  const { conf, settings, options, tokens, nameservice } = search;
  const kerberos = options.kerberos ?? (settings.isKerberos ? kerberosOfProcess() : undefined);
  const security: ClientSecurity = {
    kerberos,
    serverPrincipal: serverPrincipal(conf),
    protection: settings.rpcProtection,
    allowSimple: settings.allowSimple,
  };
  // The NameNode has the last word on who a principal is. Here the name only finds the home folder.
  const userOf = (principal: string): string =>
    authToLocal(conf)(principal) ?? parsePrincipal(principal)?.name ?? principal;

  const token = nameservice && tokens && (await selectToken(tokens, nameservice));
  if (token)
    return { user: userOf(decodeIdentifier(token.identifier).owner), security: { ...security, token } };
  if (!kerberos) return undefined;
  try {
    return { user: userOf(await principalOf(kerberos, conf)), security };
  } catch (error) {
    if (error instanceof Error && tokens?.length)
      error.message += ` No token is for ${nameservice?.uri}; they are for ${tokens.map(({ service }) => service).join(", ")}.`;
    throw error;
  }
}

/** The variables that Java's clients read. `KRB5CCNAME` is left to the library. */
function kerberosOfProcess(): KerberosOptions {
  return { principal: process.env.KRB5PRINCIPAL?.trim(), keytab: process.env.KRB5KEYTAB?.trim() };
}

function serverPrincipal(conf: Configuration): ClientSecurity["serverPrincipal"] {
  const pattern = conf.get(`${PRINCIPAL_KEY}.pattern`);
  return pattern ? globMatcher(pattern) : conf.get(PRINCIPAL_KEY);
}

/** Logs in, so that a wrong keytab shows at once. A KDC that is down may be back by the first call. */
async function principalOf(kerberos: KerberosOptions, conf: Configuration): Promise<string> {
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = readIpcOptions(conf);
  const message = `Logging in did not end in ${timeoutMs} ms. Check that the KDC is running and can be reached.`;
  const onTimeout = (): Error => new AuthenticationError("ERR_KDC_UNREACHABLE", message);
  try {
    const login = Login.of(kerberos).use(async ({ principal }) => principal);
    return await withDeadline(login, { timeoutMs, onTimeout });
  } catch (error) {
    if (kerberos.principal && codeOf(error) === "ERR_KDC_UNREACHABLE") return kerberos.principal;
    throw error;
  }
}
