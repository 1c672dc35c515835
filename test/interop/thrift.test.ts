import { afterAll, beforeAll, expect, test } from "vitest";
import { startJavaFlumeSdk } from "../../harness/peers/java-flume.ts";
import { numbered, send } from "../agent/support.ts";
import { thriftReceiver } from "../thrift/support.ts";
import { startThriftRelays } from "./thrift-relays.ts";

const both = (keys) => ({ source: keys, sink: keys });
const modes = { compact: both({}), binary: both({ protocol: "binary" }), limits: both({}) };

let relays: Awaited<ReturnType<typeof startThriftRelays>>;
beforeAll(async () => {
  relays = await startThriftRelays(modes);
});
afterAll(() => relays?.java.stop("SIGKILL"));

test("our sink reaches Flume's source, and its sink our source, in both protocols", async () => {
  await Promise.all(["compact", "binary"].map(relays.expectRoundTrip));
});

test("an event above Java's limit on a frame is set aside, and the others arrive", async () => {
  const { front, end, arrived } = await relays.surround("limits");
  await send(front.agent, [...numbered(3), "x".repeat(16_400_000), ...numbered(3, 3)]);
  await arrived(6);
  await expect.poll(front.setAside, { timeout: 60_000 }).toEqual([[16_400_000, "ERR_TOO_LARGE"]]);
  expect(end.bodies()).toEqual(numbered(6));
});

test.each(["compact", "binary"])(
  "Flume's client appends in the %s protocol, and hears FAILED",
  async (protocol) => {
    const end = await thriftReceiver({ before: (batch) => expect(batch.bodyBytes).toBeGreaterThan(0) });
    await using sdk = await startJavaFlumeSdk();
    const client = await sdk.connect({ port: end.port, "client.type": "thrift", protocol });
    await client.append({ headers: { größe: "🐘" }, body: "line 0" });
    await expect(client.append({ body: "" })).rejects.toThrow(/status : FAILED/);
    await client.appendBatch(numbered(20, 1).map((body) => ({ body })));
    expect([end.bodies(), end.events[0].headers]).toEqual([numbered(21), new Map([["größe", "🐘"]])]);
  },
);
