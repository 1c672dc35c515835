/** A user's own source, sink or interceptor: an ES module whose default export is one of the functions below. */
import { pathToFileURL } from "node:url";
import { format } from "node:util";
import { untilAborted } from "../../base/deadline.ts";
import { HowdahError, messageOf } from "../../base/errors.ts";
import {
  BatchBuilder,
  EventBatch,
  type EventInput,
  encodeHeaders,
  type FlumeEvent,
} from "../../flume/events/batch.ts";
import { bodyOf } from "../../flume/events/event.ts";
import { MODULE_FAILED, moduleStalled } from "../aside/exit.ts";
import type { Context } from "../contracts/component.ts";
import { defineInterceptor } from "../contracts/interceptor.ts";
import type { Reason } from "../contracts/rejection.ts";
import { defineSink } from "../contracts/sink.ts";
import { defineSource } from "../contracts/source.ts";
import { freeText, integer } from "../keys/keys.ts";

export interface ModuleContext {
  /** The component's name in the config. */
  readonly name: string;
  /** Its keys, without their prefix and with `${…}` filled in. */
  readonly settings: Readonly<Record<string, string>>;
  /** Writes to the agent's log. */
  log(message: string): void;
}

/**
 * Gives batches of events. The next is asked for once the channels hold the last, so the code after a `yield`
 * may acknowledge it. The signal aborts when the source should stop. After an error it is called again.
 */
export type SourceModule = (
  context: ModuleContext & {
    readonly signal: AbortSignal;
    /** Sets an event aside, with a text or an error as the reason. Once it resolves, the event may be acknowledged. */
    reject(event: EventInput, reason: unknown): Promise<void>;
  },
) => AsyncIterable<Iterable<EventInput>>;

export type SinkModule = (context: ModuleContext) => ModuleSink | Promise<ModuleSink>;

export interface ModuleSink {
  /** Resolves once the events are safe. After a rejection they are offered again. Do not change their bodies. */
  deliver(
    events: FlumeEvent[],
    options: {
      readonly signal: AbortSignal;
      /** Sets one of `events` aside, with a text or an error as the reason, provided that `deliver` succeeds. */
      reject(event: FlumeEvent, reason: unknown): void;
    },
  ): void | Promise<void>;
  close?(): void | Promise<void>;
}

/** Gives a function from an event to the one to store, or to nothing to drop it. If that throws, the event is set aside. */
export type InterceptorModule = (context: ModuleContext) => Intercept | Promise<Intercept>;

type Intercept = (event: FlumeEvent) => EventInput | undefined;

const anyKeys = { "*": freeText("A key of the module's own.") };
const batchKeys = {
  batchSize: integer("The most events in one batch.", { min: 1 }).default(100),
  ...anyKeys,
};

export const sourceFrom = (path: string): ReturnType<typeof defineSource> =>
  defineSource({
    summary: path,
    keys: batchKeys,
    batchSizeKey: "batchSize",
    async open({ batchSize, "*": settings }, context) {
      const read = await load<SourceModule>(path);
      return {
        async run(signal): Promise<void> {
          // Backpressure: both puts wait for room until the source is stopped.
          const reject = (event: EventInput, reason: unknown): Promise<void> => {
            const rejected = [...EventBatch.from([event])].map((copy) => ({
              event: copy,
              reason: failureOf(path, reason, context),
            }));
            return context.output.put(EventBatch.empty, { rejected, signal, timeoutMs: Infinity });
          };
          for await (const events of read({ ...contextOf(context, settings), signal, reject })) {
            const batch = EventBatch.from(events);
            for (let start = 0; start < batch.length; start += batchSize) {
              await context.output.put(batch.slice(start, start + batchSize), {
                signal,
                timeoutMs: Infinity,
              });
            }
            context.report.working("Reading again.");
          }
        },
      };
    },
  });

