import type { Server } from "../../net/connection-server.ts";
import type { ThriftCall } from "../../thrift/server/connection.ts";
import { serveThrift, type ThriftServerOptions } from "../../thrift/server/server.ts";
import type { EventBatch } from "../events/batch.ts";
import { append, appendBatch, type ThriftStatus } from "./protocol.ts";

export interface ThriftEventServerOptions extends ThriftServerOptions {
  /** The sender hears OK when this returns or its promise resolves, and FAILED when it throws. */
  onBatch(batch: EventBatch, call: ThriftCall): unknown;
}

/** Listens as Flume's Thrift source does. A single event arrives as a batch of one. */
export function createThriftEventServer(options: ThriftEventServerOptions): Promise<Server> {
  async function handle(batch: EventBatch, call: ThriftCall): Promise<ThriftStatus> {
    try {
      // An empty batch is a ping.
      if (batch.length > 0) await options.onBatch(batch, call);
      return "OK";
    } catch (error) {
      if (error !== call.signal.reason) options.onError?.(error, call.peer);
      return "FAILED";
    }
  }
  return serveThrift({ methods: [append, appendBatch], handle }, options);
}
