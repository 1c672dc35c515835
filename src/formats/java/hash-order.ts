/**
 * Entries in the order in which Java's `HashMap` gives them, which is how its tools print them. `units` gives the
 * numbers that a key's hash is made of, and `capacity` is what the map was constructed with.
 */
export function inHashOrder<T>(
  entries: readonly T[],
  units: (entry: T) => Iterable<number>,
  capacity = 16,
): T[] {
  let buckets = 1;
  while (buckets < capacity || entries.length > 0.75 * buckets) buckets *= 2;
  function bucketOf(entry: T): number {
    let hash = 0;
    for (const unit of units(entry)) hash = (Math.imul(hash, 31) + unit) | 0;
    return (hash ^ (hash >>> 16)) & (buckets - 1);
  }
  return entries
    .map((entry) => ({ entry, bucket: bucketOf(entry) }))
    .sort((a, b) => a.bucket - b.bucket)
    .map(({ entry }) => entry);
}
