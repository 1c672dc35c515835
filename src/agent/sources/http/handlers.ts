import { isUtf8 } from "node:buffer";
import type { IncomingMessage } from "node:http";
import { EventBatch, type EventInput } from "../../../flume/event-batch.ts";
import { HowdahError, messageOf } from "../../../rpc/errors.ts";
import { Charset } from "../../config/charset.ts";

/** Turns a request into events. Any error is the sender's. */
export type Handler = (request: Pick<IncomingMessage, "url" | "headers">, body: Buffer) => EventBatch;

const badRequest = (message: string): HowdahError => new HowdahError("ERR_BAD_REQUEST", message);

/** The body is one event, and the query's parameters are its headers. */
export function blobHandler(mandatory: readonly string[]): Handler {
  return ({ url = "" }, body) => {
    const parameters = new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);
    const missing = mandatory.find((name) => !parameters.has(name));
    if (missing !== undefined) throw badRequest(`The parameter ${missing} is missing.`);
    // Of two values for a name, the first counts.
    return EventBatch.from([{ headers: new Map([...parameters].reverse()), body }]);
  };
}

/** The body is a JSON array of `{ headers, body }`. Events keep the request's charset. */
export const jsonHandler: Handler = ({ headers }, bytes) => {
  const name = /;\s*charset="?([^";\s]+)/i.exec(headers["content-type"] ?? "")?.[1];
  if (name !== undefined && !/^utf-?(8|16|32)$/i.test(name))
    throw badRequest("Send JSON as UTF-8, UTF-16 or UTF-32.");
  const stated = new Charset(name ?? "UTF-8");
  const { charset, skip } = stated.orderedBy(bytes);
  const isLatin1 = name === undefined && !isUtf8(bytes);
  const events = parseLeniently(isLatin1 ? bytes.toString("latin1") : charset.decode(bytes.subarray(skip)));
  if (!Array.isArray(events)) throw badRequest('Send an array, such as [{"headers": {}, "body": "text"}].');
  return EventBatch.from(events.map((event, index) => eventOf(event, index, stated)));
};

function eventOf(event: unknown, index: number, charset: Charset): EventInput {
  const isObject = (value: unknown): value is Record<string, unknown> =>
    typeof value === "object" && value !== null && !Array.isArray(value);
  const [headers, body] = isObject(event) ? [event.headers ?? {}, event.body ?? ""] : [];
  const entries = isObject(headers)
    ? Object.entries(headers).filter(([, value]) => value !== null)
    : undefined;
  if (
    typeof body !== "string" ||
    !entries?.every((entry): entry is [string, string] => typeof entry[1] === "string")
  ) {
    throw badRequest(`Event ${index} must be an object whose body and headers' values are text.`);
  }
  return { headers: new Map(entries), body: charset.encode(body) };
}

/** A string in either kind of quotes, or a bare word. One that is not closed runs to the end. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?|[^\s"'{}[\]:,]+/gs;

/** As Flume's parser, takes single quotes and bare words, and keeps a number as the text that was written. */
function parseLeniently(text: string): unknown {
  function strictly(token: string): string {
    const [quote] = token;
    if (quote !== '"' && quote !== "'") return token === "null" ? token : JSON.stringify(token);
    if (token.length < 2 || !token.endsWith(quote)) return token;
    const mend = (piece: string): string =>
      piece === "\\'" ? "'" : piece[0] === "\\" ? piece : JSON.stringify(piece).slice(1, -1);
    return `"${token.slice(1, -1).replace(/\\.|["\p{Cc}]/gsu, mend)}"`;
  }
  try {
    return JSON.parse(text.replace(/^\ufeff/, "").replace(TOKEN, strictly));
  } catch (error) {
    throw badRequest(
      `The request is not JSON (${messageOf(error).replace(/ in JSON at.*|, (\.\.\.)?".*/s, "")}).`,
    );
  }
}
