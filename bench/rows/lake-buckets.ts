import { startCluster } from "howdah/cluster";
import { lakeContender } from "../lake.ts";
import type { Row } from "../row.ts";

export default {
  title:
    "JSON lines to zstd Parquet on the embedded cluster, each batch of 1,000 going to ten of 200 open buckets",
  unit: "events",
  size: 1_000_000,
  ceilings: [{ work: "Parquet with 200 open buckets", unit: "MB", under: 400 }],
  async start(stage) {
    const hdfs = stage.use(await startCluster());
    return [await lakeContender(stage, { hdfs, buckets: 200, linesPerFile: 5000 })];
  },
} satisfies Row;
