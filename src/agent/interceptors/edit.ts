import { EventBatch } from "../../flume/events/batch.ts";
import { MAX_HEADERS } from "../../flume/events/event.ts";
import { appendInt, appendSized, appendText, EventScanner } from "../../flume/events/scanner.ts";
import { ByteBuilder } from "../../formats/spans/builder.ts";
import { ByteNames } from "../../formats/spans/names.ts";
import { ByteSpan, sameBytes } from "../../formats/spans/span.ts";
import type { Interceptor } from "../contracts/interceptor.ts";
import type { Reason } from "../contracts/rejection.ts";

/** What to do with the events of one batch. Each is asked about in turn. */
export interface HeaderEdit {
  /** False leaves the event out. */
  isKept?(index: number): boolean;
  /** Sees an event before its values are asked for. */
  begin?(event: EventScanner, index: number): void;
  /** The value for the name at `slot`, good until the next event. Nothing leaves that header as it is. */
  valueFor(index: number, slot: number): string | ByteSpan | undefined;
  remove(index: number, reason: Reason): void;
  changed(count: number): void;
}

interface Target {
  readonly name: ByteSpan;
  /** The event's own value. */
  before: ByteSpan | undefined;
  after: string | ByteSpan | undefined;
}

const TOO_MANY: Reason = {
  code: "ERR_INVALID_EVENT",
  message: `With one more header it would have over ${MAX_HEADERS}. Remove some of them first.`,
};

/** Sets headers from bytes to bytes, as a Map for each event would cost several times the rest of its journey. */
export class HeaderSetter {
  readonly #targets: Target[];
  readonly #distinct: Target[];
  readonly #byName = new ByteNames<Target>();
  readonly #preserveExisting: boolean;
  readonly #event = new EventScanner();
  readonly #out = new ByteBuilder();

  /** Where a name comes twice, the later value wins. */
  constructor(names: readonly string[], preserveExisting: boolean) {
    const targets = new Map<string, Target>();
    for (const name of new Set(names)) {
      const target = { name: ByteSpan.of(name), before: undefined, after: undefined };
      targets.set(name, target);
      this.#byName.add(name, target);
    }
    this.#targets = names.map((name) => targets.get(name) as Target);
    this.#distinct = [...targets.values()];
    this.#preserveExisting = preserveExisting;
  }

  apply(batch: EventBatch, edit: HeaderEdit): EventBatch {
    let [kept, changed] = [0, 0];
    this.#out.clear();
    this.#event.open(batch.bytes);
    for (let index = 0; this.#event.next(); index++) {
      if (edit.isKept && !edit.isKept(index)) continue;
      edit.begin?.(this.#event, index);
      const count = this.#chooseValues(index, edit);
      if (count > MAX_HEADERS) edit.remove(index, TOO_MANY);
      else {
        kept++;
        if (this.#writeEvent(count)) changed++;
      }
    }
    edit.changed(changed);
    return EventBatch.fromBytes(this.#out.take(), kept);
  }

  /** Gives the number of headers that the event will have. */
  #chooseValues(index: number, edit: HeaderEdit): number {
    let count = this.#event.headerCount;
    for (const target of this.#distinct) target.before = target.after = undefined;
    for (let header = 0; header < count; header++) {
      const target = this.#targetOf(header);
      if (target) target.before = this.#event.header(header).value;
    }
    for (let slot = 0; slot < this.#targets.length; slot++) {
      const target = this.#targets[slot] as Target;
      const value = target.before && this.#preserveExisting ? undefined : edit.valueFor(index, slot);
      if (value === undefined) continue;
      if (!target.before && target.after === undefined) count++;
      target.after = value;
    }
    return count;
  }

  /** A header that is there keeps its place. Says whether any is new or has another value. */
  #writeEvent(count: number): boolean {
    const [event, out] = [this.#event, this.#out];
    let isChanged = count > event.headerCount;
    if (count > 0) appendInt(out, count);
    for (let header = 0; header < event.headerCount; header++) {
      const { name, value } = event.header(header);
      const after = this.#targetOf(header)?.after;
      appendSized(out, name);
      if (after === undefined) appendSized(out, value);
      else {
        const length = appendValue(out, after);
        isChanged ||=
          length !== value.length ||
          !sameBytes(out.bytes, out.length - length, value.bytes, value.start, length);
      }
    }
    for (const { name, before, after } of this.#distinct) {
      if (before || after === undefined) continue;
      appendSized(out, name);
      appendValue(out, after);
    }
    appendInt(out, 0);
    appendSized(out, event.body);
    return isChanged;
  }

  #targetOf(header: number): Target | undefined {
    const { bytes, start, end } = this.#event.header(header).name;
    return this.#byName.get(bytes, start, end);
  }
}

/** Gives its length in bytes. */
function appendValue(out: ByteBuilder, value: string | ByteSpan): number {
  if (typeof value === "string") return appendText(out, value);
  appendSized(out, value);
  return value.length;
}

/** An interceptor that sets one header, to a value that `nextValue` gives once for each batch. */
export function settingHeader(name: string, preserveExisting: boolean, nextValue: () => string): Interceptor {
  const setter = new HeaderSetter([name], preserveExisting);
  return (batch, remove, changed) => {
    const value = nextValue();
    return setter.apply(batch, { valueFor: () => value, remove, changed });
  };
}
