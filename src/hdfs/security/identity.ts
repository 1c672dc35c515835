import type { ClientSecurity } from "../../ipc/security.ts";
import type { KerberosOptions } from "../../net/sasl/options.ts";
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
export interface ClientIdentity {
  readonly user: string;
  readonly realUser?: string | undefined;
  readonly security?: ClientSecurity | undefined;
  /** All that the caller holds, for other services too. */
  readonly tokens?: readonly Token[] | undefined;
}
