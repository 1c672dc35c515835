import { setImmediate } from "node:timers/promises";
import { EventBatch } from "../../flume/events/batch.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import { integer, noEffect } from "../keys/keys.ts";

/** A channel with room never makes a put wait, so the rest of the agent needs to be given its turns. */
const EVENTS_PER_TURN = 1000;

const neverPauses = noEffect("it goes on as soon as the channel has room");

export default defineSource({
  summary: "Makes events whose bodies count up from 0, for trying a flow out.",
  keys: {
    batchSize: integer("The events in one batch.", { min: 1 }).default(1),
    totalEvents: integer("How many events to make; with no end if unset.").optional(),
    backoffSleepIncrement: neverPauses,
    maxBackoffSleep: neverPauses,
  },
  batchSizeKey: "batchSize",
  canReadAgain: true,
  open({ batchSize, totalEvents = Infinity }, { output, report }): Source {
    let next = 0;
    return {
      async run(signal): Promise<void> {
        while (next < totalEvents) {
          const length = Math.min(batchSize, totalEvents - next);
          const batch = EventBatch.from(Array.from({ length }, (_, at) => ({ body: String(next + at) })));
          // Backpressure: it waits for room until the source is stopped.
          await output.put(batch, { signal, timeoutMs: Infinity });
          if (batchSize > 1) report.count("AppendBatchAcceptedCount");
          report.working("Storing events again.");
          next += length;
          if (next % EVENTS_PER_TURN < length) await setImmediate();
        }
      },
    };
  },
});
