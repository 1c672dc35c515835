import type { StartOptions } from "../../kafka/consumer/first-offsets.ts";
import type { ClusterOptions, FetchOptions, ProducerOptions } from "../../kafka/options.ts";

export interface KafkaChannelOptions {
  readonly topic: string;
  /** Whether a value is an `AvroFlumeEvent`, and not just a body. */
  readonly isFlumeEvent: boolean;
  readonly puts: {
    readonly cluster: ClusterOptions;
    readonly producer: ProducerOptions;
    readonly partitionHeader: string | undefined;
    readonly partition: number | undefined;
    readonly keepAliveMs: number;
  };
  readonly takes: StartOptions & { readonly cluster: ClusterOptions; readonly fetch: FetchOptions };
}
