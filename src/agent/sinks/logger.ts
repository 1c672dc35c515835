import { defineSink, type Sink } from "../contracts/sink.ts";
import { integer } from "../keys/keys.ts";
import { formatHeaders } from "./header-text.ts";

const BYTES_PER_ROW = 16;

export default defineSink({
  summary: "Writes each event's headers and the start of its body to the agent's log.",
  keys: {
    maxBytesToLog: integer("How much of each body is shown, in hexadecimal and as text.").default(16),
  },
  open: ({ maxBytesToLog }, { report }): Sink => ({
    batchSize: 100,
    async deliver({ batch }): Promise<void> {
      for (const { headers, body } of batch) {
        report.info(
          `Event: { headers:${formatHeaders(headers)} body:${dump(body.subarray(0, maxBytesToLog))} }`,
        );
      }
    },
    close: async () => {},
  }),
});

/** One row of a hex dump, however long, so that an event takes one line. */
function dump(bytes: Buffer): string {
  if (bytes.length === 0) return "";
  const hex = bytes.toString("hex").toUpperCase().replace(/../g, "$& ");
  return ` ${hex.padEnd(BYTES_PER_ROW * 3)}${bytes.toString("latin1").replace(/[^ -~]/g, ".")}`;
}
