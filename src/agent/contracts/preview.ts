/**
 * What `howdah try` asks of a component. A preview is built from the parts that the running component uses, without
 * those that listen, connect or write, so that it cannot give another answer than the agent would.
 */
import type { EventBatch, FlumeEvent } from "../../flume/events/batch.ts";
import type { OriginOf, Reason, Rejection } from "./rejection.ts";
import type { Reporter } from "./reporter.ts";

/** What a source would read or be sent. */
export interface Sample {
  readonly bytes: Buffer;
  /** The absolute path of its file, if it has one. */
  readonly path: string | undefined;
  /** Those that a sender would add. */
  readonly headers: ReadonlyMap<string, string>;
}

export interface SampleEvents {
  readonly batch: EventBatch;
  readonly origin?: OriginOf | undefined;
  readonly rejected?: readonly Rejection[] | undefined;
}

export interface SourcePreview {
  /** For a source that reads files: where it looks, and the files that are there now. */
  readonly files?: { readonly where: string; readonly paths: readonly string[] };
  read(sample: Sample): AsyncIterable<SampleEvents> | Iterable<SampleEvents>;
}

export interface Destination {
  /** A file, a topic or a receiver. */
  readonly where: string;
  /** For an RPC sink: each `host:port` that may get the event. */
  readonly receivers?: readonly string[];
  /** For a channel that does not keep all of an event: what its sinks get. */
  readonly kept?: FlumeEvent;
}

/** Says where the one event of a batch would go, or why it would be set aside. It reports what is amiss on the way. */
export type DestinationPreview = (
  event: EventBatch,
  report: Reporter,
) => Destination | Reason | Promise<Destination | Reason>;

/** Why an interceptor or a selector did what it did with an event. */
export interface Explanation {
  readonly text: string;
  /** Whether it is more likely a mistake than what the config means. */
  readonly isWarning?: boolean;
}
