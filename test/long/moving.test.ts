import { appendFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startJava } from "../../harness/peers/java.ts";
import { collectInto } from "../../harness/peers/side-by-side.ts";
import { freePort } from "../../harness/ports.ts";
import { howdah, startHowdah } from "../../harness/process.ts";
import { tempDir } from "../support/temp.ts";

const patiently = { timeout: 120_000, interval: 100 };

test("a host that never stops writing moves to howdah and back, by the documented steps", async () => {
  const [dir, events, monitor] = [tempDir(), [], await freePort()];
  await using collector = await collectInto(events);
  const file = join(dir, "flume.conf");
  const flags = ["-n", "a", "-f", file];
  const configure = (sources) =>
    writeFileSync(
      file,
      `${sources}
      a.channels = c
      a.sinks = k
      a.sources.r.type = TAILDIR
      a.sources.r.channels = c
      a.sources.r.positionFile = ${dir}/positions.json
      a.sources.r.filegroups = g
      a.sources.r.filegroups.g = ${dir}/app.log
      a.channels.c.type = file
      a.channels.c.checkpointDir = ${dir}/channel/checkpoint
      a.channels.c.dataDirs = ${dir}/channel/data
      a.channels.c.maxFileSize = 1000000
      a.channels.c.minimumRequiredSpace = 1048576
      a.sinks.k.type = avro
      a.sinks.k.channel = c
      a.sinks.k.hostname = 127.0.0.1
      a.sinks.k.port = ${collector.address.port}`,
    );
  const startFlume = () =>
    startJava({
      peer: "flume",
      logLevel: "info",
      main: "org.apache.flume.node.Application",
      args: [...flags, "-i", "1"],
      jvmFlags: ["-Dflume.monitoring.type=http", `-Dflume.monitoring.port=${monitor}`],
    });
  const lines = [];
  const writer = setInterval(() => {
    lines.push(`line ${lines.length}`);
    appendFileSync(join(dir, "app.log"), `${lines.at(-1)}\n`);
  }, 10);
  onTestFinished(() => clearInterval(writer));
  const delivered = () => new Set(events.map(({ body }) => body));
  const catchUp = () => expect.poll(() => delivered().size, patiently).toBeGreaterThan(lines.length);

  configure("a.sources = r");
  expect((await howdah(["agent", ...flags, "--dryrun"])).code).toBe(0);
  await using flume = await startFlume();
  await catchUp();
  configure("");
  await expect
    .poll(() => flume.stderr, patiently)
    .toMatch(/Starting new configuration:\{ sourceRunners:\{\}/);
  const channel = async () =>
    (await (await fetch(`http://127.0.0.1:${monitor}/metrics`)).json())["CHANNEL.c"];
  await expect.poll(channel, patiently).toMatchObject({ Open: "true", ChannelSize: "0" });
  await flume.stop();
  configure("a.sources = r");
  renameSync(join(dir, "channel"), join(dir, "flume-channel"));
  await using agent = startHowdah(["agent", ...flags]);
  await catchUp();

  expect((await agent.stop()).code).toBe(0);
  configure("");
  expect((await howdah(["agent", ...flags, "--drain"])).code).toBe(0);
  configure("a.sources = r");
  renameSync(join(dir, "channel"), join(dir, "howdah-channel"));
  await using _flumeAgain = await startFlume();
  await catchUp();
  clearInterval(writer);
  await expect.poll(() => [...delivered()], patiently).toEqual(lines);
  // A reload can interrupt Flume in a batch, which it then sends again.
  expect(events.length - lines.length).toBeLessThanOrEqual(200);
});
