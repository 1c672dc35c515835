import { EventBatch } from "../../flume/events/batch.ts";
import { MAX_EVENT_BYTES, MAX_HEADERS } from "../../flume/events/event.ts";
import { appendInt, appendSized, EventScanner } from "../../flume/events/scanner.ts";
import { writeAscii } from "../../formats/ascii.ts";
import { type JsonField, JsonFields } from "../../formats/json/fields.ts";
import { ByteBuilder } from "../../formats/spans/builder.ts";
import { ByteNames } from "../../formats/spans/names.ts";
import { ByteSpan } from "../../formats/spans/span.ts";

export interface JsonHeadersOptions {
  /** Each header's field. */
  readonly paths: ReadonlyMap<string, string>;
  readonly preserveExisting: boolean;
  /** Gives the milliseconds for the header `timestamp`. */
  timeOf(text: ByteSpan): number | undefined;
  /** `problem` is a sentence, and the same for each event of its kind. */
  onFailure(problem: string): void;
}

interface Target {
  readonly name: ByteSpan;
  readonly field: JsonField;
  readonly isTime: boolean;
  readonly problem: string;
  /** Whether the event came with a header of this name. */
  isThere: boolean;
  /** Whether the event's field gave a value. */
  isAdded: boolean;
}

const NOT_JSON = "An event's body is not a JSON object.";
const TOO_LARGE = "With its fields as headers, an event would be over the limit of an event's size.";

/** Copies fields of JSON bodies into headers, from bytes to bytes. */
export class JsonHeaders {
  readonly #options: JsonHeadersOptions;
  readonly #json = new JsonFields();
  readonly #targets: Target[];
  readonly #byName = new ByteNames<Target>();
  readonly #events = new EventScanner();
  /** The headers that the event's fields give, encoded. */
  readonly #added = new ByteBuilder();
  readonly #out = new ByteBuilder();
  readonly #digits = Buffer.alloc(24);
  readonly #time = new ByteSpan();

  constructor(options: JsonHeadersOptions) {
    this.#options = options;
    this.#targets = Array.from(options.paths, ([name, path]) => {
      const isTime = name === "timestamp";
      const problem = `An event's field ${path} is not ${isTime ? "a time as timeFormat says" : "UTF-8"}.`;
      const field = this.#json.want(path);
      const target = { name: ByteSpan.of(name), field, isTime, problem, isThere: false, isAdded: false };
      this.#byName.add(name, target);
      return target;
    });
  }

  addTo(batch: EventBatch, onChanged: (count: number) => void): EventBatch {
    let changed = 0;
    for (this.#events.open(batch.bytes); this.#events.next(); ) {
      const count = this.#readFields();
      if (count > 0) changed++;
      this.#writeEvent(count);
    }
    onChanged(changed);
    return EventBatch.fromBytes(this.#out.take(), batch.length);
  }

  /** Gives the number of headers to add. */
  #readFields(): number {
    const events = this.#events;
    if (!this.#json.scan(events.body)) return this.#fail(NOT_JSON);
    for (const target of this.#targets) target.isThere = false;
    for (let index = 0; index < events.headerCount; index++) {
      const target = this.#targetOf(index);
      if (target) target.isThere = true;
    }
    this.#added.clear();
    let count = 0;
    for (const target of this.#targets) {
      const value = target.isThere && this.#options.preserveExisting ? undefined : this.#valueOf(target);
      target.isAdded = value !== undefined;
      if (!value) continue;
      appendSized(this.#added, target.name);
      appendSized(this.#added, value);
      count++;
    }
    const isTooLarge =
      events.byteLength + this.#added.length >= MAX_EVENT_BYTES || events.headerCount + count > MAX_HEADERS;
    return count > 0 && isTooLarge ? this.#fail(TOO_LARGE) : count;
  }

  #valueOf({ field, isTime, problem }: Target): ByteSpan | undefined {
    const text = this.#json.textOf(field);
    if (!text) return undefined;
    const value = isTime ? this.#millisecondsOf(text) : text.isUtf8() ? text : undefined;
    if (!value) this.#fail(problem);
    return value;
  }

  #millisecondsOf(text: ByteSpan): ByteSpan | undefined {
    const time = this.#options.timeOf(text);
    if (time === undefined) return undefined;
    const digits = String(time);
    writeAscii(this.#digits, 0, digits);
    return this.#time.set(this.#digits, 0, digits.length);
  }

  #writeEvent(added: number): void {
    const events = this.#events;
    const out = this.#out;
    let count = added;
    for (let index = 0; index < events.headerCount; index++) if (added === 0 || this.#stays(index)) count++;
    if (count > 0) appendInt(out, count);
    for (let index = 0; index < events.headerCount; index++) {
      if (added > 0 && !this.#stays(index)) continue;
      appendSized(out, events.header(index).name);
      appendSized(out, events.header(index).value);
    }
    if (added > 0) out.copy(this.#added.bytes, 0, this.#added.length);
    appendInt(out, 0);
    appendSized(out, events.body);
  }

  #stays(header: number): boolean {
    return !this.#targetOf(header)?.isAdded;
  }

  #targetOf(header: number): Target | undefined {
    const { bytes, start, end } = this.#events.header(header).name;
    return this.#byName.get(bytes, start, end);
  }

  #fail(problem: string): 0 {
    this.#options.onFailure(problem);
    return 0;
  }
}
