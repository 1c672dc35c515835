import { SkippedError } from "../../avro/call-chain.ts";
import { OpenCalls } from "../../avro/client/open-calls.ts";
import type { AvroCallOptions } from "../../avro/client/requestor.ts";
import { type CloseOptions, invalidOption, limitsOf } from "../../net/options.ts";
import { PartialBatchError } from "../errors.ts";
import { EventBatch } from "../events/batch.ts";
import { type EventInput, MAX_EVENT_BYTES } from "../events/event.ts";
import { MAX_BATCH_EVENTS } from "../protocol.ts";
import { firstThriftCallOf } from "../thrift/call-size.ts";
import {
  type RpcClientProperties,
  readClientProperties,
  readPropertiesFile,
  refuseClientProperties,
} from "./client-properties.ts";
import { EventStream, type EventStreamOptions } from "./event-stream.ts";
import type { RpcClientOptions } from "./options.ts";
import { createSender } from "./senders.ts";

export type AppendOptions = AvroCallOptions;

export interface RpcClient extends AsyncDisposable {
  /** The most events that go in one call. */
  readonly batchSize: number;
  /** How many batches can be on their way at once, as far as is known now. More wait their turn. */
  readonly maxBatchesInFlight: number;
  /** Resolves once the receiver has accepted the event. */
  append(event: EventInput, options?: AppendOptions): Promise<void>;
  /**
   * Resolves once the receiver has accepted every event. A list over `batchSize` or 64 MiB goes in several
   * calls, and so is not atomic, unless it has metadata: that describes the whole list, which then stays whole.
   */
  appendBatch(events: Iterable<EventInput>, options?: AppendOptions): Promise<void>;
  /** A Writable that batches by size and delay. Ending it leaves the client open. */
  createWriteStream(options?: EventStreamOptions): EventStream;
  /** Refuses new events, lets those already given finish, and fails any that outlast the timeout. */
  close(options?: CloseOptions): Promise<void>;
}

/**
 * A client for Avro or Thrift sources, from typed options, whose `hosts` is an array, or from Flume's properties. It
 * connects, and reconnects, on demand, and sends events in the order given.
 */
export function createRpcClient(config: RpcClientOptions | RpcClientProperties): RpcClient;
/** The same, from a properties file. */
export function createRpcClient(path: string): Promise<RpcClient>;
export function createRpcClient(
  config: RpcClientOptions | RpcClientProperties | string,
): RpcClient | Promise<RpcClient> {
  if (typeof config === "string") return readPropertiesFile(config).then((read) => createRpcClient(read));
  if (config instanceof Map) return clientOf(readClientProperties(config));
  const isTyped = "hosts" in config && Array.isArray(config.hosts);
  if (!isTyped) return clientOf(readClientProperties(Object.entries(config)));
  refuseClientProperties(config);
  return clientOf(config as RpcClientOptions);
}

function clientOf(settings: RpcClientOptions): RpcClient {
  const batchSize = Math.min(Math.floor(limitsOf(settings, { batchSize: 100 }).batchSize), MAX_BATCH_EVENTS);
  const sender = createSender(settings);
  const calls = new OpenCalls(sender.address);
  /** Resolves when the last list that nothing may overtake, or come between the calls of, is done. */
  let turn = Promise.resolve();

  async function sendList(message: string, batch: EventBatch, options: AppendOptions): Promise<void> {
    if (options.chain?.isBroken) throw new SkippedError();
    for (let sent = 0; sent < batch.length; ) {
      const part = firstCallOf(batch.slice(sent), options);
      await sender.send(message, part, options).catch((error: unknown) => {
        options.chain?.break();
        throw sent > 0 ? new PartialBatchError(sent, batch.length, error) : error;
      });
      sent += part.length;
    }
  }

  /** As many of the events as one call takes. */
  function firstCallOf(batch: EventBatch, { metadata }: AppendOptions): EventBatch {
    if (settings.thrift) return firstThriftCallOf(batch.slice(0, batchSize));
    if (metadata) return batch;
    let part = batch.slice(0, batchSize);
    while (part.length > 1 && part.bytes.length > MAX_EVENT_BYTES) part = part.slice(0, part.length >> 1);
    return part;
  }

  function enqueue(message: string, batch: EventBatch, options: AppendOptions): Promise<void> {
    const done = turn.then(() => sendList(message, batch, options));
    const takesSeveralCalls = firstCallOf(batch, options).length < batch.length;
    if (takesSeveralCalls || sender.needsTurn(options)) turn = done.catch(() => {});
    return done;
  }

  async function submit(
    message: string,
    events: Iterable<EventInput>,
    options: AppendOptions = {},
  ): Promise<void> {
    try {
      if (settings.thrift && options.metadata)
        throw invalidOption("Thrift has no call metadata. Use headers.");
      const batch = EventBatch.from(events);
      await calls.run(() => enqueue(message, batch, options), options);
    } catch (error) {
      options.chain?.break();
      throw error;
    }
  }

  async function close(options?: CloseOptions): Promise<void> {
    await calls.close(options);
    await sender.close();
  }

  const client: RpcClient = {
    batchSize,
    get maxBatchesInFlight(): number {
      return sender.maxBatchesInFlight;
    },
    append: (event, options) => submit("append", [event], options),
    appendBatch: (events, options) => submit("appendBatch", events, options),
    createWriteStream: (options) => new EventStream(client, options),
    close,
    [Symbol.asyncDispose]: close,
  };
  return client;
}
