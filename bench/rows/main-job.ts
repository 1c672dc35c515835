import { baseline } from "../agents.ts";
import { mainJobContenders } from "../main-job.ts";
import type { Row } from "../row.ts";

export default {
  title: "spooldir → Avro hop → real HDFS: 200-byte lines, batches of 1,000, memory channels",
  unit: "events",
  size: 2_000_000,
  targets: baseline
    ? [{ work: "The main job on memory channels", times: 1 }]
    : [
        { work: "The main job on memory channels", times: 30 },
        { work: "Peak memory of each agent, memory channels", figure: "memory", times: 3 },
      ],
  start: (stage) => mainJobContenders(stage, "memory", 0.25),
} satisfies Row;
