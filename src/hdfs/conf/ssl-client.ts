import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { ClientTlsOptions } from "../../net/tls/options.ts";
import type { Configuration } from "./configuration.ts";
import { loadSiteFile } from "./load.ts";

const IDENTITY_KEY = "hadoop.ssl.require.client.cert";
const VERIFIERS = ["DEFAULT", "DEFAULT_AND_LOCALHOST", "STRICT", "STRICT_IE6", "ALLOW_ALL"];

/** How Hadoop's clients speak HTTPS: by `ssl-client.xml`, or else by the same keys among the other settings. */
export async function readSslClient(conf: Configuration): Promise<ClientTlsOptions> {
  const file = conf.folder && resolve(conf.folder, conf.get("hadoop.ssl.client.conf") ?? "ssl-client.xml");
  const ssl = file && existsSync(file) ? await loadSiteFile(file) : undefined;
  const get = (key: string): string | undefined => ssl?.get(key) ?? conf.get(key);
  const hasIdentity = ssl?.boolean(IDENTITY_KEY) ?? conf.boolean(IDENTITY_KEY);
  return {
    truststore: get("ssl.client.truststore.location"),
    truststorePassword: get("ssl.client.truststore.password"),
    keystore: hasIdentity ? get("ssl.client.keystore.location") : undefined,
    keystorePassword: get("ssl.client.keystore.password"),
    verifyHostname: conf.choice("hadoop.ssl.hostname.verifier", VERIFIERS) !== "ALLOW_ALL",
  };
}
