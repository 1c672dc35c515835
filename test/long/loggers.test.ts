import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { avroSource, flow, startOurAgent } from "../../harness/peers/main-job.ts";
import { freePort } from "../../harness/ports.ts";
import { eventually, numbered } from "../agent/support.ts";
import { messageOf, startLogging } from "../flume/loggers/support.ts";
import { tempDir } from "../support/temp.ts";

const LINES = 100_000;

test.each([
  ["pino", "SIGKILL"],
  ["pino", "SIGTERM"],
  ["winston", "SIGKILL"],
  ["winston", "SIGTERM"],
])(
  "%s logs 100,000 lines through an agent's %s and restart, and each is stored once",
  async (logger, signal) => {
    const [dir, out, port] = [tempDir(), tempDir(), await freePort()];
    const sink = { type: "file_roll", "sink.directory": out, "sink.rollInterval": 0 };
    async function start() {
      const agent = await startOurAgent({ config: flow(avroSource(port), sink, "file"), dir, ports: [port] });
      onTestFinished(() => agent.stop("SIGKILL"));
      return agent;
    }
    const stored = () =>
      readdirSync(out)
        .sort((a, b) => a.replace(/^\./, "").localeCompare(b.replace(/^\./, "")))
        .flatMap((name) => readFileSync(join(out, name), "utf8").split("\n").slice(0, -1));

    const first = await start();
    const program = startLogging(logger, port, LINES, "wait");
    await eventually(() => expect(stored().length).toBeGreaterThan(0));
    await first.stop(signal);
    expect(stored().length).toBeLessThan(LINES);
    const second = await start();
    await program.printed(/logged/);
    program.child.stdin.end();
    expect(await program.exited).toMatchObject({ code: 0, stderr: "" });
    await eventually(() => expect(stored().length).toBeGreaterThanOrEqual(LINES));
    await second.stop();
    expect(stored().map(messageOf)).toEqual(numbered(LINES));
  },
);
