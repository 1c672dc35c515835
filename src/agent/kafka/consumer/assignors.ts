/** Java's range and round-robin assignors. Whichever member leads the group runs one for all. */
import type { TopicPartition } from "../partitions.ts";

export type AssignorName = "range" | "roundrobin";

/** The topics of each member, by its id. */
export type Subscriptions = ReadonlyMap<string, readonly string[]>;

/** `sizes` has the number of partitions of each topic that exists. */
export function assign(
  assignor: AssignorName,
  subscriptions: Subscriptions,
  sizes: ReadonlyMap<string, number>,
): Map<string, TopicPartition[]> {
  const members = [...subscriptions.keys()].sort();
  const shares = new Map(members.map((member) => [member, [] as TopicPartition[]]));
  let last = "";
  for (const topic of [...sizes.keys()].sort()) {
    const takers = members.filter((member) => subscriptions.get(member)?.includes(topic));
    const size = takers.length === 0 ? 0 : (sizes.get(topic) as number);
    const ranges = takers.flatMap((member, index) =>
      Array<string>(Math.ceil((size - index) / takers.length)).fill(member),
    );
    for (let partition = 0; partition < size; partition++) {
      const next = assignor === "range" ? ranges[partition] : takers.find((member) => member > last);
      last = next ?? (takers[0] as string);
      shares.get(last)?.push({ topic, partition });
    }
  }
  return shares;
}
