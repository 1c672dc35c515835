import { isUtf8 } from "node:buffer";
import type { IncomingMessage } from "node:http";
import { codeOf } from "../../../base/errors.ts";
import { BatchBuilder, type EventBatch, encodeHeaders } from "../../../flume/events/batch.ts";
import type { Reporter } from "../../contracts/reporter.ts";
import { Charset } from "../../keys/charset.ts";
import { toUtf8 } from "./body.ts";
import { goesOnAfterValue, MEMBER_PREFIX, readJsonEvents } from "./json-events.ts";
import { jsonLines, textLines } from "./lines.ts";
import { badRequest, requireEventSize } from "./refusals.ts";

/** Turns a request into events, of which an array may have `maxEvents`. Any error is the sender's. */
export type Handler = (
  request: Pick<IncomingMessage, "url" | "headers">,
  body: Buffer,
  maxEvents: number,
) => EventBatch;

const JSON_LINES = /^\s*application\/(x-)?(ndjson|jsonl|json-?lines)\s*(;|$)/i;
const PLAIN_TEXT = /^\s*text\/plain\s*(;|$)/i;
/** `fetch` labels any string as plain text, and Flume ignores the label. A log line may start with `[` too. */
const EVENT_ARRAY = /^\s*\[\s*(\]\s*$|\{\s*(["'}]|[\w.-]+\s*:|$))/;
const SNIFFED_BYTES = 1024;

/** The body is one event, and the query's parameters are its headers. */
export function blobHandler(mandatory: readonly string[]): Handler {
  return ({ url = "" }, body) => {
    const parameters = new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);
    const missing = mandatory.find((name) => !parameters.has(name));
    if (missing !== undefined) throw badRequest(`The parameter ${missing} is missing.`);
    const events = new BatchBuilder();
    // Of two values for a name, the first counts.
    append(events, new Map([...parameters].reverse()), body);
    return events.build();
  };
}

/** The body is a JSON array of `{ headers, body }`, or has an event to a line if its content type says so. */
export function jsonHandler(report: Pick<Reporter, "warn">): Handler {
  let hasWarned = false;

  /** As in Flume, these events keep the request's charset. */
  function eventArray(text: Buffer, charset: Charset | undefined, maxEvents: number): EventBatch {
    if (charset && !/^utf-?(8|16|32)$/i.test(charset.name))
      throw badRequest("Send JSON as UTF-8, UTF-16 or UTF-32.");
    const events = new BatchBuilder();
    readJsonEvents(text, maxEvents, ({ headers, body, extra }) => {
      append(events, headers, !charset || charset.isUtf8 ? body : charset.encode(body.toString()));
      if (extra === undefined || hasWarned) return;
      hasWarned = true;
      report.warn(
        `A sender's events have members beside headers and body, which become headers such as ${JSON.stringify(MEMBER_PREFIX + extra)}. With Content-Type: application/x-ndjson, each JSON value is stored whole as a body.`,
      );
    });
    return events.build();
  }

  return ({ headers: { "content-type": type = "" } }, bytes, maxEvents) => {
    const charset = charsetIn(type);
    const text = toUtf8(bytes, charset ?? new Charset("UTF-8"));
    if (text.length === 0) throw badRequest("The request has no body.");
    if (JSON_LINES.test(type)) return jsonLines(text);
    const isText = PLAIN_TEXT.test(type);
    if (isText && !EVENT_ARRAY.test(text.toString("latin1", 0, SNIFFED_BYTES))) return textLines(text);
    const isLatin1 = !charset && !isUtf8(text);
    try {
      return eventArray(isLatin1 ? toUtf8(text, new Charset("ISO-8859-1")) : text, charset, maxEvents);
    } catch (error) {
      if (isText && codeOf(error) === "ERR_BAD_REQUEST" && goesOnAfterValue(text)) return textLines(text);
      throw error;
    }
  };
}

function charsetIn(contentType: string): Charset | undefined {
  const name = /;\s*charset="?([^";\s]+)/i.exec(contentType)?.[1];
  try {
    return name === undefined ? undefined : new Charset(name);
  } catch {
    throw badRequest(`The charset ${name} is not known. Send UTF-8.`);
  }
}

function append(events: BatchBuilder, headers: Map<string, string>, body: Buffer): void {
  const encoded = encodeHeaders(headers);
  requireEventSize(encoded, body.length);
  events.append(encoded, body);
}
