import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { HeaderSetter } from "../../../src/agent/interceptors/edit.ts";
import { EventBatch } from "../../../src/flume/events/batch.ts";
import { MAX_HEADERS } from "../../../src/flume/events/event.ts";

const name = fc.constantFrom("a", "b", "ab", "é", "");
const value = fc.oneof(fc.constantFrom("", "1", "ü"), fc.string({ unit: "grapheme", maxLength: 80 }));
const newValue = fc.oneof(value, fc.maxSafeInteger(), fc.integer({ min: 1e9 - 2, max: 2e13 }));
const event = fc.record({
  headers: fc.array(fc.tuple(name, value)).map((entries) => new Map(entries)),
  body: fc.string({ maxLength: 100 }).map((text) => Buffer.from(text)),
  values: fc.array(fc.option(newValue, { nil: undefined }), { minLength: 3, maxLength: 3 }),
  isKept: fc.boolean(),
});

test("setting headers on bytes gives what a Map would, in the same order", () => {
  const property = (names, preserveExisting, events) => {
    const kept = events.filter(({ isKept }) => isKept);
    const expected = kept.map(({ headers, body, values }) => {
      const edited = new Map(headers);
      for (const [slot, each] of names.entries())
        if (values[slot] !== undefined && !(preserveExisting && headers.has(each)))
          edited.set(each, String(values[slot]));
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
    expect([...EventBatch.fromBytes(batch.bytes, kept.length)]).toEqual(expected);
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

const [A, B, ONE, TWO] = ["a", "b", "1", "2"].map((text) => [2, text.charCodeAt(0)]);

test.each([
  ["in two blocks", [2, A, ONE, 2, B, ONE, 0]],
  ["in a block that gives its size", [3, 16, A, ONE, B, ONE, 0]],
  ["with a name twice", [6, A, TWO, B, ONE, A, ONE, 0]],
  ["with a long zero at the end", [4, A, ONE, B, ONE, 0x80, 0]],
])("headers that another writer put %s can be added to and replaced", (_, headers) => {
  const event = [...headers.flat(), ...A];
  const batch = EventBatch.fromBytes(Buffer.from([...event, ...event]), 2);
  for (const name of ["a", "new"]) {
    const edit = { valueFor: () => "longer", remove() {}, changed() {} };
    const { bytes } = new HeaderSetter([name], false).apply(batch, edit);
    const expected = {
      headers: new Map(Object.entries({ a: "1", b: "1", [name]: "longer" })),
      body: Buffer.from("a"),
    };
    expect([...EventBatch.fromBytes(bytes, 2)]).toEqual([expected, expected]);
    expect(bytes.includes("2")).toBe(false);
  }
});
