import { encodeHeaders } from "../../flume/event-batch.ts";
import { containerHeaders } from "./container.ts";
import { STREAMS } from "./piece.ts";

const ZERO = 0x30;
/** From 2001 to 2286, a time in milliseconds has this many digits. */
const TIME_DIGITS = 13;

/** The encoded headers of one input's events. Each result is good until the next call. */
export class EventHeaders {
  /** Those of every event, if no header varies. */
  readonly shared: Buffer;
  readonly #headers: Map<string, string>;
  readonly #offsetHeader: string | undefined;
  /** For each stream, the headers with the timestamp last. Writing its digits in costs far less than encoding. */
  readonly #templates: Buffer[] = [];

  constructor(headers: ReadonlyMap<string, string>, offsetHeader?: string, containerPath?: string) {
    this.#headers = new Map([...(containerPath ? containerHeaders(containerPath) : []), ...headers]);
    this.#offsetHeader = offsetHeader;
    this.shared = encodeHeaders(this.#headers);
  }

  ofLine(offset: number): Buffer {
    if (this.#offsetHeader === undefined) return this.shared;
    return encodeHeaders(this.mapOf(offset));
  }

  ofRecord(offset: number, stream: number, time: number): Buffer {
    if (this.#offsetHeader !== undefined || time < 1e12 || time >= 1e13)
      return encodeHeaders(this.mapOf(offset, stream, time));
    this.#templates[stream] ??= encodeHeaders(this.mapOf(offset, stream, time));
    const template = this.#templates[stream];
    // The last byte ends the map. Two halves keep the arithmetic in small integers.
    writeDigits(template, template.length - 1 - TIME_DIGITS, TIME_DIGITS - 6, Math.floor(time / 1e6));
    writeDigits(template, template.length - 1 - 6, 6, time % 1e6);
    return template;
  }

  mapOf(offset: number, stream?: number, time?: number): Map<string, string> {
    const headers = new Map(this.#headers);
    if (this.#offsetHeader !== undefined) headers.set(this.#offsetHeader, String(offset));
    const name = stream === undefined ? undefined : STREAMS[stream];
    if (name === undefined) return headers;
    headers.delete("timestamp");
    return headers.set("stream", name).set("timestamp", String(time));
  }
}

function writeDigits(bytes: Buffer, at: number, count: number, value: number): void {
  for (let index = at + count - 1, rest = value | 0; index >= at; index--, rest = (rest / 10) | 0) {
    bytes[index] = ZERO + (rest % 10);
  }
}
