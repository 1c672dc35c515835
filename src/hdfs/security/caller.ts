import { defaultUser } from "../../base/user.ts";
import type { ClientSecurity, KerberosOptions } from "../../ipc/security.ts";
import type { Configuration } from "../conf/configuration.ts";
import type { Nameservice } from "../conf/nameservice.ts";
import { readSecuritySettings, refuseIdleProtection } from "./settings.ts";
import type { Token } from "./token-file.ts";

export interface CallerOptions {
  /** Without Kerberos or a token. Default: `HADOOP_USER_NAME`, or else the user of this process. */
  user?: string | undefined;
  /** Turns Kerberos on, with this keytab or ticket cache. Default: as `hadoop.security.authentication` says. */
  kerberos?: KerberosOptions | undefined;
  /** The user to act for, if the NameNode allows that. Default: `HADOOP_PROXY_USER`. */
  proxyUser?: string | undefined;
  /** One that is for this file system is used before Kerberos. Default: those in `HADOOP_TOKEN_FILE_LOCATION`. */
  tokens?: readonly Token[] | undefined;
}

/** Who a client is to the NameNode, and how it proves that. */
export interface Caller {
  readonly user: string;
  readonly realUser?: string | undefined;
  readonly security?: ClientSecurity | undefined;
}

/** Without a nameservice, tokens do not count. Nothing more is loaded for a client that has security off. */
export async function findCaller(
  conf: Configuration,
  options: CallerOptions,
  nameservice?: Nameservice,
): Promise<Caller> {
  const settings = readSecuritySettings(conf);
  const { env } = process;
  // As in Java, who logs in with a keytab of their own does not inherit the process's tokens.
  const tokenFiles =
    options.tokens || options.kerberos
      ? ""
      : [env.HADOOP_TOKEN_FILE_LOCATION, conf.get("hadoop.token.files")].filter(Boolean).join();
  const mayBeSecured = settings.isKerberos || options.kerberos || options.tokens || tokenFiles;
  const proven =
    mayBeSecured &&
    (await (
      await import("./credentials.ts")
    ).findCredentials({ conf, settings, options, tokenFiles, nameservice }));
  if (!proven) refuseIdleProtection(conf);
  const { user, security } = proven || { user: options.user ?? defaultUser() };
  const proxyUser = options.proxyUser ?? env.HADOOP_PROXY_USER?.trim();
  return proxyUser && proxyUser !== user ? { user: proxyUser, realUser: user, security } : { user, security };
}
