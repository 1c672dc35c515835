import { EventBatch } from "../../../flume/events/batch.ts";

/** Splits a batch by a key that is found for each event, keeping the order among those with the same key. */
export function splitBatch<Key>(batch: EventBatch, keyOf: (index: number) => Key): [Key, EventBatch][] {
  const runs = new Map<Key, EventBatch[]>();
  function endRun(key: Key, start: number, end: number): void {
    const run = batch.slice(start, end);
    if (!runs.get(key)?.push(run)) runs.set(key, [run]);
  }
  let key = keyOf(0);
  let start = 0;
  for (let index = 1; index < batch.length; index++) {
    const next = keyOf(index);
    if (next === key) continue;
    endRun(key, start, index);
    key = next;
    start = index;
  }
  endRun(key, start, batch.length);
  return Array.from(runs, ([shared, parts]) => [shared, EventBatch.concat(parts)]);
}
