const SEED = 0x9747b28c;
const MULTIPLIER = 0x5bd1e995;

/** The hash of Java's producer. The library's computes it in bigints, which costs more than the rest of a send. */
export function murmur2(key: Uint8Array): number {
  const whole = key.length & ~3;
  const wordAt = (at: number): number =>
    (key[at] as number) | ((key[at + 1] ?? 0) << 8) | ((key[at + 2] ?? 0) << 16) | ((key[at + 3] ?? 0) << 24);
  let hash = SEED ^ key.length;
  for (let at = 0; at < whole; at += 4) {
    const mixed = Math.imul(wordAt(at), MULTIPLIER);
    hash = Math.imul(hash, MULTIPLIER) ^ Math.imul(mixed ^ (mixed >>> 24), MULTIPLIER);
  }
  if (whole < key.length) hash = Math.imul(hash ^ wordAt(whole), MULTIPLIER);
  hash = Math.imul(hash ^ (hash >>> 13), MULTIPLIER);
  return hash ^ (hash >>> 15);
}

export function partitionOfKey(key: Uint8Array, partitions: number): number {
  return (murmur2(key) & 0x7fffffff) % partitions;
}
