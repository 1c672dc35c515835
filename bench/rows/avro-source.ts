import { avroSourceContenders } from "../avro-source.ts";
import type { Row } from "../row.ts";

export default {
  title: "Flume's SDK → Avro source → memory channel → null sink, in batches of 100",
  unit: "events",
  size: 2_000_000,
  targets: [{ work: "Avro source: CPU per event", figure: "cpu", times: 4 }],
  start: (stage) => avroSourceContenders(stage, "memory"),
} satisfies Row;
