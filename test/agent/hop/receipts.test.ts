import { expect, test } from "vitest";
import { recording, spansIn } from "../../../src/agent/hop/receipts.ts";

test("a receipt is parsed once, and an update that is never committed leaves it as it was", () => {
  const cursors = new Map([["hop r e", "1700000000000 0-5 8-9"]]);
  const held = spansIn(cursors.get("hop r e"));
  let checked: unknown;
  const update = recording("hop r e", [{ start: 5, end: 8 }], (spans) => {
    checked = spans;
  });
  const [[, next]] = update(cursors);
  expect(checked).toBe(held);
  expect(held.spans).toEqual([
    { start: 0, end: 5 },
    { start: 8, end: 9 },
  ]);
  expect([next.split(" ").slice(1), spansIn(next).spans]).toEqual([["0-9"], [{ start: 0, end: 9 }]]);
});
