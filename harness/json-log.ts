import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { seededBytes } from "./seeded.ts";

/** The `hdfs.columns` that hold every field of a line. */
export const JSON_LOG_COLUMNS =
  "time timestamp, n bigint, level string, app string from labels.app, status int, took double, trace string, message string";

const LINES_PER_CHUNK = 5000;
const START = Date.UTC(2024, 4, 6, 7);
const LEVELS = ["INFO", "INFO", "INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"];
const STATUSES = [200, 200, 200, 200, 201, 304, 404, 500];
const MESSAGES = [
  (id: number) => `GET /api/v2/orders/${id} answered from the cache`,
  (id: number) => `Stored the basket of customer ${id} in shard ${id % 64}`,
  (id: number) => `The query \\"top sellers\\" gave ${id % 1000} rows to user ${id}`,
  (id: number) => `Retrying payment ${id} after a timeout at 10.0.${id % 256}.7`,
];

/** A service's log as JSON lines of about 200 bytes, ten to the millisecond. `n` counts them, and `apps` take turns of `turn` lines. */
export function* jsonLog(lines: number, { first = 0, apps = 8, turn = 1 } = {}): Generator<Buffer> {
  for (let start = first; start < first + lines; start += LINES_PER_CHUNK) {
    const random = seededBytes(16 * LINES_PER_CHUNK, start);
    const line = (_: unknown, index: number) => {
      const [n, at] = [start + index, 16 * index];
      const time = new Date(START + n / 10).toISOString();
      const [level, status] = [LEVELS[random[at] % 8], STATUSES[random[at + 1] % 8]];
      const [took, trace] = [random.readUInt16LE(at + 2) / 100, random.toString("hex", at + 8, at + 16)];
      const message = MESSAGES[random[at + 4] % 4](random.readUIntLE(at + 5, 3));
      return `{"time":"${time}","n":${n},"level":"${level}","labels":{"app":"app-${Math.floor(n / turn) % apps}"},"status":${status},"took":${took},"trace":"${trace}","message":"${message}"}\n`;
    };
    yield Buffer.from(
      Array.from({ length: Math.min(LINES_PER_CHUNK, first + lines - start) }, line).join(""),
    );
  }
}

export const writeJsonLog = (path: string, ...what: Parameters<typeof jsonLog>): Promise<void> =>
  pipeline(jsonLog(...what), createWriteStream(path, { flush: true }));
