import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startJavaAgent } from "../../harness/peers/java-flume.ts";
import { avroSink, eventually, flow, numbered, receiver, runFlow } from "../agent/support.ts";
import { tempDir } from "../support/temp.ts";

test("spooldir goes on in a file at the line where Flume stopped", async () => {
  const [spoolDir, sent, lines] = [tempDir(), await receiver(), numbered(1000)];
  writeFileSync(join(spoolDir, "app.log"), `${lines.join("\n")}\n`);
  const source = { type: "spooldir", spoolDir };
  // With no sink, Flume stops reading once its channel has 300 lines.
  const config = flow({ source, channel: { capacity: 300, "keep-alive": 0 }, sink: {} }).replace(
    /^a.sinks.*/gm,
    "",
  );
  await using flume = await startJavaAgent({ name: "a", config });
  await eventually(() => expect(flume.stdout + flume.stderr).toContain("The channel is full"));
  await flume.stop("SIGKILL");
  const tracker = join(spoolDir, ".flumespool/.flumespool-main.meta");
  expect(statSync(tracker).size).toBeGreaterThan(0);

  const { agent } = await runFlow({ source, sink: avroSink(sent.port) }, { drain: true });
  await agent.stopped;
  expect(sent.bodies()).toEqual(lines.slice(300));
  expect(existsSync(tracker)).toBe(false);
});
