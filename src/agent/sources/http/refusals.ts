import { HowdahError } from "../../../base/errors.ts";
import { isWithinEventLimit, MAX_EVENT_BYTES, MAX_HEADERS } from "../../../flume/events/event.ts";
import { MAX_BATCH_EVENTS } from "../../../flume/protocol.ts";

export const badRequest = (message: string): HowdahError => new HowdahError("ERR_BAD_REQUEST", message);

/** An array is stored whole or not at all, so it must fit one transaction of every channel. */
export function requireEventCount(count: number, transactionCapacity = Infinity): void {
  if (count > MAX_BATCH_EVENTS) {
    throw new HowdahError("ERR_TOO_LARGE", `A request may have ${MAX_BATCH_EVENTS} events at most.`);
  }
  if (count > transactionCapacity) {
    const message = `The request has more events than the transactionCapacity (${transactionCapacity}). Raise it, or send fewer at a time.`;
    throw new HowdahError("ERR_BATCH_TOO_LARGE", message);
  }
}

export function requireHeaderCount(count: number): void {
  if (count > MAX_HEADERS)
    throw new HowdahError("ERR_TOO_LARGE", `An event may have ${MAX_HEADERS} headers at most.`);
}

export function requireEventSize(headers: Uint8Array, bodyBytes: number): void {
  if (isWithinEventLimit(headers, bodyBytes)) return;
  throw new HowdahError(
    "ERR_TOO_LARGE",
    `An event may have ${MAX_EVENT_BYTES} bytes at most, with its headers.`,
  );
}
