import type { EventBatch } from "../../flume/events/batch.ts";
import { type Context, type Define, define } from "./component.ts";
import type { Reason } from "./rejection.ts";

/**
 * Gives the events to store in place of a source's own, in their order. It tells `remove` of each that it leaves
 * out, in order too: with a reason the event is set aside, and with none it is dropped. It tells `changed`
 * how many of the others it has altered, in any number of calls, and `failed` of each that goes on although it could
 * not handle it.
 */
export type Interceptor = (
  batch: EventBatch,
  remove: (index: number, reason?: Reason) => void,
  changed: (count: number) => void,
  failed: (index: number) => void,
) => EventBatch | Promise<EventBatch>;

export const defineInterceptor: Define<Context, Interceptor> = define;
