import { describe, expect, test } from "vitest";
import { winstonTransport } from "../../../src/flume/index.ts";
import { eventually, numbered, receiver } from "../../agent/support.ts";
import { messageOf, startLogging } from "./support.ts";

/** A receiver that refuses every batch until `isUp` is set. */
async function failing() {
  const state = { isUp: false };
  const before = () => {
    if (!state.isUp) throw new Error("Full");
  };
  return Object.assign(state, await receiver({ before }));
}

describe.each(["pino", "winston"])("%s", (logger) => {
  test.each([
    ["exit", 0],
    ["crash", 1],
  ])("sends its last lines at an %s, each as an event with its time", async (ending, code) => {
    const [{ port, events, bodies }, startedAt] = [await receiver(), Date.now()];
    const program = startLogging(logger, port, 250, ending, { headers: { app: "shop" } });
    expect((await program.exited).code).toBe(code);
    expect(bodies().map(messageOf)).toEqual(numbered(250));
    expect(bodies().join("")).not.toContain("\n");
    expect(events[0].headers.get("app")).toBe("shop");
    expect(Number(events[0].headers.get("timestamp"))).toBeGreaterThanOrEqual(startedAt);
  });

  test("keeps what fits through an outage, and counts the rest, also in the log", async () => {
    const agent = await failing();
    const program = startLogging(logger, agent.port, 500, "wait", { maxBufferBytes: 10_000 });
    await program.printed(/dropped \d+/);
    agent.isUp = true;
    const countOf = (line) => JSON.parse(line).dropped ?? 1;
    await eventually(() => expect(agent.bodies().reduce((sum, line) => sum + countOf(line), 0)).toBe(500));
    program.child.stdin.end();
    const { code, stderr } = await program.exited;
    const kept = agent
      .bodies()
      .map(messageOf)
      .filter((message) => message.startsWith("line"));
    expect(kept.slice(0, 50)).toEqual(numbered(50));
    expect([code, stderr]).toEqual([
      0,
      expect.stringContaining(`howdah: ${500 - kept.length} log lines were dropped.`),
    ]);
  });

  test("ends the program, with the count and the cause, if the outage lasts", async () => {
    const program = startLogging(logger, (await failing()).port, 3, "return", { exitTimeoutMs: 200 });
    expect(await program.exited).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^howdah: 3 log lines were dropped\./),
    });
  });
});

test("a wrong option is reported when the transport is made", () => {
  expect(() => winstonTransport({})).toThrow(/hosts is empty/);
  expect(() => winstonTransport({ hosts: ["127.0.0.1:41414"], headers: { n: 1 } })).toThrow(
    /"n" is not text/,
  );
});
