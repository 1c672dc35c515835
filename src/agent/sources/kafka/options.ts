import type { ClusterOptions, FetchOptions, GroupOptions, ZooKeeperAddress } from "../../kafka/options.ts";

export interface EventFormat {
  /** Whether a value is an `AvroFlumeEvent`, and not just a body. */
  readonly isFlumeEvent: boolean;
  readonly topicHeader: string | undefined;
  /** For some of an event's headers, the record's header that gives it. */
  readonly headerNames: ReadonlyMap<string, string>;
}

export interface KafkaSourceOptions {
  readonly cluster: ClusterOptions;
  readonly group: GroupOptions;
  readonly fetch: FetchOptions;
  readonly startAt: "earliest" | "latest" | "none";
  readonly oldOffsets: ZooKeeperAddress | undefined;
  readonly inDoubtTimeoutMs: number;
  readonly batchSize: number;
  readonly format: EventFormat;
}
