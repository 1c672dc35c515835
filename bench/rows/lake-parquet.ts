import { join } from "node:path";
import { startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { startMainJob } from "../../harness/peers/main-job.ts";
import { agents, tuning } from "../agents.ts";
import { lakeContender } from "../lake.ts";
import type { Row } from "../row.ts";

export default {
  title:
    "JSON lines from a file to zstd Parquet on HDFS, beside howdah's plain main job, both on file channels",
  unit: "events",
  size: 2_000_000,
  targets: [{ work: "JSON lines to zstd Parquet, exactly once", times: 0.5 }],
  async start(stage) {
    const hdfs = stage.use(await startJavaHdfs({ tuning, fsync: true }));
    const job = stage.use(await startMainJob(agents.howdah, hdfs, join(stage.dir, "plain"), "file"));
    return [
      await lakeContender(stage, { hdfs, buckets: 1, linesPerFile: 250_000 }),
      { name: "plain main job", processes: job.agents, round: job.ship, check: job.finishAndCheck },
    ];
  },
} satisfies Row;
