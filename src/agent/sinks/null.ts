import { defineSink, type Sink } from "../contracts/sink.ts";
import { integer } from "../keys/keys.ts";

export default defineSink({
  summary: "Discards events.",
  keys: {
    batchSize: integer("The most events in one commit.", { min: 1 }).default(100),
    logEveryNEvents: integer("The count so far is logged each time it passes a multiple of this.", {
      min: 1,
    }).default(10_000),
  },
  batchSizeKey: "batchSize",
  open({ batchSize, logEveryNEvents }, { report }): Sink {
    let count = 0;
    return {
      batchSize,
      // Commits that overlap share a file channel's sync.
      maxInFlight: 32,
      async deliver({ batch }): Promise<void> {
        count += batch.length;
        if (count % logEveryNEvents < batch.length) report.info(`Discarded ${count} events.`);
      },
      close: async () => {},
    };
  },
});
