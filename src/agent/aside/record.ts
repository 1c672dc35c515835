/** The record of an event that was set aside: one line of JSON, the same in every store. See docs/formats.md. */

import { isUtf8 } from "node:buffer";
import { HowdahError } from "../../base/errors.ts";
import { bodyOf, type FlumeEvent } from "../../flume/events/event.ts";
import { requireVersion } from "../../journal/format.ts";
import type { Origin, Reason, Rejection } from "../contracts/rejection.ts";

const VERSION = 1;

/** What the name of a file of records ends in, once the file is finished. */
export const RECORDS_SUFFIX = ".aside.jsonl";
/** The same in a sink's `_set-aside/`, where no glob for the data's extension may match it. */
export const SINK_RECORDS_SUFFIX = ".aside";

/** Whether a file in a sink's `_set-aside/` holds records. Those of release 0.1.0 hold bare events. */
export function holdsRecords(name: string): boolean {
  return name.includes(SINK_RECORDS_SUFFIX);
}

/**
 * The component that rejected an event, which is where a replay takes it up again. It has `channels` if only those
 * of the source's channels committed the event's batch.
 */
export type Rejecter =
  | { readonly kind: "sink"; readonly name: string }
  | { readonly kind: "channel"; readonly name: string }
  | { readonly kind: "source"; readonly name: string; readonly channels?: readonly string[] | undefined }
  | {
      readonly kind: "interceptor";
      readonly name: string;
      readonly source: string;
      /** For each interceptor that the event had been through, a hash of its settings. */
      readonly passed: readonly string[];
      /** If the event was on its way back to this sink alone. */
      readonly sink?: string | undefined;
      readonly channels?: readonly string[] | undefined;
    };

export interface AsideRecord extends Rejection {
  readonly event: FlumeEvent;
  readonly component: Rejecter;
  readonly time: Date;
}

/** A rejection, and who made it. */
export interface AsideEntry extends Rejection {
  readonly component: Rejecter;
}

/** A record as its JSON has it. */
export interface RecordFields {
  readonly version: number;
  /** Unknown for an event that release 0.1.0 set aside. */
  readonly time?: string | undefined;
  readonly component: Rejecter;
  readonly reason: Reason;
  readonly origin?: Origin | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
  readonly bodyBase64?: string;
}

/** The record's line, with its newline. */
export function encodeRecord(entry: AsideEntry, time: Date = new Date()): Buffer {
  return Buffer.from(`${JSON.stringify(fieldsOf(entry, time))}\n`);
}

export function fieldsOf(
  { event, reason, origin, component }: AsideEntry,
  time: Date | undefined,
): RecordFields {
  const bytes = bodyOf(event);
  const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const { headers = {} } = event;
  return {
    version: VERSION,
    time: time?.toJSON(),
    component,
    reason: { code: reason.code, message: reason.message },
    origin,
    headers: headers instanceof Map ? Object.fromEntries(headers) : headers,
    ...(isText(body) ? { body: body.toString() } : { bodyBase64: body.toString("base64") }),
  };
}

/** JSON takes six bytes for a control character, so a long body may be far smaller in Base64. */
function isText(body: Buffer): boolean {
  return body.length <= 65_536 && isUtf8(body);
}

/** `place` names the line in an error. */
export function decodeRecord(line: string, place: string): AsideRecord {
  const damaged = (cause?: unknown): HowdahError =>
    new HowdahError("ERR_DAMAGED", `${place} is not a record. Mend that line, or remove it.`, { cause });
  let fields: ReturnType<typeof JSON.parse>;
  try {
    fields = JSON.parse(line);
  } catch (cause) {
    throw damaged(cause);
  }
  if (typeof fields?.version !== "number") throw damaged();
  requireVersion(place, fields.version, VERSION);
  const { time, component, reason, origin, headers, body, bodyBase64 } = fields;
  const texts = [time, component?.kind, component?.name, reason?.code, reason?.message, body ?? bodyBase64];
  if (![...texts, ...Object.values(headers ?? [null])].every((text) => typeof text === "string"))
    throw damaged();
  if (!Array.isArray(component.channels ?? [])) throw damaged();
  if (Number.isNaN(Date.parse(time)) || typeof (origin ?? {}) !== "object") throw damaged();
  const event = {
    headers: new Map<string, string>(Object.entries(headers)),
    body: body === undefined ? Buffer.from(bodyBase64, "base64") : Buffer.from(body),
  };
  return { event, reason, origin, component, time: new Date(time) };
}

/** The same record, for these channels alone. */
export function forChannels<T extends AsideEntry>(entry: T, channels: readonly string[] | undefined): T {
  return channels ? { ...entry, component: { ...entry.component, channels } } : entry;
}

export function describeOrigin(origin: Origin): string {
  if ("file" in origin) return `${origin.file} at offset ${origin.offset}`;
  if ("topic" in origin) return `${origin.topic}-${origin.partition} at offset ${origin.offset}`;
  return "sender" in origin ? origin.sender : `channel ${origin.channel}`;
}

export function describeRejecter(component: Rejecter): string {
  const { kind, name } = component;
  return kind === "interceptor" ? `interceptor ${name} of source ${component.source}` : `${kind} ${name}`;
}
