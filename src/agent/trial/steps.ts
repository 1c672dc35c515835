import type { FlumeEvent } from "../../flume/events/batch.ts";

/** What one component would do with an event. */
export interface TriedStep {
  readonly agent: string;
  readonly kind: "source" | "interceptor" | "selector" | "channel" | "sink";
  readonly name: string;
  readonly type: string;
  /** How many channels and hops lie before it. A step belongs to the last one that is less deep. */
  readonly depth: number;
  readonly outcome: "passed" | "delivered" | "dropped" | "set aside";
  /** A file, a topic or a receiver. */
  readonly destination?: string | undefined;
  /** Why it has that outcome. */
  readonly reason?: string | undefined;
  readonly warnings: readonly string[];
  /** The event as a source makes it, or as it leaves an interceptor or a channel. */
  readonly event?: FlumeEvent | undefined;
}

export interface TriedEvent {
  /** The sample's path, if it has one. */
  readonly file: string | undefined;
  /** Its first line in the sample, if the source keeps track of that. */
  readonly line: number | undefined;
  readonly steps: readonly TriedStep[];
}