export const sinkFrom = (path: string): ReturnType<typeof defineSink> =>
  defineSink({
    summary: path,
    keys: batchKeys,
    batchSizeKey: "batchSize",
    async open({ batchSize, "*": settings }, context) {
      const sink = await start<ModuleSink>(path, contextOf(context, settings));
      if (typeof sink?.deliver !== "function")
        throw unusable(path, "its function gives no object with deliver()");
      let failuresInARow = 0;
      return {
        batchSize,
        async deliver(delivery, signal): Promise<void> {
          const events = [...delivery.batch];
          const reasons = new Map<FlumeEvent, Reason>();
          const reject = (event: FlumeEvent, reason: unknown): void => {
            if (!events.includes(event)) throw new TypeError("reject() takes an event of the batch in hand.");
            reasons.set(event, failureOf(path, reason, context));
          };
          await untilAborted(Promise.resolve(sink.deliver([...events], { signal, reject })), signal);
          let streak = failuresInARow;
          for (const [index, event] of events.entries()) {
            const reason = reasons.get(event);
            streak = reason ? streak + 1 : 0;
            if (!reason) continue;
            if (streak >= context.exit.maxFailuresInARow) throw moduleStalled(streak, { event, reason });
            delivery.reject(index, reason);
          }
          failuresInARow = streak;
        },
        close: async (signal) => untilAborted(Promise.resolve(sink.close?.()), signal),
      };
    },
  });

export const interceptorFrom = (path: string): ReturnType<typeof defineInterceptor> =>
  defineInterceptor({
    summary: path,
    keys: anyKeys,
    async open({ "*": settings }, context) {
      const intercept = await start<Intercept>(path, contextOf(context, settings));
      if (typeof intercept !== "function") throw unusable(path, "its function gives no function");
      const builder = new BatchBuilder();
      return (batch, remove, changed) => {
        for (let index = 0; index < batch.length; index++) {
          try {
            // It gets a copy of the body, since an event that it fails on is set aside as it came.
            const event = intercept({ headers: batch.headers(index), body: Buffer.from(batch.body(index)) });
            if (event instanceof Promise) refuseAsync(event);
            if (event === undefined || event === null) remove(index);
            else {
              const [headers, body] = [encodeHeaders(event.headers), bodyOf(event)];
              builder.append(headers, body);
              if (!batch.body(index).equals(body) || !hasHeaders(batch, index, headers)) changed(1);
            }
          } catch (error) {
            remove(index, failureOf(path, error, context));
          }
        }
        return builder.build();
      };
    },
  });

/** The same headers have other bytes when they lie in several blocks, as an earlier interceptor leaves them. */
function hasHeaders(batch: EventBatch, index: number, encoded: Buffer): boolean {
  return batch.encodedHeaders(index).equals(encoded) || encodeHeaders(batch.headers(index)).equals(encoded);
}

function refuseAsync(result: Promise<unknown>): never {
  result.catch(() => {});
  throw new Error("its function must give the event itself, and not a promise");
}

function failureOf(path: string, error: unknown, { report }: Context): Reason {
  // Anything can be thrown, and a message may quote a whole event.
  const text = report
    .hideSecrets(format("%s", error instanceof Error ? error.message : error))
    .slice(0, 2000);
  return { code: MODULE_FAILED, message: `The module ${path} failed on the event:\n${text}` };
}

function contextOf({ name, report }: Context, settings: ReadonlyMap<string, string>): ModuleContext {
  return { name, settings: Object.fromEntries(settings), log: (message) => report.info(String(message)) };
}

async function load<T>(path: string): Promise<T> {
  const { default: main } = await import(pathToFileURL(path).href).catch((cause: unknown) => {
    throw unusable(path, messageOf(cause), cause);
  });
  if (typeof main !== "function") throw unusable(path, "its default export is not a function");
  return main;
}

async function start<T>(path: string, context: ModuleContext): Promise<T> {
  const main = await load<(context: ModuleContext) => T | Promise<T>>(path);
  try {
    return await main(context);
  } catch (cause) {
    throw unusable(path, messageOf(cause), cause);
  }
}

function unusable(path: string, problem: string, cause?: unknown): HowdahError {
  return new HowdahError("ERR_MODULE", `Cannot use the module ${path}: ${problem}`, { cause });
}
