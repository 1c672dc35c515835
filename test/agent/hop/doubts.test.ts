import { cpSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { loseReplyTo } from "../../../harness/proxy-faults.ts";
import { recordSent, sentIn } from "../../../src/agent/hop/sent-record.ts";
import { tempDir } from "../../support/temp.ts";
import {
  avroSink,
  avroSource,
  eventually,
  flow,
  keysOf,
  numbered,
  receiver,
  runConfig,
  send,
} from "../support.ts";
import { collector, fileChannel, layouts, runSender } from "./support.ts";

const timeouts = { "request-timeout": 1000, "connect-timeout": 1000 };

describe.each(Object.entries(layouts))("with %s", (_, layout) => {
  test("a batch whose answer is lost goes to its receiver again", async () => {
    const [first, second] = [await collector(), await collector()];
    const sender = await runSender(layout(first.port, second.port, {}, fileChannel()));
    loseReplyTo(first.proxy, "doubted");
    await send(sender.agent, ["doubted"]);
    await sender.committed(1);
    expect([await first.bodies(), await second.bodies()]).toEqual([["doubted"], []]);
  });

  test("it waits for a receiver that is down, across a crash of the sender, while others go on", async () => {
    const [first, second] = [await collector(), await collector()];
    const [folder, afterCrash] = [tempDir(), tempDir()];
    const crashed = await runSender(layout(first.port, second.port, {}, fileChannel(folder)));
    first.fallSilentAt("doubted");
    await send(crashed.agent, ["doubted"]);
    await eventually(() => expect(first.seen()).toEqual(["doubted"]));
    // The sender has no reason to doubt yet, and this is all that a kill would leave of it.
    cpSync(folder, afterCrash, { recursive: true });
    await crashed.agent.stop({ signal: AbortSignal.abort() });
    first.proxy.toClient = (_, { client }) => void client.end();

    const sender = await runSender(layout(first.port, second.port, {}, fileChannel(afterCrash)));
    await send(sender.agent, numbered(300));
    await sender.committed(300);
    first.recover();
    await sender.committed(301);
    expect([await first.bodies(), (await second.bodies()).sort()]).toEqual([
      ["doubted"],
      numbered(300).sort(),
    ]);
    expect(await sender.counter("PossibleDuplicateCount")).toBe(0);
  });

  test("after in-doubt-timeout it goes to another, and the possible duplicate is said", async () => {
    const [first, second] = [await collector(), await collector()];
    const sender = await runSender(layout(first.port, second.port, { "in-doubt-timeout": 0 }));
    first.dieAt("doubted");
    await send(sender.agent, ["doubted"]);
    await eventually(() => expect(second.seen()).toEqual(["doubted"]));
    expect(await sender.counter("PossibleDuplicateCount")).toBe(1);
    expect(sender.troubles()).toContainEqual(
      expect.stringMatching(/1 events that 127.0.0.1:\d+ may have stored go to another receiver/),
    );
  });
});

const { "a failover group": failover, "a balancing client": balancing } = layouts;

test.each([
  ["a failover group", failover],
  ["a balancing client", balancing],
])("a frozen receiver costs %s one timeout, although its batch fills the channel", async (_, layout) => {
  const [first, second] = [await collector(), await collector()];
  const channel = { capacity: 100, "keep-alive": 20 };
  const sender = await runSender(layout(first.port, second.port, timeouts, channel));
  first.fallSilentAt("line 0");
  await send(sender.agent, numbered(1000));
  await sender.committed(900);
  // Only one batch has met the frozen receiver.
  expect(await sender.counter("EventWriteFail")).toBe(1);
  first.recover();
  await sender.committed(1000);
  expect([...(await first.bodies()), ...(await second.bodies())].sort()).toEqual(numbered(1000).sort());
});

test("a standby of another kind does not get a batch in doubt", async () => {
  const first = await collector();
  const sender = await runSender(
    failover(first.port, 1, {}, fileChannel()).replace(/^a.sinks.l.type.*/m, "a.sinks.l.type = null"),
  );
  first.dieAt("doubted");
  await send(sender.agent, ["doubted"]);
  await eventually(async () => expect(await sender.counter("EventWriteFail")).toBe(1));
  await send(sender.agent, numbered(5));
  await sender.committed(5);
  first.recover();
  await sender.committed(6);
  expect(await first.bodies()).toEqual(["doubted"]);
});

test("the wait goes on past its time while no other receiver answers", async () => {
  const [first, second] = [await collector(), await collector()];
  const sender = await runSender(failover(first.port, second.port, { "in-doubt-timeout": 0 }));
  second.dieAt("");
  first.dieAt("doubted");
  await send(sender.agent, ["doubted"]);
  await eventually(() => expect(second.proxy.connections).toBeGreaterThan(0));
  first.recover();
  await sender.committed(1);
  expect(await sender.counter("PossibleDuplicateCount")).toBe(0);
});

test("a batch that only one channel of a receiver took is in doubt", async () => {
  const [end, second] = [await receiver(), await collector()];
  const first = await runConfig(
    flow({ source: { ...avroSource, channels: "c full" }, sink: avroSink(end.port) }) +
      keysOf("channels.full", { type: "memory", capacity: 1, transactionCapacity: 1, "keep-alive": 0 }) +
      "\na.channels = c full",
  );
  await send(first.agent, ["filler"]);
  const sender = await runSender(
    failover(first.agent.addresses.get("r").port, second.port, { "in-doubt-timeout": 0 }),
  );
  await send(sender.agent, ["halfway"]);
  await eventually(() => expect(second.seen()).toEqual(["halfway"]));
  expect(await sender.counter("PossibleDuplicateCount")).toBe(1);
});

test("the record of what was sent opens in version 1, and goes once all is committed", () => {
  const text = readFileSync(new URL("../../fixtures/agent/avro-sent-v1.json", import.meta.url), "utf8");
  const cursors = new Map([["avro sent", text]]);
  const after = (update) => new Map(update(cursors));
  expect(sentIn(after(recordSent([{ start: 50, end: 150 }], "c:3")))).toEqual([
    { to: "a:1", start: 0, end: 50 },
    { to: "b:2", start: 150, end: 200 },
    { to: "c:3", start: 50, end: 150 },
  ]);
  expect([...after(recordSent([{ start: 0, end: 200 }]))]).toEqual([["avro sent", undefined]]);
});
