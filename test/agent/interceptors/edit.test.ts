import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { HeaderSetter } from "../../../src/agent/interceptors/edit.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { MAX_HEADERS } from "../../../src/flume/events/event.ts";

const name = fc.constantFrom("a", "b", "ab", "é", "");
const value = fc.oneof(fc.constantFrom("", "1", "ü"), fc.string({ unit: "grapheme", maxLength: 80 }));
const event = fc.record({
  headers: fc.array(fc.tuple(name, value)).map((entries) => new Map(entries)),
  body: fc.string({ maxLength: 100 }).map((text) => Buffer.from(text)),
  values: fc.array(fc.option(value, { nil: undefined }), { minLength: 3, maxLength: 3 }),
  isKept: fc.boolean(),
});

test("setting headers on bytes gives what a Map would, in the same order", () => {
  const property = (names, preserveExisting, events) => {
    const kept = events.filter(({ isKept }) => isKept);
    const expected = kept.map(({ headers, body, values }) => {
      const edited = new Map(headers);
      for (const [slot, each] of names.entries())
        if (values[slot] !== undefined && !(preserveExisting && headers.has(each)))
          edited.set(each, values[slot]);
      return { headers: edited, body };
    });
    let changed = 0;
    const batch = new HeaderSetter(names, preserveExisting).apply(EventBatch.from(events), {
      isKept: (index) => events[index].isKept,
      valueFor: (index, slot) => events[index].values[slot],
      remove: () => expect.unreachable(),
      changed: (count) => {
        changed += count;
      },
    });
    expect([...batch]).toEqual(expected);
    const isChanged = ({ headers }, index) =>
      JSON.stringify([...headers]) !== JSON.stringify([...kept[index].headers]);
    expect(changed).toBe(expected.filter(isChanged).length);
  };
  fc.assert(fc.property(fc.array(name, { maxLength: 3 }), fc.boolean(), fc.array(event), property), seeded);
});

test("an event with no room for another header is set aside, and the rest of its batch goes on", () => {
  const headers = new Map(Array.from({ length: MAX_HEADERS }, (_, index) => [`h${index}`, ""]));
  const removed = [];
  const batch = new HeaderSetter(["new"], false).apply(
    EventBatch.from([{ headers, body: "full" }, { body: "ok" }]),
    {
      valueFor: () => "x",
      remove: (index, { code }) => removed.push([index, code]),
      changed() {},
    },
  );
  expect([...batch]).toEqual([{ headers: new Map([["new", "x"]]), body: Buffer.from("ok") }]);
  expect(removed).toEqual([[0, "ERR_INVALID_EVENT"]]);
});
