import type { AvroCodec } from "../../../../formats/containers/avro-container-writer.ts";
import type { Reporter } from "../../../contracts/reporter.ts";
import { choice, flag, integer, Key, refuse, type Settings, text } from "../../../keys/keys.ts";
import { type FileFormat, type FormatChooser, fixedFormat } from "./encoder.ts";
import { type AvroOptions, avroEvents, bodyText, headerAndText } from "./file-formats.ts";
import type { HdfsAccess } from "./schema-fetcher.ts";

type Serializer = "text" | "header_and_text" | "json" | "avro_event" | "avro_bodies";

const AVRO_BODIES_CLASS = "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder";

const aliases: Record<string, Serializer> = {
  "org.apache.flume.serialization.BodyTextEventSerializer$Builder": "text",
  "org.apache.flume.serialization.HeaderAndBodyTextEventSerializer$Builder": "header_and_text",
  "org.apache.flume.serialization.FlumeEventAvroEventSerializer$Builder": "avro_event",
  [AVRO_BODIES_CLASS]: "avro_bodies",
};

const { spec } = choice<Serializer>(
  `How an event is written: its body, its headers and body as text or as a line of JSON, or both in an Avro container. With ${AVRO_BODIES_CLASS}, each body is one record of an Avro container.`,
  ["text", "header_and_text", "json", "avro_event"],
  { aliases },
);

const keys = {
  serializer: new Key({
    ...spec,
    parse: (value) =>
      /^\w+(\.[\w$]+)+$/.test(value) && !(value in aliases)
        ? refuse(`a Java class that howdah does not have. Use ${spec.expects}`)
        : spec.parse(value),
  }).default("text"),
  "serializer.appendNewline": flag("Whether the text serializers end each event with a newline.").default(
    true,
  ),
  "serializer.compressionCodec": choice<AvroCodec>(
    "How the blocks of an Avro container are compressed.",
    ["null", "deflate", "snappy"],
    { notBuilt: ["bzip2", "xz", "zstandard"] },
  ).default("null"),
  "serializer.syncIntervalBytes": integer(
    "Bytes of bodies at which a block of an Avro container ends. One also ends with each batch.",
    { min: 1 },
  ).default(2_048_000),
  "serializer.schemaURL": text(
    "For AvroEventSerializer: the schema of events whose headers name none, at an hdfs:, file: or http(s): address.",
  ).optional(),
  "serializer.allowedSchemaURLs": new Key({
    help: "For AvroEventSerializer: the addresses under which the header flume.avro.schema.url may point, beside schemaURL and the sink's own HDFS.",
    expects: "addresses, separated by blanks or commas",
    parse: (value) =>
      value
        .split(/[\s,]+/)
        .filter(Boolean)
        .map(parsePrefix),
  }).optional(),
};

function parsePrefix(text: string): URL {
  const url = URL.parse(text);
  if (url && /^(https?|hdfs|file):\//.test(url.href) && !/[?#*@]/.test(text)) return url;
  return refuse("but each must be a folder such as https://host/schemas/, with no user, query or wildcard");
}

type Prefixed<Prefix extends string, T> = { [Name in keyof T & string as `${Prefix}${Name}`]: T[Name] };

export type SerializerSettings = Settings<typeof keys>;

/** The HDFS sink has these keys as they are, and `file_roll` has them after `sink.`. */
export function serializerKeys<Prefix extends string>(prefix: Prefix): Prefixed<Prefix, typeof keys> {
  const entries = Object.entries(keys).map(([name, key]) => [prefix + name, key]);
  return Object.fromEntries(entries);
}

/** Which of those keys the chosen serializer reads. */
export function serializerKeysInUse(
  prefix: string,
  serializer: Serializer | undefined,
): Record<string, boolean> {
  const isAvro = serializer === "avro_event" || serializer === "avro_bodies";
  return {
    [`${prefix}serializer.appendNewline`]: serializer === "text" || serializer === "header_and_text",
    [`${prefix}serializer.compressionCodec`]: isAvro,
    [`${prefix}serializer.syncIntervalBytes`]: isAvro,
    [`${prefix}serializer.schemaURL`]: serializer === "avro_bodies",
    [`${prefix}serializer.allowedSchemaURLs`]: serializer === "avro_bodies",
  };
}

export function withoutPrefix<Prefix extends string>(
  prefix: Prefix,
  settings: Prefixed<Prefix, SerializerSettings>,
): SerializerSettings {
  const entries = Object.keys(keys).map((name) => [name, Reflect.get(settings, prefix + name)]);
  return Object.fromEntries(entries);
}

/** `wrap` can compress the serializer's output. */
export async function serializerFormats(
  settings: SerializerSettings,
  hdfs: HdfsAccess,
  report: Reporter,
  wrap: (format: FileFormat) => FileFormat = (format) => format,
): Promise<FormatChooser> {
  if (settings.serializer === "json")
    return fixedFormat(wrap((await import("./json-lines.ts")).jsonLines(report)));
  if (settings.serializer !== "avro_bodies") return fixedFormat(wrap(formatOf(settings)));
  const { AvroSchemas } = await import("./avro-schemas.ts");
  const schemas = new AvroSchemas({
    ...avroOptionsOf(settings),
    defaultUrl: settings["serializer.schemaURL"],
    allowedPrefixes: settings["serializer.allowedSchemaURLs"] ?? [],
    hdfs,
  });
  return async (batch) =>
    (await schemas.split(batch)).map(([found, events]) => [
      "code" in found ? found : { schema: found.schema, format: wrap(found.format) },
      events,
    ]);
}

function avroOptionsOf(settings: SerializerSettings): AvroOptions {
  return {
    codec: settings["serializer.compressionCodec"],
    blockBytes: settings["serializer.syncIntervalBytes"],
  };
}

/** For the serializers that are always loaded. */
function formatOf(settings: SerializerSettings): FileFormat {
  const newline = settings["serializer.appendNewline"];
  if (settings.serializer === "text") return bodyText(newline);
  if (settings.serializer === "header_and_text") return headerAndText(newline);
  return avroEvents(avroOptionsOf(settings));
}

export function compresses(settings: SerializerSettings): boolean {
  return settings.serializer.startsWith("avro") && settings["serializer.compressionCodec"] !== "null";
}
