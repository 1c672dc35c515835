/** What is sent through a closed port is dropped, and the memory that went with it is freed. */
let nowhere: InstanceType<typeof MessageChannel>["port1"] | undefined;

/** Smaller buffers may be cut from a pool that others use too. */
const LEAST_FREED_BYTES = 16 * 1024;

/**
 * Frees those of `buffers` that have their memory to themselves. They, and all views of them, become empty.
 * Left to V8, they pile up to 64 MB, each on memory that is new to the caches, and then cost a full collection.
 */
export function freeBuffers(buffers: readonly Buffer[]): void {
  const whole = buffers.filter(
    ({ length, buffer }) => length >= LEAST_FREED_BYTES && length === buffer.byteLength,
  );
  if (whole.length === 0) return;
  if (!nowhere) {
    nowhere = new MessageChannel().port1;
    nowhere.close();
  }
  nowhere.postMessage(null, [...new Set(whole.map(({ buffer }) => buffer as ArrayBuffer))]);
}
