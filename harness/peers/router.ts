import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../ports.ts";
import { startJava } from "./java.ts";
import type { HdfsLocation } from "./java-hdfs.ts";

const STORE = "org.apache.hadoop.hdfs.server.federation.store.driver.impl.StateStoreFileImpl";

/**
 * Starts Hadoop's router on loopback, in front of clusters that have one NameNode each. The first takes the paths
 * that no mount covers.
 */
export async function startRouter(
  clusters: Record<string, HdfsLocation>,
  mounts: Record<string, [cluster: string, folder: string]>,
) {
  const [dir, port] = [await mkdtemp(join(tmpdir(), "howdah-router-")), await freePort()];
  const names = Object.keys(clusters);
  const own = {
    "rpc-address": `127.0.0.1:${port}`,
    "rpc-bind-host": "127.0.0.1",
    "admin.enable": false,
    "http.enable": false,
    "safemode.enable": false,
    "store.driver.class": STORE,
    "store.driver.file.directory": dir,
    "default.nameserviceId": names[0],
    "monitor.namenode": names.join(),
    "monitor.localnamenode.enable": false,
    "heartbeat.interval": 1000,
    "namenode.heartbeat.jmx.interval": -1,
  };
  const config = {
    "dfs.nameservices": names.join(),
    ...Object.fromEntries([
      ...Object.entries(own).map(([key, value]) => [`dfs.federation.router.${key}`, value]),
      ...names.map((name) => [`dfs.namenode.rpc-address.${name}`, new URL(clusters[name].uri).host]),
    ]),
  };
  const java = await startJava({ peer: "router", main: "RouterPeer", logLevel: "error" });
  async function stop() {
    await java.stop("SIGKILL");
    await rm(dir, { recursive: true, force: true });
  }
  await java.ask("start", [config, ...Object.entries(mounts).flat(2)]);
  return { uri: `hdfs://127.0.0.1:${port}`, port, java, stop, [Symbol.asyncDispose]: stop };
}
