import { baseline } from "../agents.ts";
import { mainJobContenders } from "../main-job.ts";
import type { Row } from "../row.ts";

export default {
  title: "the main job on file channels: howdah exactly once, and Flume at least once",
  unit: "events",
  size: 2_000_000,
  targets: baseline
    ? [{ work: "The main job on file channels", times: 1 }]
    : [
        { work: "The main job on file channels", times: 35 },
        { work: "Peak memory of each agent, file channels", figure: "memory", times: 3 },
      ],
  start: (stage) => mainJobContenders(stage, "file", 0.2),
} satisfies Row;
