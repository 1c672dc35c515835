import { posix } from "node:path";
import { EventBatch } from "../../../../flume/events/batch.ts";
import { AsideAnnouncer } from "../../../aside/announcer.ts";
import { encodeRecord, SINK_RECORDS_SUFFIX } from "../../../aside/record.ts";
import type { Reason } from "../../../contracts/rejection.ts";
import type { SinkContext } from "../../../contracts/sink.ts";
import type { ChosenFormat, FormatChooser } from "../formats/encoder.ts";
import { bodyText } from "../formats/file-formats.ts";
import type { AfterCommit, Bucket, BucketRouting } from "./bucket.ts";
import { type FileName, FileNames } from "./file-names.ts";
import type { TimeRange } from "./time-range.ts";

/** Where a sink puts events. A stem is the start of a path that all the files of a bucket have in common. */
export interface FileLayout {
  /** For dead letters: the events that can never be written. */
  readonly asideFolder: string;
  /** What goes before a path to make it a URI. It is empty for Hadoop's default file system. */
  readonly fileSystem: string;
  /** Gives each event's stem, or why it can have none. */
  route(batch: EventBatch, afterCommit: AfterCommit): [string | Reason, EventBatch][];
  /** For a stem that the latest `route` gave. */
  timeRangeOf?(stem: string): TimeRange | undefined;
  nextName(stem: string, tag?: string): FileName;
  /** Called with the reason when the store refuses to create a file. One in `asideFolder` has no stem. */
  onRefused?(stem: string | undefined, error: unknown): void;
}

/**
 * Gives each pair of a stem and a format a bucket. An event that lacks either becomes a dead letter, which has a bucket
 * too, and so is committed with its batch like any other event.
 */
export class Bucketer implements BucketRouting {
  readonly #layout: FileLayout;
  readonly #chooseFormat: FormatChooser;
  readonly #context: SinkContext;
  readonly #announcer: AsideAnnouncer;
  readonly #aside: Bucket;

  constructor(layout: FileLayout, chooseFormat: FormatChooser, context: SinkContext) {
    const names = new FileNames({ suffix: SINK_RECORDS_SUFFIX, inUsePrefix: "_", inUseSuffix: ".tmp" });
    this.#layout = layout;
    this.#chooseFormat = chooseFormat;
    this.#context = context;
    this.#announcer = new AsideAnnouncer(context.report);
    this.#aside = {
      key: "",
      isSetAside: true,
      format: bodyText(false),
      nextName: (tag) => names.next(posix.join(layout.asideFolder, "FlumeData"), tag),
      onRefused: (error) => layout.onRefused?.(undefined, error),
    };
    context.report.count("EventSetAsideCount", 0);
  }

  async route(batch: EventBatch, afterCommit: AfterCommit): Promise<[Bucket, EventBatch][]> {
    const buckets = (await this.#chooseFormat(batch, afterCommit)).flatMap(([chosen, events]) =>
      "code" in chosen
        ? [this.#setAside(events, chosen, afterCommit)]
        : this.#byStem(events, chosen, afterCommit),
    );
    if (buckets.some(([bucket]) => bucket.isSetAside)) {
      // So that `howdah aside` still finds the folder after the sink's path has changed.
      await this.#context.exit.remember(this.#layout.fileSystem + this.#layout.asideFolder);
    }
    return buckets;
  }

  #byStem(
    batch: EventBatch,
    { format, schema }: ChosenFormat,
    afterCommit: AfterCommit,
  ): [Bucket, EventBatch][] {
    const layout = this.#layout;
    return layout.route(batch, afterCommit).map(([stem, events]) => {
      if (typeof stem !== "string") return this.#setAside(events, stem, afterCommit);
      const bucket: Bucket = {
        key: schema === undefined ? stem : `${stem}\0${schema}`,
        timeRange: layout.timeRangeOf?.(stem),
        isSetAside: false,
        format,
        nextName: (tag) => layout.nextName(stem, tag),
        onRefused: (error) => layout.onRefused?.(stem, error),
      };
      return [bucket, events];
    });
  }

  #setAside(events: EventBatch, reason: Reason, afterCommit: AfterCommit): [Bucket, EventBatch] {
    const { name, channelName } = this.#context;
    const entry = { component: { kind: "sink", name } as const, reason, origin: { channel: channelName } };
    afterCommit(() => this.#announcer.announce(entry, this.#layout.asideFolder, events.length));
    const records = Array.from(events, (event) => ({ body: encodeRecord({ ...entry, event }) }));
    return [this.#aside, EventBatch.from(records)];
  }
}
