import type { StartOptions } from "../../kafka/consumer/first-offsets.ts";
import type { ClusterOptions, FetchOptions } from "../../kafka/options.ts";

export interface EventFormat {
  /** Whether a value is an `AvroFlumeEvent`, and not just a body. */
  readonly isFlumeEvent: boolean;
  readonly topicHeader: string | undefined;
  /** For some of an event's headers, the record's header that gives it. */
  readonly headerNames: ReadonlyMap<string, string>;
}

export interface KafkaSourceOptions extends StartOptions {
  readonly cluster: ClusterOptions;
  readonly fetch: FetchOptions;
  readonly inDoubtTimeoutMs: number;
  readonly batchSize: number;
  readonly format: EventFormat;
}
