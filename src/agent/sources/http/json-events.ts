/** Flume's JSON: an array of `{ headers, body }`. */
import type { HowdahError } from "../../../base/errors.ts";
import { JsonScanner, type Scalar } from "./json-scanner.ts";
import { badRequest, requireEventCount, requireEventSize, requireHeaderCount } from "./refusals.ts";

const NO_BYTES = Buffer.alloc(0);
/** It keeps a member such as `timestamp` from changing where its event is routed or filed. */
export const MEMBER_PREFIX = "json.";
const SHAPE =
  'Send an array such as [{"headers": {"name": "value"}, "body": "text"}], or one JSON value to a line with Content-Type: application/x-ndjson.';

export interface JsonEvent {
  readonly headers: Map<string, string>;
  /** In UTF-8. */
  readonly body: Buffer;
  /** The name of a member that is neither of those. Flume drops such members, and here they join the headers. */
  readonly extra: string | undefined;
}

/** An event whose texts are not decoded yet. */
interface Outline {
  headers: [name: Scalar, value: Scalar][];
  members: [name: Scalar, value: Scalar][];
  body?: Scalar;
  extra?: string;
}

/** The whole text is checked before `visit` hears of any event, so a refusal takes no memory. */
export function readJsonEvents(text: Buffer, maxEvents: number, visit: (event: JsonEvent) => void): void {
  const json = new JsonScanner(text, { isLenient: true });
  scanEvents(json, maxEvents, () => {});
  const again = new JsonScanner(text, { isLenient: true });
  scanEvents(again, maxEvents, ({ headers, members, body, extra }) => {
    const all = new Map<string, string>();
    for (const [name, value] of members) all.set(MEMBER_PREFIX + json.textOf(name), json.textOf(value));
    for (const [name, value] of headers) all.set(json.textOf(name), json.textOf(value));
    visit({ headers: all, body: body ? json.bytesOf(body) : NO_BYTES, extra });
  });
}

/** Whether more text follows a first JSON value, so that the whole cannot be an array. */
export function goesOnAfterValue(text: Buffer): boolean {
  const json = new JsonScanner(text, { isLenient: true });
  try {
    json.skip();
  } catch {
    return false;
  }
  return json.peek() !== "end";
}

function scanEvents(json: JsonScanner, maxEvents: number, visit: (event: Outline) => void): void {
  if (json.peek() !== "array") throw badRequest(SHAPE);
  json.array((index) => {
    requireEventCount(index + 1, maxEvents);
    const start = json.position;
    const event = scanEvent(json, (problem) => badRequest(`Event ${index} ${problem}. ${SHAPE}`));
    requireEventSize(NO_BYTES, json.position - start);
    visit(event);
  });
  json.finish();
}

type Wrong = (problem: string) => HowdahError;

function scanEvent(json: JsonScanner, wrong: Wrong): Outline {
  if (json.peek() !== "object") throw wrong("is not an object");
  const event: Outline = { headers: [], members: [] };
  json.object((written) => {
    const name = json.textOf(written);
    const kind = json.peek();
    if (kind === "null" || kind === "end") {
      json.skip();
    } else if (name === "headers") {
      if (kind !== "object") throw wrong("has headers that are not an object");
      event.headers = scanHeaders(json, wrong);
    } else if (name === "body") {
      if (kind !== "scalar") throw wrong("has a body that is not text");
      event.body = json.scalar();
    } else {
      event.extra ??= name.slice(0, 100);
      requireHeaderCount(event.members.length + 1);
      event.members.push([written, kind === "scalar" ? json.scalar() : json.verbatim()]);
    }
  });
  requireHeaderCount(event.headers.length + event.members.length);
  const isEmpty = event.body === undefined || event.body.start === event.body.end;
  if (isEmpty && event.extra !== undefined) {
    throw wrong(`has no body, and its ${JSON.stringify(event.extra)} would be lost`);
  }
  return event;
}

function scanHeaders(json: JsonScanner, wrong: Wrong): Outline["headers"] {
  const headers: Outline["headers"] = [];
  json.object((name, index) => {
    requireHeaderCount(index + 1);
    const kind = json.peek();
    if (kind === "array" || kind === "object") throw wrong("has a header whose value is not text");
    const value = json.scalar();
    if (kind !== "null") headers.push([name, value]);
  });
  return headers;
}
