// Compiled by types.test.ts against what `howdah avro-types` writes, and never run.
import { createClient, createServer } from "howdah/avro";
import { type Buffer_, class_ } from "./names.gen.ts";
import { type OrderInput, OutOfStock, protocol } from "./shop.gen.ts";

const { methods } = createClient(protocol, { port: 1 });
const price = { amount: Buffer.alloc(1) };
const order: OrderInput = {
  id: "a",
  placedAt: 1,
  day: 1,
  due: 2,
  lines: [{ item: "a", price, digest: Buffer.alloc(4) }],
};
(await methods.place({ order: { ...order, tags: new Map([["a", 1n]]) } })) satisfies bigint;
(await methods.health()) satisfies "UP" | "DOWN";
const found = await methods.find({ number: 1 });
if (found) {
  await methods.place({ order: found });
  // @ts-expect-error: microseconds are no milliseconds.
  await methods.place({ order: { ...order, paidAt: found.placedAt } });
}
// @ts-expect-error: a timestamp is a number.
await methods.place({ order: { ...order, placedAt: new Date() } });
// @ts-expect-error: there is no such symbol.
await methods.place({ order: { ...order, state: "LOST" } });
await methods.place({ order: { ...order, last: { "example.geo.Address": { lines: [] } } } });
// @ts-expect-error: records in one union are told apart by their names.
await methods.place({ order: { ...order, last: { lines: [] } } });
// @ts-expect-error: the parameter is required.
await methods.cancel({});
// @ts-expect-error: there is no such message.
await methods.refund();

try {
  await methods.cancel({ number: 1n });
} catch (error) {
  if (error instanceof OutOfStock) error.value.left satisfies bigint;
  // @ts-expect-error: it has no such field.
  if (error instanceof OutOfStock) error.value.reason;
}

const handlers = { find: () => null, cancel() {}, error() {}, health: () => "UP" as const };
await createServer(protocol, {
  ...handlers,
  place({ order: { lines } }) {
    if (lines[0]) throw new OutOfStock({ item: lines[0].item });
    // @ts-expect-error: the item is missing.
    throw new OutOfStock({ left: 1 });
  },
});
// @ts-expect-error: the response is a long.
await createServer(protocol, { ...handlers, place: () => "1" });

new class_({ body: Buffer.alloc(0), other: {} satisfies Buffer_ });
