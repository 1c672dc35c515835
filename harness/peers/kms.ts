import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { untilListening } from "../listening.ts";
import { freePort } from "../ports.ts";
import { type JavaOptions, type JavaProcess, startJava } from "./java.ts";
import { type HadoopConfig, writeSiteFile } from "./java-hdfs.ts";
import type { Kdc } from "./kdc.ts";

export const PROVIDER_KEY = "hadoop.security.key.provider.path";

export interface KmsOptions {
  /** By name, each key's length in bits and its cipher. Default: one of 128 bits, named `key`. */
  keys?: Record<string, [bits: number, cipher?: string]>;
  /** Turns Kerberos on. `flume` may act for `bob`. */
  kdc?: Kdc;
  /** Turns TLS on, with the content of `ssl-server.xml`. */
  ssl?: HadoopConfig;
  /** The content of `kms-acls.xml`. */
  acls?: HadoopConfig;
}

export type Kms = Awaited<ReturnType<typeof startKms>>;

/** Starts Hadoop's KMS on loopback. */
export async function startKms({ keys = { key: [128] }, kdc, ssl, acls = {} }: KmsOptions = {}) {
  const dir = await mkdtemp(join(tmpdir(), "howdah-kms-"));
  const port = await freePort();
  const store = `jceks://file@${dir}/keys.jceks`;
  const login = await kdc?.addPrincipal("HTTP/localhost");
  const settings = {
    "http.host": "127.0.0.1",
    "http.port": port,
    "key.provider.uri": store,
    "key.authorization.enable": false,
    "ssl.enabled": ssl !== undefined,
    "proxyuser.flume.hosts": "*",
    "proxyuser.flume.users": "bob",
    ...(login && {
      "authentication.type": "kerberos",
      "authentication.kerberos.principal": login.principal,
      "authentication.kerberos.keytab": login.keytab,
    }),
  };
  const site = Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [`hadoop.kms.${key}`, value]),
  );
  await writeSiteFile(join(dir, "kms-site.xml"), site);
  await writeSiteFile(join(dir, "kms-acls.xml"), acls);
  await writeSiteFile(join(dir, "ssl-server.xml"), ssl ?? {});
  await writeSiteFile(join(dir, "core-site.xml"), {
    "hadoop.security.authentication": kdc ? "kerberos" : "simple",
    "hadoop.http.temp.dir": join(dir, "jetty"),
  });

  let java: JavaProcess;
  async function start() {
    java = await startJava({
      peer: "kms",
      main: "KeyServer",
      args: [
        store,
        ...Object.entries(keys).flatMap(([name, [bits, cipher]]) => [
          name,
          cipher ?? "AES/CTR/NoPadding",
          `${bits}`,
        ]),
      ],
      confDir: dir,
      jvmFlags: [
        ...["--add-opens", "java.base/java.lang=ALL-UNNAMED", "-Dlog4j.configuration=log4j.properties"],
        `-Dkms.config.dir=${dir}`,
        ...(kdc?.jvmFlags ?? []),
      ],
    });
    await untilListening(port, java);
  }
  async function stop() {
    await java.stop("SIGKILL");
    await rm(dir, { recursive: true, force: true });
  }
  await start();
  return {
    uri: `kms://${ssl ? "https" : "http"}@localhost:${port}/kms`,
    port,
    /** Kills it for as long as `during` runs. */
    async away(during: () => Promise<unknown>) {
      await java.stop("SIGKILL");
      await during().finally(start);
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

/** Makes each of these empty folders an encryption zone, with the key that it names. It takes the superuser. */
export async function createZones(
  config: HadoopConfig,
  zones: Record<string, string>,
  options: JavaOptions = {},
) {
  await using java = await startJava({ peer: "hadoop", main: "HdfsClient", ...options });
  for (const [path, key] of Object.entries(zones)) await java.ask("encrypt", [config, path, key]);
}
