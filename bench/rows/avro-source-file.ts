import { avroSourceContenders } from "../avro-source.ts";
import type { Row } from "../row.ts";

export default {
  title: "Flume's SDK → Avro source → file channel → null sink, in batches of 100",
  unit: "events",
  size: 1_000_000,
  targets: [{ work: "Avro source: rate into a file channel", times: 4 }],
  start: (stage) => avroSourceContenders(stage, "file", 0.3),
} satisfies Row;
