import { posix } from "node:path";
import { EventBatch } from "../../../../flume/events/batch.ts";
import { AsideAnnouncer } from "../../../aside/announcer.ts";
import { encodeRecord, RECORDS_SUFFIX } from "../../../aside/record.ts";
import type { Reason } from "../../../contracts/rejection.ts";
import type { SinkContext } from "../../../contracts/sink.ts";
import type { Bucket } from "../append/sink-file.ts";
import type { AfterCommit, FileSinkOptions } from "../file-sink.ts";
import { bodyText, type FileFormat } from "../formats/file-formats.ts";
import type { HdfsAccess } from "../formats/schema-fetcher.ts";
import { avroOptionsOf, formatOf, type SerializerSettings } from "../formats/serializers.ts";
import { FileNames } from "./file-names.ts";

/** Where a sink puts events. A stem is what the names of a series of files have in common. */
export interface FileLayout {
  /** For the events that can never be written. */
  readonly asideFolder: string;
  /** What goes before a path to make it a URI. It is empty for Hadoop's default file system. */
  readonly fileSystem: string;
  /** Gives each event's stem, or why it can have none. */
  route(batch: EventBatch, afterCommit: AfterCommit): [string | Reason, EventBatch][];
  nextName(stem: string): ReturnType<Bucket["nextName"]>;
  /** Hears why a file could not be made. One in `asideFolder` has no stem. */
  onRefused?(stem: string | undefined, error: unknown): void;
}

type Sort = FileSinkOptions["sort"];
type Share = [Bucket, EventBatch];

/** Shares events out among buckets. Those that are set aside become records, which are stored like any event. */
export class Bucketer {
  readonly #layout: FileLayout;
  readonly #context: SinkContext;
  readonly #announcer: AsideAnnouncer;
  readonly #aside: Bucket;

  constructor(layout: FileLayout, context: SinkContext) {
    const names = new FileNames({ suffix: RECORDS_SUFFIX, inUsePrefix: "", inUseSuffix: ".tmp" });
    this.#layout = layout;
    this.#context = context;
    this.#announcer = new AsideAnnouncer(context.report);
    this.#aside = {
      key: "",
      isSetAside: true,
      format: bodyText(false),
      nextName: () => names.next(posix.join(layout.asideFolder, "FlumeData")),
      onRefused: (error) => layout.onRefused?.(undefined, error),
    };
  }

  into(format: FileFormat): Sort {
    return (batch, afterCommit) => this.#remembered(this.#route(batch, afterCommit, format));
  }

  /** `wrap` can compress the serializer's output. */
  async serialized(
    settings: SerializerSettings,
    hdfs: HdfsAccess,
    wrap: (format: FileFormat) => FileFormat = (format) => format,
  ): Promise<Sort> {
    if (settings.serializer !== "avro_bodies") return this.into(wrap(formatOf(settings)));
    const { AvroSchemas } = await import("../formats/avro-schemas.ts");
    const schemas = new AvroSchemas({
      ...avroOptionsOf(settings),
      defaultUrl: settings["serializer.schemaURL"],
      allowedPrefixes: settings["serializer.allowedSchemaURLs"] ?? [],
      hdfs,
    });
    return async (batch, afterCommit) =>
      this.#remembered(
        (await schemas.sort(batch)).flatMap(([schema, events]) =>
          "code" in schema
            ? [this.#setAside(events, schema, afterCommit)]
            : this.#route(events, afterCommit, wrap(schema.format), schema.text),
        ),
      );
  }

  #remembered(shares: Share[]): Share[] | Promise<Share[]> {
    if (!shares.some(([bucket]) => bucket.isSetAside)) return shares;
    const { fileSystem, asideFolder } = this.#layout;
    return this.#context.exit.remember(fileSystem + asideFolder).then(() => shares);
  }

  #route(batch: EventBatch, afterCommit: AfterCommit, format: FileFormat, schema?: string): Share[] {
    const layout = this.#layout;
    return layout.route(batch, afterCommit).map(([stem, events]) => {
      if (typeof stem !== "string") return this.#setAside(events, stem, afterCommit);
      const bucket: Bucket = {
        key: schema === undefined ? stem : `${stem}\0${schema}`,
        isSetAside: false,
        format,
        nextName: () => layout.nextName(stem),
        onRefused: (error) => layout.onRefused?.(stem, error),
      };
      return [bucket, events];
    });
  }

  #setAside(events: EventBatch, reason: Reason, afterCommit: AfterCommit): Share {
    const { name, channelName } = this.#context;
    const entry = { component: { kind: "sink", name } as const, reason, origin: { channel: channelName } };
    afterCommit(() => this.#announcer.announce(entry, this.#layout.asideFolder, events.length));
    const records = Array.from(events, (event) => ({ body: encodeRecord({ ...entry, event }) }));
    return [this.#aside, EventBatch.from(records)];
  }
}
