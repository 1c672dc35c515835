import { EventBatch } from "../../flume/events/batch.ts";

/** The events for which `keeps` holds. It is asked once for each, in order. */
export function subset(batch: EventBatch, keeps: (index: number) => boolean): EventBatch {
  const runs: EventBatch[] = [];
  let start = 0;
  for (let index = 0; index <= batch.length; index++) {
    if (index < batch.length && keeps(index)) continue;
    if (index > start) runs.push(batch.slice(start, index));
    start = index + 1;
  }
  return EventBatch.concat(runs);
}
