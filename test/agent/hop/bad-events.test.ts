import { expect, test } from "vitest";
import { loseReplyTo } from "../../../harness/proxy-faults.ts";
import { tcpProxy } from "../../../harness/servers.ts";
import { failingOn, intercepting } from "../aside/support.ts";
import { receiver, send } from "../support.ts";
import { alone, runSender } from "./support.ts";

test("a batch is answered OK once its bad events are set aside, and only once if it is sent again", async () => {
  const end = await receiver();
  const collector = await runSender(alone(end.port) + intercepting({ i: { type: failingOn(/bad/) } }));
  const proxy = await tcpProxy(collector.agent.addresses.get("r").port);
  const sender = await runSender(alone(proxy.port));
  loseReplyTo(proxy, "bad");
  await send(sender.agent, ["before", "bad", "after"]);
  await Promise.all([sender.committed(3), collector.committed(2)]);
  expect(await collector.counter("DuplicateEventCount")).toBe(3);
  expect([end.bodies(), collector.setAside()]).toEqual([["before", "after"], [[3, "ERR_MODULE_FAILED"]]]);
});
