/** Rows on erasure-coded files: RS-6-3, on nine DataNodes in one JVM. */
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { groupsOf } from "../../harness/peers/block-groups.ts";
import { type JavaHdfs, startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { tuning } from "../agents.ts";
import type { Contender, Row } from "../row.ts";
import type { RunJob } from "./clients.ts";
import { clusterAt, contender } from "./contests.ts";
import type { Workload } from "./workloads.ts";

interface StripedRow {
  /** Go's client has no erasure coding. */
  peers: ("java" | "hdfs-native")[];
  times: number;
  /** How many of the nodes that have the file's data are stopped, once it is written. */
  lostNodes?: number;
}

async function stopDataHolders(hdfs: JavaHdfs, count: number): Promise<void> {
  const [group] = await groupsOf(hdfs, "/large");
  for (const { node } of group.slice(0, count)) await hdfs.stopDataNode(node);
}

export function onStripedFiles(
  what: string,
  workload: Workload,
  { peers, times, lostNodes = 0 }: StripedRow,
): Row {
  return {
    title: `clients on real HDFS, with RS-6-3: ${what}`,
    targets: [{ work: `HDFS client, erasure-coded: ${what}`, times }],
    unit: workload.unit,
    size: workload.size,
    async start(stage) {
      const config = { "dfs.client-write-packet-size": 256 * 1024 };
      const hdfs = stage.use(await startJavaHdfs({ dataNodes: 9, tuning, fsync: true, config }));
      const cluster = await clusterAt(
        new URL(hdfs.uri).host,
        dirname(hdfs.dataNodeDirs[0]),
        hdfs.java,
        stage,
      );
      await cluster.fs.setErasureCodingPolicy("/", "RS-6-3-1024k");
      const checking =
        (run: RunJob): RunJob =>
        async (job) => {
          const seconds = await run(job);
          assert.ok((await cluster.fs.stat(job.path)).isErasureCoded, "The file is replicated");
          return seconds;
        };
      const striped: Workload = {
        ...workload,
        async prepare(site, size) {
          await workload.prepare?.(site, size);
          if (lostNodes > 0) await stopDataHolders(hdfs, lostNodes);
        },
        round: (site, run, size) => workload.round(site, checking(run), size),
      };
      const contenders: Contender[] = [];
      for (const name of ["howdah", ...peers])
        contenders.push(await contender(name, cluster, striped, stage));
      return contenders;
    },
  };
}
