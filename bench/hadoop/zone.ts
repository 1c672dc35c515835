/** Rows on files in an encryption zone, with AES-128 and a real KMS. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { startJavaHdfs, writeSiteFiles } from "../../harness/peers/java-hdfs.ts";
import { createZones, PROVIDER_KEY, startKms } from "../../harness/peers/kms.ts";
import { tuning } from "../agents.ts";
import type { Contender, Row } from "../row.ts";
import { clusterAt, contender } from "./contests.ts";
import type { Workload } from "./workloads.ts";

export function inZone(what: string, workload: Workload): Row {
  return {
    title: `three clients on real HDFS, in an encryption zone: ${what}`,
    targets: [{ work: `HDFS client in a zone: ${what}`, times: 0.9 }],
    unit: workload.unit,
    size: workload.size,
    async start(stage) {
      const kms = stage.use(await startKms());
      const config = { "dfs.client-write-packet-size": 256 * 1024, [PROVIDER_KEY]: kms.uri };
      const hdfs = stage.use(await startJavaHdfs({ tuning, fsync: true, config }));
      await createZones(hdfs.clientConfig, { "/": "key" });
      const cluster = await clusterAt(new URL(hdfs.uri).host, hdfs.dataNodeDirs[0], hdfs.java, stage);
      assert.ok((await cluster.fs.stat("/")).isEncrypted);
      // hdfs-native finds the KMS only in its own configuration.
      const confDir = await writeSiteFiles(join(stage.dir, "conf"), { [PROVIDER_KEY]: kms.uri });
      const withKms = { ...cluster, clientOptions: { env: { HADOOP_CONF_DIR: confDir } } };
      const contenders: Contender[] = [];
      for (const name of ["howdah", "java", "hdfs-native"])
        contenders.push(await contender(name, withKms, workload, stage));
      return contenders;
    },
  };
}
