import { defaultUser } from "../../base/user.ts";
import type { Configuration } from "../conf/configuration.ts";
import type { Nameservice } from "../conf/nameservice.ts";
import type { CallerOptions, ClientIdentity } from "./identity.ts";
import { readSecuritySettings, refuseIdleProtection } from "./settings.ts";

/** Without a nameservice, tokens do not count. Nothing more is loaded for a client that has security off. */
export async function findCaller(
  conf: Configuration,
  options: CallerOptions,
  nameservice?: Nameservice,
): Promise<ClientIdentity> {
  const settings = readSecuritySettings(conf);
  const { env } = process;
  // As in Java, who logs in with a keytab of their own does not inherit the process's tokens.
  const tokenFiles =
    options.tokens || options.kerberos
      ? ""
      : [env.HADOOP_TOKEN_FILE_LOCATION, conf.get("hadoop.token.files")].filter(Boolean).join();
  const mayBeSecured = settings.isKerberos || options.kerberos || options.tokens || tokenFiles;
  const credentials = mayBeSecured ? await import("./credentials.ts") : undefined;
  const tokens = nameservice && (options.tokens ?? (await credentials?.readTokenFiles(tokenFiles)));
  const proven = await credentials?.findCredentials({ conf, settings, options, tokens, nameservice });
  if (!proven) refuseIdleProtection(conf);
  const { user, security } = proven ?? { user: options.user ?? defaultUser() };
  const proxyUser = options.proxyUser ?? env.HADOOP_PROXY_USER?.trim();
  return proxyUser && proxyUser !== user
    ? { user: proxyUser, realUser: user, security, tokens }
    : { user, security, tokens };
}
