import type { Address } from "../../net/address.ts";
import type { Selector } from "../../net/balancer.ts";
import type { ClientTransportOptions } from "../../net/client-transport.ts";
import type { ThriftOptions } from "../../thrift/client/client.ts";

/** Puts the hosts, each as `host:port`, in the order in which one call tries them. */
export type HostSelector = Selector<string>;

export interface RpcClientOptions extends ClientTransportOptions {
  /** Each as `host:port` or `{ host, port }`. The type `default` uses only the first. */
  hosts: readonly (string | Address)[];
  type?: "default" | "failover" | "loadbalance" | undefined;
  /** Set, if only to `{}`, to speak Thrift in place of Avro RPC. */
  thrift?: ThriftOptions | undefined;
  /** The most events in one call. Default: 100. */
  batchSize?: number | undefined;
  /** Bounds connecting, and again the first call with its handshake. Default: 20,000. */
  connectTimeoutMs?: number | undefined;
  /** Bounds each later call. Default: 20,000. */
  requestTimeoutMs?: number | undefined;
  /**
   * Lets this many batches overlap on the way to any server, and gives up their order. If it is unset, they
   * overlap only on the way to a server that keeps order.
   */
  maxBatchesInFlight?: number | undefined;
  /** For `failover`: how often one batch is sent. Default: the number of hosts. */
  maxAttempts?: number | undefined;
  /** For `loadbalance`. Default: `round_robin`. */
  hostSelector?: "round_robin" | "random" | HostSelector | undefined;
  /** For `loadbalance`: whether a host that fails rests for a while. Default: false. */
  backoff?: boolean | undefined;
  /** The longest such rest. Default: 30,000. */
  maxBackoffMs?: number | undefined;
  /** Hears of each failure after which a batch goes on to another attempt. It must not throw. */
  onFailover?: ((error: unknown, host: string) => void) | undefined;
}
