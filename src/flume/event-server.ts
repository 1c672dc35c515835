import type { AvroCallContext } from "../avro/server/connection.ts";
import { type AvroListenOptions, serve } from "../avro/server/responder.ts";
import type { Server } from "../net/connection-server.ts";
import { invalidOption, limitsOf } from "../net/options.ts";
import { PartlyStoredError } from "./errors.ts";
import type { EventBatch } from "./events/batch.ts";
import { flumeService, type Status } from "./protocol.ts";

export { type ChainLink, SkippedError } from "../avro/call-chain.ts";
export { IpFilter } from "../avro/server/ip-filter.ts";

export type BatchContext = AvroCallContext;
export type EventServer = Server;

export interface EventServerOptions extends AvroListenOptions {
  /** The sender hears OK when this returns or its promise resolves, and FAILED when it throws. */
  onBatch(batch: EventBatch, context: BatchContext): unknown;
  /**
   * How many batches of one connection `onBatch` may hold at once. Default: 1. Batches are always handed
   * over in order; above 1, the handler must also store them in that order.
   */
  maxBatchesPerConnection?: number | undefined;
}

/** Listens as Flume's Avro source does. A single event arrives as a batch of one. */
export async function createEventServer(options: EventServerOptions): Promise<EventServer> {
  if (typeof options.onBatch !== "function")
    throw invalidOption("Give onBatch, a function that takes each batch.");
  async function handle(batch: unknown, context: AvroCallContext): Promise<Status> {
    try {
      await options.onBatch(batch as EventBatch, context);
      return "OK";
    } catch (error) {
      if (error !== context.signal.reason) options.onError?.(error, context.peer);
      return error instanceof PartlyStoredError ? "UNKNOWN" : "FAILED";
    }
  }
  const maxCallsPerConnection = limitsOf(options, { maxBatchesPerConnection: 1 }).maxBatchesPerConnection;
  return serve(flumeService, handle, { ...options, maxCallsPerConnection, keepsOrder: true });
}
