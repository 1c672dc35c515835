import { finished } from "node:stream/promises";
import { describe, expect, test } from "vitest";
import { winstonTransport } from "../../../src/flume/index.ts";
import { pinoTransport } from "../../../src/flume/loggers/pino.ts";
import { eventually, numbered, receiver } from "../../agent/support.ts";
import { gate } from "../../support/gate.ts";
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

test("winston's lines arrive after its transport was added again, and from a handler of exit", async () => {
  const { port, bodies } = await receiver();
  expect(await startLogging("winston", port, 1, "again").exited).toMatchObject({ code: 0, stderr: "" });
  expect(bodies().map(messageOf).sort()).toEqual(["added again", "at exit", "line 0"]);
});

test("a program that exits after pino's flush does so in an outage too", async () => {
  const program = startLogging("pino", (await failing()).port, 3, "flush", { exitTimeoutMs: 100 });
  expect(await program.exited).toMatchObject({ code: 0, stderr: expect.stringContaining("3 log lines") });
});

test("pino's transport takes the bytes of a pipeline, and its flush waits for no later line", async () => {
  const later = gate();
  let calls = 0;
  const { port, bodies } = await receiver({
    before: () => (++calls === 1 ? void stream.write("later\n") : later.opened),
  });
  const stream = pinoTransport({ hosts: [`127.0.0.1:${port}`], exitTimeoutMs: 600_000 });
  for (const byte of Buffer.from("é\n")) stream.write(Buffer.of(byte));
  await stream.flush();
  expect(bodies()).toEqual(["é"]);
  later.open();
  await finished(stream.end());
  expect(bodies()).toEqual(["é", "later"]);
});
