import { expect, onTestFinished, test, vi } from "vitest";
import { avroSink, avroSource, eventually, flow, keysOf, receiver, runConfig, send } from "../support.ts";

async function monitored(text) {
  const running = await runConfig(text, { monitoring: { port: 0 } });
  const url = `http://127.0.0.1:${running.agent.monitoringAddress.port}/health`;
  return { ...running, failing: async () => (await (await fetch(url)).json()).failing };
}

test.each([false, true])("a command that fails is unhealthy, with restart = %s", async (restart) => {
  const source = { type: "exec", shell: "/bin/sh -c", command: "exit 3", restart, restartThrottle: 600_000 };
  const { failing } = await monitored(flow({ source, sink: { type: "null" } }));
  await eventually(async () =>
    expect(await failing()).toEqual({ "source r": "The command ended with code 3." }),
  );
});

test("a refused request does not keep an idle source unhealthy", async () => {
  const source = { type: "http", bind: "127.0.0.1", port: 0 };
  const { agent, failing } = await monitored(flow({ source, sink: { type: "null" } }));
  const body = JSON.stringify(Array(101).fill({ body: "x" }));
  await fetch(`http://127.0.0.1:${agent.addresses.get("r").port}`, { method: "POST", body });
  expect(Object.keys(await failing())).toEqual(["source r"]);
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + 30_000);
  onTestFinished(() => clock.mockRestore());
  expect(await failing()).toEqual({});
});

test("after an outage of both, a failover group is healthy once its best sink works", async () => {
  let isDown = true;
  const best = await receiver({ before: () => (isDown ? Promise.reject(new Error("down")) : undefined) });
  const standby = await receiver({ before: () => Promise.reject(new Error("down")) });
  const { agent, failing } = await monitored(
    `${flow({ source: avroSource, sink: avroSink(best.port) })}\na.sinks = k l\na.sinkgroups = g` +
      keysOf("sinkgroups.g", { sinks: "k l", "processor.type": "failover", "processor.maxpenalty": 100 }) +
      keysOf("sinks.l", { ...avroSink(standby.port), channel: "c" }),
  );
  await send(agent, ["x"]);
  await eventually(async () => expect(Object.keys(await failing())).toEqual(["sink k", "sink l"]));
  isDown = false;
  await eventually(async () => expect([best.bodies(), await failing()]).toEqual([["x"], {}]));
});
