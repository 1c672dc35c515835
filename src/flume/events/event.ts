import { encodeMap, MAX_INT_BYTES, ZERO } from "../../avro/wire/binary.ts";
import { HowdahError } from "../../base/errors.ts";
import { DEFAULT_MAX_FRAME_BYTES } from "../../base/frame-budget.ts";

export type HeadersInput = ReadonlyMap<string, string> | Readonly<Record<string, string>>;

/** An event as callers give it. A string body is sent as UTF-8. */
export interface EventInput {
  readonly headers?: HeadersInput | undefined;
  readonly body: Uint8Array | string;
}

export interface FlumeEvent {
  readonly headers: Map<string, string>;
  readonly body: Buffer;
}

export const MAX_HEADERS = 65_536;

/**
 * The largest encoded event, headers included, that an Avro source takes under default settings. The rest of a
 * frame is room for the handshake and the call's own header.
 */
export const MAX_EVENT_BYTES: number = DEFAULT_MAX_FRAME_BYTES - 4096;

/** Whether an event with these encoded headers is within `MAX_EVENT_BYTES`. */
export function isWithinEventLimit(headers: Uint8Array, bodyBytes: number): boolean {
  return headers.length + MAX_INT_BYTES + bodyBytes <= MAX_EVENT_BYTES;
}

function invalidEvent(problem: string): HowdahError {
  return new HowdahError("ERR_INVALID_EVENT", `Invalid event: ${problem}.`);
}

/** Encodes headers once, for any number of events in a `BatchBuilder`. */
export function encodeHeaders(headers: HeadersInput = {}): Buffer {
  if (typeof headers !== "object" || headers === null || Array.isArray(headers)) {
    throw invalidEvent("the headers must be a plain object or a Map");
  }
  if (!(headers instanceof Map) && isEmpty(headers)) return ZERO;
  const entries: [string, string][] = headers instanceof Map ? [...headers] : Object.entries(headers);
  if (entries.length > MAX_HEADERS) throw invalidEvent(`it has more than ${MAX_HEADERS} headers`);
  for (const [name, value] of entries) {
    if (typeof name !== "string" || typeof value !== "string") {
      throw invalidEvent(`the header ${JSON.stringify(String(name))} is not text. Convert it with String()`);
    }
  }
  return encodeMap(entries);
}

/** Many events have no headers, and this finds that with no allocation. */
function isEmpty(object: object): boolean {
  for (const _ in object) return false;
  return true;
}

export function bodyOf(event: EventInput): Uint8Array {
  const body = event?.body;
  if (typeof body === "string") return Buffer.from(body);
  if (body instanceof Uint8Array) return body;
  throw invalidEvent("give { headers, body } with a string or bytes as the body");
}
