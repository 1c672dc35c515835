import type { AvroCallOptions } from "../../avro/client/requestor.ts";
import type { Abortable } from "../../base/deadline.ts";
import type { EventBatch } from "../events/batch.ts";

/** Gets one call's worth of events accepted somewhere. */
export interface Sender {
  /** Its host or hosts, for messages. */
  readonly address: string;
  /** How many batches are worth giving it at once. */
  readonly maxBatchesInFlight: number;
  /** Whether a batch with these options must have ended before the next starts, if order is to hold. */
  needsTurn(options: AvroCallOptions): boolean;
  send(message: string, batch: EventBatch, options: AvroCallOptions): Promise<void>;
  /** Fails what is in flight. */
  close(): Promise<void>;
}

/** A sender to one host, over Avro or Thrift. */
export interface HostSender extends Sender {
  /** Whether the host has answered on a connection that is still open. */
  readonly isConnected: boolean;
  ping(options?: Abortable): Promise<void>;
}
