import type { Reporter } from "../../contracts/reporter.ts";
import { partitionName, type TopicPartition } from "../partitions.ts";
import type { Fetched } from "./fetcher.ts";

const MAX_NAMED = 20;

export function describeShare(partitions: readonly TopicPartition[], group: string): string {
  const more = partitions.length > MAX_NAMED ? ` and ${partitions.length - MAX_NAMED} more` : "";
  const names = partitions.slice(0, MAX_NAMED).map(partitionName).join(", ") || "no partition so far";
  return `Reads ${names}${more} in group ${group}.`;
}

/** For a fetch whose offset was out of range. */
export function reportJump(report: Reporter, fetched: Fetched): void {
  const { from, end } = fetched;
  const name = partitionName(fetched);
  if (end > from) {
    report.count("KafkaRecordsLostCount", end - from);
    report.gaveUp(
      `Retention deleted ${end - from} records of ${name} before they were read: offsets ${from} to ${end - 1}. Reading goes on at ${end}. Raise the topic's retention.`,
    );
  } else {
    report.warn(
      `${name} ends before offset ${from}, so it was made anew or lost records. It is read again from offset ${end}, which may repeat events.`,
    );
  }
}
