/** The states of the live page that take seconds to arise. interop/live-page.test.ts has the others. */
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { avroSink, avroSource, numbered, receiver, runFlow, send } from "../agent/support.ts";
import { useLivePage } from "../support/live-page.ts";

const open = useLivePage();

/** A flow whose receiver accepts the connection and the call, and answers only after `resume`. */
async function hungFlow(source) {
  let resume: () => void;
  const resumed = new Promise<void>((resolve) => (resume = resolve));
  const sent = await receiver({ before: () => resumed });
  const { agent } = await runFlow({ source, sink: avroSink(sent.port) }, { monitoring: { port: 0 } });
  onTestFinished(() => resume());
  return { agent, resume, ...(await open(agent.monitoringAddress.port)) };
}

test("a receiver that accepts and then hangs shows as stalled within 10 s, and the sink is idle once all is quiet", async () => {
  const { agent, resume, card, shows, health } = await hungFlow(avroSource);
  await shows("Healthy");
  await send(agent, ["x"]);
  const hungAt = performance.now();
  await shows("Stalled", "sink k");
  expect(performance.now() - hungAt).toBeLessThan(10_000);
  expect(await health()).toMatchObject({
    status: 503,
    failing: { "sink k": expect.stringMatching(/^Stalled/) },
  });
  resume();
  await shows("Flowing", "sink k");
  await shows("Healthy");
  await shows("Idle", "sink k");
  await card("sink k")
    .getByText(/last delivery \d+ s ago/)
    .waitFor();
});

test("a full channel that blocks netcat is named, and fails /health once that has lasted", async () => {
  const source = { type: "netcat", bind: "127.0.0.1", port: 0 };
  const { agent, resume, card, shows, health } = await hungFlow(source);
  const sender = connect(agent.addresses.get("r").port, "127.0.0.1").resume();
  onTestFinished(() => void sender.destroy());
  sender.write(`${numbered(1000).join("\n")}\n`);
  await shows("Blocked", "source r");
  await card("source r").getByText("Waiting for room in channel c.").waitFor();
  await shows("Full", "channel c");
  expect((await health()).degraded).toHaveProperty(["channel c"]);
  await card("channel c").locator("li[data-level=failing]", { hasText: "and blocks source r" }).waitFor();
  expect(await health()).toMatchObject({
    status: 503,
    failing: { "channel c": expect.stringMatching(/^Full/) },
  });
  resume();
  await shows("Healthy");
  expect((await health()).status).toBe(200);
});
