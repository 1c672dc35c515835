import { join } from "node:path";
import { type ConnectOptions, connect } from "../../src/hdfs/index.ts";
import { startJava } from "./java.ts";
import { type HadoopConfig, type JavaHdfsOptions, startJavaHdfs, writeSiteFiles } from "./java-hdfs.ts";
import type { Kdc } from "./kdc.ts";

export const SUITES_KEY = "dfs.encrypt.data.transfer.cipher.suites";
export const AES = { [SUITES_KEY]: "AES/CTR/NoPadding" };

/** The keys that put both IPC and data transfer at these levels. */
export const protectedBy = (levels: string) => ({
  "hadoop.rpc.protection": levels,
  "dfs.data.transfer.protection": levels,
});

export type SecureHdfs = Awaited<ReturnType<typeof startSecureHdfs>>;

/**
 * A real HDFS with Kerberos and block tokens on, in which anybody may write under `/`. `shared` is for both the
 * servers and the site files in `confDir`. The principal `flume` may act for `bob`.
 */
export async function startSecureHdfs(kdc: Kdc, shared: HadoopConfig, options: JavaHdfsOptions = {}) {
  const service = await kdc.addPrincipal("hdfs/localhost");
  const security = {
    "hadoop.security.authentication": "kerberos",
    "dfs.namenode.kerberos.principal": service.principal,
    ...shared,
  };
  const config = {
    ...security,
    "dfs.block.access.token.enable": true,
    "dfs.namenode.keytab.file": service.keytab,
    "dfs.datanode.kerberos.principal": service.principal,
    "dfs.datanode.keytab.file": service.keytab,
    "dfs.web.authentication.kerberos.principal": service.principal,
    "ignore.secure.ports.for.testing": true,
    "hadoop.proxyuser.flume.hosts": "*",
    "hadoop.proxyuser.flume.users": "bob",
    ...options.config,
  };
  const hdfs = await startJavaHdfs({ ...options, config, jvmFlags: kdc.jvmFlags });
  const clientConfig = { ...hdfs.clientConfig, ...security };
  const confDir = await writeSiteFiles(join(hdfs.confDir, "secure"), clientConfig);
  const connectAs = (options: ConnectOptions) => connect(undefined, { confDir, ...options });
  await using superuser = await connectAs({ kerberos: service });
  await superuser.chmod("/", 0o777);
  return { ...hdfs, confDir, clientConfig, service, connect: connectAs };
}

/** Java's client, logged in as `user`. See `SecureClient.java`. */
export async function startSecureClient(kdc: Kdc, { confDir }: SecureHdfs, user) {
  const env = { KRB5CCNAME: await kdc.kinit(user) };
  const java = await startJava({
    peer: "hadoop",
    main: "SecureClient",
    confDir,
    env,
    jvmFlags: kdc.jvmFlags,
  });
  return {
    async read(pattern: string, tokenFile?: string) {
      const [owner, blocks, bytes] = await java.ask(tokenFile ? "readWithTokens" : "read", [
        pattern,
        tokenFile ?? "",
      ]);
      return { owner: String(owner), blocks: Number(String(blocks)), bytes };
    },
    fetchTokens: (file: string, format: string) => java.ask("fetchTokens", [file, format.toUpperCase()]),
    [Symbol.asyncDispose]: () => java[Symbol.asyncDispose](),
  };
}
