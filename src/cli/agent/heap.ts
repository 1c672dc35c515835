import { setFlagsFromString } from "node:v8";

/** Suits V8's garbage collector to an agent, which has a small heap and moves its events in buffers outside it. */
export function tuneHeap(): void {
  // V8 counts those against the heap's small allowance, and so would mark the whole heap after each 20 MB of them.
  setFlagsFromString("--heap-growing-percent=300");
  // A young generation that stays small frees them sooner, and itself takes 30 MB less.
  setFlagsFromString("--semi-space-growth-factor=1");
  // So little of it survives that waking threads to share the work costs more than the work.
  setFlagsFromString("--no-parallel-scavenge");
}
