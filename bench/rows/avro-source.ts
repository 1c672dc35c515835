import { avroSourceContenders } from "../avro-source.ts";
import type { Row } from "../row.ts";

export default {
  title: "Flume's SDK → Avro source → memory channel → null sink, in batches of 100",
  unit: "events",
  size: 2_000_000,
  targets: [{ work: "CPU per event of an Avro source fed by Flume's SDK", figure: "cpu", times: 4 }],
  start: (stage) => avroSourceContenders(stage, "memory"),
} satisfies Row;
