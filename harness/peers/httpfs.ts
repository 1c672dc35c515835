import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { untilListening } from "../listening.ts";
import { freePort } from "../ports.ts";
import { startJava } from "./java.ts";
import { type HdfsLocation, writeSiteFile } from "./java-hdfs.ts";

/** HttpFS calls the NameNode on behalf of its users, which these settings allow. */
export const FOR_HTTPFS = {
  [`hadoop.proxyuser.${userInfo().username}.hosts`]: "*",
  [`hadoop.proxyuser.${userInfo().username}.users`]: "*",
};

/** Starts Hadoop's HttpFS gateway on loopback, in front of a cluster. */
export async function startHttpFs({ confDir }: HdfsLocation) {
  const [dir, port] = [await mkdtemp(join(tmpdir(), "howdah-httpfs-")), await freePort()];
  await writeFile(join(dir, "httpfs-signature.secret"), "secret");
  await writeSiteFile(join(dir, "httpfs-site.xml"), {
    "httpfs.http.hostname": "127.0.0.1",
    "httpfs.http.port": port,
    "httpfs.hadoop.config.dir": confDir,
  });
  const java = await startJava({
    peer: "httpfs",
    main: "org.apache.hadoop.fs.http.server.HttpFSServerWebServer",
    confDir: dir,
    jvmFlags: [
      "--add-opens=java.base/java.lang=ALL-UNNAMED",
      ...["home", "config", "log", "temp"].map((name) => `-Dhttpfs.${name}.dir=${dir}`),
    ],
  });
  await untilListening(port, java);
  const stop = () => java.stop("SIGKILL").then(() => rm(dir, { recursive: true, force: true }));
  return { webhdfsUri: `webhdfs://127.0.0.1:${port}`, stop };
}
