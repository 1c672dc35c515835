/** Where a `webhdfs://` address leads, and what Hadoop's configuration says about the way there. */
import { HowdahError } from "../../base/errors.ts";
import { failoverPolicy } from "../../ipc/client/policies.ts";
import { parseAddress } from "../../net/address.ts";
import type { RetryPolicy } from "../../net/retry.ts";
import { type Configuration, invalidSetting } from "../conf/configuration.ts";
import { type Nameservice, namenodeIds, providerKey } from "../conf/nameservice.ts";
import { count, timeLimit } from "../ha/keys.ts";
import { restartPolicy } from "../ha/policies.ts";
import type { FsAddress } from "../paths.ts";

export interface WebHdfsSite {
  /** With the addresses of HTTP. */
  readonly nameservice: Nameservice;
  readonly protocol: "http:" | "https:";
  /** What a gateway has before `/webhdfs/v1`, or nothing. */
  readonly basePath: string;
  /** For a gateway that takes HTTP's basic authentication. */
  readonly login: { readonly username: string; readonly password: string } | undefined;
  /** The header that a server with Hadoop's CSRF filter wants. */
  readonly csrfHeader: string;
  readonly connectTimeoutMs: number;
  readonly readTimeoutMs: number;
  readonly policy: RetryPolicy;
}

const TIMEOUT_MS = 60_000;

export function findSite(
  conf: Configuration,
  { scheme, authority }: FsAddress,
  callerTimeoutMs = Infinity,
): WebHdfsSite {
  if (!authority) throw new HowdahError("ERR_CONFIG", `No server is named. Write ${scheme}://host:port.`);
  const isSecure = scheme === "swebhdfs";
  if (!isSecure && conf.get("dfs.http.policy")?.toUpperCase() === "HTTPS_ONLY")
    throw invalidSetting("dfs.http.policy", "HTTPS_ONLY", "Use swebhdfs://");
  const nameservice = nameserviceOf(conf, scheme, authority, isSecure);
  // A silent NameNode is left while the caller still has time to ask its partner.
  const patienceMs = nameservice.failover ? callerTimeoutMs / 2 : Infinity;
  const timeout = (key: string): number =>
    Math.min(timeLimit(conf, `dfs.webhdfs.socket.${key}`) ?? TIMEOUT_MS, patienceMs);
  return {
    nameservice,
    protocol: isSecure ? "https:" : "http:",
    ...gatewayOf(conf, parseAddress(authority, 0).host, isSecure),
    csrfHeader: conf.get("dfs.webhdfs.rest-csrf.custom-header") ?? "X-XSRF-HEADER",
    connectTimeoutMs: timeout("connect-timeout"),
    readTimeoutMs: timeout("read-timeout"),
    policy: nameservice.failover
      ? failoverPolicy({
          maxFailovers: count(conf, "dfs.http.client.failover.max.attempts"),
          maxRetries: count(conf, "dfs.http.client.retry.max.attempts"),
          baseDelayMs: count(conf, "dfs.http.client.failover.sleep.base.millis"),
          maxDelayMs: count(conf, "dfs.http.client.failover.sleep.max.millis"),
        })
      : restartPolicy(conf),
  };
}

function nameserviceOf(
  conf: Configuration,
  scheme: string,
  authority: string,
  isSecure: boolean,
): Nameservice {
  const [kind, defaultPort] = isSecure ? ["https", 9871] : ["http", 9870];
  const uri = `${scheme}://${authority}`;
  const address = parseAddress(authority, defaultPort);
  const name = address.host;
  const provider = conf.get(providerKey(name))?.split(".").at(-1);
  if (provider === undefined || conf.get(`dfs.ha.namenodes.${name}`) === undefined)
    return { uri, namenodes: [address] };
  const namenodes = namenodeIds(conf, name).map((id) => {
    const key = `dfs.namenode.${kind}-address.${name}.${id}`;
    const given = conf.get(key);
    if (!given)
      throw invalidSetting(key, "", `Give the host:port at which that NameNode serves ${kind.toUpperCase()}`);
    return parseAddress(given, defaultPort);
  });
  return { uri, namenodes, failover: { name, provider } };
}

/** The keys name their host, so that a password goes to no other. */
function gatewayOf(
  conf: Configuration,
  host: string,
  isSecure: boolean,
): Pick<WebHdfsSite, "basePath" | "login"> {
  const prefix = `howdah.webhdfs.gateway.${host.toLowerCase()}`;
  const [path = "", username, password] = ["path", "username", "password"].map((key) =>
    conf.get(`${prefix}.${key}`),
  );
  const names = path
    .replace(/\/webhdfs(\/v1)?\/*$/, "")
    .split("/")
    .filter(Boolean);
  if (!names.every((name) => /^[\w~-][\w.~-]*$/.test(name)))
    throw invalidSetting(`${prefix}.path`, path, "Write it as /gateway/default");
  const basePath = names.map((name) => `/${name}`).join("");
  if (username === undefined && password === undefined) return { basePath, login: undefined };
  if (username === undefined || password === undefined)
    throw new HowdahError("ERR_CONFIG", `Set both ${prefix}.username and ${prefix}.password, or neither.`);
  if (!isSecure)
    throw invalidSetting(`${prefix}.password`, password, "It would travel in the clear. Use swebhdfs://");
  return { basePath, login: { username, password } };
}
