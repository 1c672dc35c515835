import type { DestinationPreview } from "../../contracts/preview.ts";
import type { Reason } from "../../contracts/rejection.ts";
import { EventConverter, type RecordFormat } from "./records.ts";

export function previewTopic(format: RecordFormat, isOrigin: (topic: string) => boolean): DestinationPreview {
  const converter = new EventConverter(format, isOrigin);
  return (event, report) => {
    const { runs, rejected } = converter.convert(event, () => false);
    const headers = event.headers(0);
    const [run] = runs;
    const named = format.topicHeader === undefined ? undefined : headers.get(format.topicHeader);
    const isOverridden = named !== undefined && named === run?.topic;
    for (const name of isOverridden ? [] : format.topic.headers) {
      if (!headers.get(name))
        report.warn(`It has no header ${name}, so %{${name}} in its topic gives nothing.`);
    }
    if (!run) return rejected.get(0) as Reason;
    const { topic, partition } = run;
    const where = `topic ${topic}${partition === undefined ? "" : `, partition ${partition}`}`;
    // Only the brokers can say whether the source reads this sink's cluster.
    return {
      where:
        named === undefined || isOverridden ? where : `${where}, or ${named} if it came from another cluster`,
    };
  };
}
