import { type BatchBuilder, encodeHeaders } from "../../../flume/events/batch.ts";
import { encodeBytes, writeInt } from "../../../flume/events/encoding.ts";
import { isWithinEventLimit, MAX_HEADERS } from "../../../flume/events/event.ts";
import { writeAscii } from "../../../formats/ascii.ts";
import type { Reason, Rejection } from "../../contracts/rejection.ts";
import { flumeEventIn, notAnEvent, TOO_LARGE } from "../../kafka/flume-records.ts";
import type { TopicPartition } from "../../kafka/partitions.ts";
import { type FetchedRecord, headersOf, keyTextOf } from "../../kafka/records/record.ts";
import type { EventFormat } from "./options.ts";

const NOT_AN_EVENT = notAnEvent("useFlumeEventFormat");
const [TIMESTAMP, OFFSET, KEY] = [encodeBytes("timestamp"), encodeBytes("offset"), encodeBytes("key")];
const MAX_QUICK_KEY_BYTES = 256;
/** The count, three names, two numbers and the map's end, with their lengths. */
const QUICK_OVERHEAD = 80;

/** Makes events of one partition's records, with the headers that Flume's source gives them. */
export class RecordConverter {
  readonly #from: TopicPartition;
  readonly #format: EventFormat;
  /** Working space that starts with the headers which all records share, if the format is that simple. */
  readonly #quick: Buffer | undefined;
  readonly #sharedEnd: number = 0;
  readonly #count: number;
  #timestamp = Number.NaN;
  #offsetAt = 0;
  /** Views of the start of `#quick`, by their length. */
  readonly #views: Uint8Array[] = [];

  constructor(from: TopicPartition, format: EventFormat) {
    const { isFlumeEvent, topicHeader, headerNames } = format;
    this.#from = from;
    this.#format = format;
    this.#count = topicHeader === undefined ? 3 : 4;
    if (isFlumeEvent || headerNames.size > 0 || /^(timestamp|partition|offset|key)$/.test(topicHeader ?? ""))
      return;
    const texts = [
      ...(topicHeader === undefined ? [] : [topicHeader, from.topic]),
      "partition",
      `${from.partition}`,
    ];
    const shared = Buffer.concat([Buffer.of(0), ...texts.map(encodeBytes)]);
    this.#sharedEnd = shared.length;
    this.#quick = Buffer.concat([shared], shared.length + QUICK_OVERHEAD + MAX_QUICK_KEY_BYTES);
  }

  /** Appends the record's event, or gives the reason to set it aside. Either has a copy of the record's bytes. */
  append(record: FetchedRecord, builder: BatchBuilder): Rejection | undefined {
    const { bytes, valueStart, valueEnd } = record;
    const quick = this.#quickHeaders(record);
    if (quick && isWithinEventLimit(quick, valueEnd - valueStart)) {
      builder.append(quick, bytes, valueStart, valueEnd);
      return undefined;
    }
    const value = bytes.subarray(valueStart, valueEnd);
    const inner = this.#format.isFlumeEvent ? flumeEventIn(value) : undefined;
    const headers = this.#addHeaders(inner?.headers(0) ?? new Map(), record);
    const body = inner?.body(0) ?? value;
    const reject = (reason: Reason): Rejection => ({
      event: { headers, body: Buffer.from(body) },
      reason,
      origin: { ...this.#from, offset: record.offset },
    });
    if (this.#format.isFlumeEvent && !inner) return reject(NOT_AN_EVENT);
    if (headers.size > MAX_HEADERS) return { ...reject(TOO_LARGE), event: { body: Buffer.from(value) } };
    const encoded = encodeHeaders(headers);
    if (!isWithinEventLimit(encoded, body.length)) return reject(TOO_LARGE);
    builder.append(encoded, body);
    return undefined;
  }

  #addHeaders(headers: Map<string, string>, record: FetchedRecord): Map<string, string> {
    const { topicHeader, headerNames } = this.#format;
    const addIfAbsent = (name: string, value: string | number): void => {
      if (!headers.has(name)) headers.set(name, String(value));
    };
    addIfAbsent("timestamp", record.timestamp);
    const own = headerNames.size > 0 ? headersOf(record) : undefined;
    for (const [name, ownName] of headerNames) {
      const value = own?.get(ownName);
      if (value !== undefined) headers.set(name, value);
    }
    if (topicHeader !== undefined) addIfAbsent(topicHeader, this.#from.topic);
    addIfAbsent("partition", this.#from.partition);
    addIfAbsent("offset", record.offset);
    const key = keyTextOf(record);
    return key === undefined ? headers : headers.set("key", key);
  }

  /** The same headers, encoded with no Map and no strings, which would cost several times the rest of a record. */
  #quickHeaders({ bytes, keyStart, keyEnd, timestamp, offset }: FetchedRecord): Uint8Array | undefined {
    const target = this.#quick;
    const hasKey = keyStart >= 0;
    if (!target || (hasKey && keyEnd - keyStart > MAX_QUICK_KEY_BYTES)) return undefined;
    writeInt(target, 0, this.#count + (hasKey ? 1 : 0));
    if (timestamp !== this.#timestamp) {
      this.#timestamp = timestamp;
      const text = String(timestamp);
      const start = writeInt(target, write(target, this.#sharedEnd, TIMESTAMP), text.length);
      writeAscii(target, start, text);
      this.#offsetAt = write(target, start + text.length, OFFSET);
    }
    let at = writeDigits(target, this.#offsetAt, offset);
    if (hasKey) {
      at = writeInt(target, write(target, at, KEY), keyEnd - keyStart);
      for (let from = keyStart; from < keyEnd; from++) {
        // Java replaces what is not UTF-8.
        if ((bytes[from] as number) > 0x7f) return undefined;
        target[at++] = bytes[from] as number;
      }
    }
    target[at++] = 0;
    this.#views[at] ??= new Uint8Array(target.buffer, target.byteOffset, at);
    return this.#views[at];
  }
}

function write(target: Buffer, at: number, bytes: Buffer): number {
  target.set(bytes, at);
  return at + bytes.length;
}

/** Writes a number that is not negative as an Avro string. */
function writeDigits(target: Buffer, at: number, value: number): number {
  let digits = 1;
  for (let limit = 10; limit <= value; limit *= 10) digits++;
  const start = writeInt(target, at, digits);
  for (let place = start + digits - 1, rest = value; place >= start; place--) {
    const higher = Math.floor(rest / 10);
    target[place] = 0x30 + (rest - 10 * higher);
    rest = higher;
  }
  return start + digits;
}
