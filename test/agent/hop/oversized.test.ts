import { expect, test } from "vitest";
import { eventually, numbered, send } from "../support.ts";
import { alone, ballast, limited, runSender } from "./support.ts";

test.each([
  ["events", (batch) => batch.length > 60],
  ["bytes", (batch) => batch.bodyBytes > 500],
])("a batch of more %s than its receiver takes is split, and keeps its order", async (_, refuses) => {
  const end = await limited({ refuses });
  const sender = await runSender(alone(end.port));
  await send(sender.agent, numbered(300));
  await sender.committed(300);
  expect([end.bodies, sender.setAside()]).toEqual([numbered(300), []]);
});

test("an event that its receiver never takes is set aside, and the others arrive", async () => {
  const end = await limited({ refuses: (batch) => batch.bodyBytes > 20_000 });
  const sender = await runSender(alone(end.port));
  await send(sender.agent, [...numbered(3), "x".repeat(50_000), ...numbered(3, 3)]);
  await eventually(() => expect(end.bodies).toEqual(numbered(6)));
  await eventually(async () => {
    await send(sender.agent, ballast);
    expect(sender.setAside()).toEqual([[50_000, "ERR_TOO_LARGE"]]);
  });
});
