import type { EventBatch } from "../../flume/events/batch.ts";
import { MAX_HEADERS } from "../../flume/events/event.ts";
import { appendDecimal, appendSized, appendText, type EventScanner } from "../../flume/events/scanner.ts";
import { EventSplicer } from "../../flume/events/splicer.ts";
import type { ByteBuilder } from "../../formats/spans/builder.ts";
import { ByteNames } from "../../formats/spans/names.ts";
import { ByteSpan, sameBytes } from "../../formats/spans/span.ts";
import type { Interceptor } from "../contracts/interceptor.ts";
import type { Reason } from "../contracts/rejection.ts";

/** A number must be whole. */
export type HeaderValue = string | number | ByteSpan;

/** What to do with the events of one batch. Each is asked about in turn. */
export interface HeaderEdit {
  /** False leaves the event out. */
  isKept?(index: number): boolean;
  /** Sees an event before its values are asked for. */
  begin?(event: EventScanner, index: number): void;
  /** The value for the name at `slot`, good until the next event. Nothing leaves that header as it is. */
  valueFor(index: number, slot: number): HeaderValue | undefined;
  remove(index: number, reason: Reason): void;
  changed(count: number): void;
}

interface Target {
  readonly name: ByteSpan;
  /** The event's own value. */
  before: ByteSpan | undefined;
  after: HeaderValue | undefined;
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
  readonly #splicer = new EventSplicer();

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
    const splicer = this.#splicer;
    const { event } = splicer;
    let changed = 0;
    splicer.open(batch);
    for (let index = 0; event.next(); index++) {
      if (edit.isKept && !edit.isKept(index)) {
        splicer.drop();
        continue;
      }
      edit.begin?.(event, index);
      const added = this.#chooseValues(index, edit);
      if (event.headerCount + added > MAX_HEADERS) {
        edit.remove(index, TOO_MANY);
        splicer.drop();
        continue;
      }
      const hasOtherValue = (this.#replacesAny() || event.hasRepeatedName) && this.#rewriteHeaders();
      if (added > 0) this.#addHeaders(added);
      if (hasOtherValue || added > 0) changed++;
      splicer.keep();
    }
    edit.changed(changed);
    return splicer.finish();
  }

  /** Gives the number of headers that are new to the event. */
  #chooseValues(index: number, edit: HeaderEdit): number {
    const { event } = this.#splicer;
    let added = 0;
    for (const target of this.#distinct) target.before = target.after = undefined;
    for (let header = 0; header < event.headerCount; header++) {
      const target = this.#targetOf(header);
      if (target) target.before = event.header(header).value;
    }
    for (let slot = 0; slot < this.#targets.length; slot++) {
      const target = this.#targets[slot] as Target;
      const value = target.before && this.#preserveExisting ? undefined : edit.valueFor(index, slot);
      if (value === undefined) continue;
      if (!target.before && target.after === undefined) added++;
      target.after = value;
    }
    return added;
  }

  #replacesAny(): boolean {
    for (const { before, after } of this.#distinct) if (before && after !== undefined) return true;
    return false;
  }

  /** Each header keeps its place. Says whether any has another value. */
  #rewriteHeaders(): boolean {
    const { event, out } = this.#splicer;
    let isChanged = false;
    this.#splicer.replaceHeaders(event.headerCount);
    for (let header = 0; header < event.headerCount; header++) {
      const { name, value } = event.header(header);
      appendSized(out, name);
      const length = appendValue(out, this.#targetOf(header)?.after ?? value);
      isChanged ||=
        length !== value.length ||
        !sameBytes(out.bytes, out.length - length, value.bytes, value.start, length);
    }
    return isChanged;
  }

  #addHeaders(count: number): void {
    const { out } = this.#splicer;
    this.#splicer.addHeaders(count);
    for (const { name, before, after } of this.#distinct) {
      if (before || after === undefined) continue;
      appendSized(out, name);
      appendValue(out, after);
    }
  }

  #targetOf(header: number): Target | undefined {
    const { bytes, start, end } = this.#splicer.event.header(header).name;
    return this.#byName.get(bytes, start, end);
  }
}

/** Gives its length in bytes. */
function appendValue(out: ByteBuilder, value: HeaderValue): number {
  if (typeof value === "number") return appendDecimal(out, value);
  if (typeof value === "string") return appendText(out, value);
  appendSized(out, value);
  return value.length;
}

/** An interceptor that sets one header, to a value that `nextValue` gives once for each batch. */
export function settingHeader(name: string, preserveExisting: boolean, nextValue: () => string): Interceptor {
  const setter = new HeaderSetter([name], preserveExisting);
  return (batch, remove, changed) => {
    const value = ByteSpan.of(nextValue());
    return setter.apply(batch, { valueFor: () => value, remove, changed });
  };
}
