import type { Address } from "../../net/address.ts";
import type { Backoff } from "../../net/retry.ts";
import type { KerberosOptions } from "../../net/sasl/options.ts";
import type { ClientTlsOptions } from "../../net/tls/options.ts";
import type { AssignorName } from "./consumer/assignors.ts";
import type { KafkaCodec } from "./records/layout.ts";

export type SecurityProtocol = "PLAINTEXT" | "SSL" | "SASL_PLAINTEXT" | "SASL_SSL";

export type SaslLogin =
  | { readonly mechanism: "GSSAPI"; readonly service: string; readonly kerberos: KerberosOptions }
  | {
      readonly mechanism: "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512";
      readonly username: string;
      readonly password: string;
    };

export interface ZooKeeperAddress {
  readonly servers: readonly Address[];
  /** The path under which Kafka's nodes lie, or an empty text. */
  readonly root: string;
}

/** How to reach a cluster. */
export interface ClusterOptions {
  /** Where to ask for the cluster's brokers first. */
  readonly bootstrap: readonly Address[] | ZooKeeperAddress;
  readonly clientId: string;
  readonly protocol: SecurityProtocol;
  readonly tls: ClientTlsOptions | undefined;
  readonly sasl: SaslLogin | undefined;
  readonly connectTimeoutMs: number;
  readonly requestTimeoutMs: number;
  readonly metadataMaxAgeMs: number;
  readonly backoff: Backoff;
  /** Whether asking for a topic has the brokers create it, if they are set to. */
  readonly createsTopics: boolean;
}

export interface GroupOptions {
  readonly id: string;
  /** Topics by name, or all that match. */
  readonly subscription: readonly string[] | { test(topic: string): boolean };
  readonly assignors: readonly AssignorName[];
  readonly sessionTimeoutMs: number;
  readonly rebalanceTimeoutMs: number;
  readonly heartbeatMs: number;
}

export interface FetchOptions {
  readonly maxWaitMs: number;
  readonly minBytes: number;
  readonly maxBytes: number;
  readonly maxPartitionBytes: number;
  /** Whether a partition whose offset is gone stops, instead of going on from its earliest. */
  readonly stopsOutOfRange: boolean;
}

export interface ProducerOptions {
  /** -1 stands for all replicas in sync. */
  readonly acks: -1 | 0 | 1;
  readonly isIdempotent: boolean;
  readonly transactionalId: string | undefined;
  readonly transactionTimeoutMs: number;
  readonly codec: KafkaCodec;
  readonly maxRecordBytes: number;
  /** How long to wait for a topic or a producer id. */
  readonly maxBlockMs: number;
  readonly deliveryTimeoutMs: number;
}
