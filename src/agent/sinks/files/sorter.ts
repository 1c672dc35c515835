import type { EventBatch } from "../../../flume/event-batch.ts";
import type { SinkContext } from "../../component.ts";
import type { FileSinkOptions } from "./file-sink.ts";
import type { Format } from "./formats.ts";
import { avroOptionsOf, formatOf, type SerializerSettings } from "./serializers.ts";
import type { Bucket } from "./sink-file.ts";

/** Where a sink puts events. A stem is what the names of a series of files have in common. */
export interface Layout {
  route(batch: EventBatch): [stem: string, events: EventBatch][];
  /** The stem for events that cannot be written. `reason` completes "because …". */
  setAside(reason: string): string;
  isSetAside(stem: string): boolean;
  nextName(stem: string): ReturnType<Bucket["nextName"]>;
  onRefused?(stem: string, error: unknown): void;
}

type Sort = FileSinkOptions["sort"];

/** Warns once of each reason for setting events aside. */
export function setAsideWarner({ report }: SinkContext): (reason: string, folder: string) => void {
  const reasons = new Set<string>();
  return (reason, folder) => {
    if (reasons.has(reason)) return;
    reasons.add(reason);
    report.warn(`Some events go to ${folder}, because ${reason}.`);
  };
}

export function sortInto(layout: Layout, format: Format): Sort {
  return (batch) => layout.route(batch).map(([stem, events]) => [bucketOf(layout, stem, format), events]);
}

/** `wrap` can compress the serializer's output. */
export async function sortSerialized(
  layout: Layout,
  settings: SerializerSettings,
  { hadoopConf }: SinkContext,
  wrap: (format: Format) => Format = (format) => format,
): Promise<Sort> {
  const format = wrap(formatOf(settings));
  if (settings.serializer !== "avro_bodies") return sortInto(layout, format);
  const { AvroSchemas } = await import("./avro-schemas.ts");
  const defaultUrl = settings["serializer.schemaURL"];
  const schemas = new AvroSchemas({ ...avroOptionsOf(settings), defaultUrl, hadoopConf });
  return async (batch) =>
    (await schemas.sort(batch)).flatMap(([schema, events]): [Bucket, EventBatch][] =>
      typeof schema === "string"
        ? [[bucketOf(layout, layout.setAside(schema), format), events]]
        : layout
            .route(events)
            .map(([stem, share]) => [bucketOf(layout, stem, wrap(schema.format), schema.text), share]),
    );
}

function bucketOf(layout: Layout, stem: string, format: Format, schema?: string): Bucket {
  return {
    key: schema === undefined ? stem : `${stem}\0${schema}`,
    isSetAside: layout.isSetAside(stem),
    format,
    nextName: () => layout.nextName(stem),
    onRefused: (error) => layout.onRefused?.(stem, error),
  };
}
