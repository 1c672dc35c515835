import { MAX_INT_BYTES } from "../../flume/events/encoding.ts";
import { MAX_EVENT_BYTES } from "../../flume/events/event.ts";
import type { EventScanner } from "../../flume/events/scanner.ts";
import { type JsonField, JsonFields } from "../../formats/json/fields.ts";
import { ByteSpan } from "../../formats/spans/span.ts";
import type { Interceptor } from "../contracts/interceptor.ts";
import { HeaderSetter } from "./edit.ts";

export interface JsonHeadersOptions {
  /** Each header's field. */
  readonly paths: ReadonlyMap<string, string>;
  readonly preserveExisting: boolean;
  /** Gives the milliseconds for the header `timestamp`. */
  timeOf(text: ByteSpan): number | undefined;
  /** `problem` is a sentence, and the same for each event of its kind. */
  onFailure(problem: string): void;
}

interface HeaderField {
  readonly field: JsonField;
  readonly isTime: boolean;
  readonly problem: string;
  /** The most that the header takes besides its value. */
  readonly overhead: number;
  readonly value: ByteSpan;
}

const NOT_JSON = "An event's body is not a JSON object.";
const TOO_LARGE = "With its fields as headers, an event would be over the limit of an event's size.";

/** An interceptor that copies fields of JSON bodies into headers. */
export function copyingJsonFields(options: JsonHeadersOptions): Interceptor {
  const { paths, preserveExisting, timeOf, onFailure } = options;
  const json = new JsonFields();
  const setter = new HeaderSetter([...paths.keys()], preserveExisting);
  const fields = Array.from(paths, ([name, path]): HeaderField => {
    const isTime = name === "timestamp";
    const problem = `An event's field ${path} is not ${isTime ? "a time as timeFormat says" : "UTF-8"}.`;
    const overhead = Buffer.byteLength(name) + 2 * MAX_INT_BYTES;
    return { field: json.want(path), isTime, problem, overhead, value: new ByteSpan() };
  });
  let [body, isJson, room] = [new ByteSpan(), false, 0];
  let onFailed: (index: number) => void;

  function fail(index: number, problem: string): undefined {
    onFailure(problem);
    onFailed(index);
  }

  function begin(event: EventScanner, index: number): void {
    body = event.body;
    room = MAX_EVENT_BYTES - event.byteLength;
    isJson = json.scan(body);
    if (!isJson) fail(index, NOT_JSON);
  }

  function valueFor(index: number, slot: number): string | ByteSpan | undefined {
    const { field, isTime, problem, overhead, value } = fields[slot] as HeaderField;
    const text = isJson ? json.textOf(field) : undefined;
    if (!text) return undefined;
    const found = isTime ? timeOf(text)?.toString() : text.isUtf8() ? keep(text, value) : undefined;
    if (found === undefined) return fail(index, problem);
    if (overhead + found.length > room) return fail(index, TOO_LARGE);
    room -= overhead + found.length;
    return found;
  }

  /** A text that had escapes is not in the body, but where the next such text will be. */
  function keep({ bytes, start, end }: ByteSpan, into: ByteSpan): ByteSpan {
    if (bytes === body.bytes) return into.set(bytes, start, end);
    return into.set(Buffer.from(bytes.subarray(start, end)), 0, end - start);
  }

  return (batch, remove, changed, failed) => {
    onFailed = failed;
    return setter.apply(batch, { begin, valueFor, remove, changed });
  };
}
