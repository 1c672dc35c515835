import type { EventBatch } from "../../../flume/events/batch.ts";
import type { Destination } from "../../contracts/preview.ts";
import type { Reason } from "../../contracts/rejection.ts";
import type { AfterCommit, FormatChooser } from "./formats/encoder.ts";
import type { FileLayout } from "./routing/bucketer.ts";

const atOnce: AfterCommit = (action) => action();

/** The finished file that would hold an event. An Avro schema at an address is not fetched, and so not checked. */
export async function fileFor(
  event: EventBatch,
  layout: FileLayout,
  chooseFormat: FormatChooser,
  serializer: { serializer: string; "serializer.schemaURL": string | undefined } | undefined,
): Promise<Destination | Reason> {
  const headers = event.headers(0);
  const defaultUrl = headers.has("flume.avro.schema.literal")
    ? undefined
    : serializer?.["serializer.schemaURL"];
  const needsFetch =
    serializer?.serializer === "avro_bodies" &&
    (headers.get("flume.avro.schema.url") ?? defaultUrl) !== undefined;
  const format = needsFetch ? undefined : (await chooseFormat(event, atOnce))[0]?.[0];
  if (format && "code" in format) return format;
  const [[stem]] = layout.route(event, atOnce) as [[string | Reason, EventBatch]];
  if (typeof stem !== "string") return stem;
  const file = layout.fileSystem + layout.nextName(stem).target;
  return { where: needsFetch ? `${file}, if its body fits its Avro schema, which was not fetched` : file };
}
