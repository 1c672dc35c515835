/** The publish strategy's order of steps, against a model of an object store in which any call can fail. */
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { diskWithEvents, forever, openChannel } from "../../../channels/file-channel-support.ts";
import { numbered } from "../../../support.ts";
import { Bucket, failure } from "./support.ts";

const LINES = 7;
const bucketOf = (line) => "aab"[Number(line.slice(5)) % 3];

/** Empties the channel with batches that overlap. Gives the number of steps, of which one has the fault. */
async function run(world, fault = "none", faultAt = -1) {
  const { disk } = world;
  const life = new AbortController();
  let steps = 0;
  async function step() {
    if (steps++ === faultAt) {
      if (fault === "error") throw failure("EIO");
      world.disk = disk.afterPowerCut(() => false, 512);
      life.abort(failure("ERR_DEAD"));
    }
    // Some steps are overtaken by others.
    if (steps % 3 === 0) await setImmediate();
    life.signal.throwIfAborted();
  }
  const channel = await openChannel(disk, { maxFileSize: 100_000 });
  disk.beforeChange = step;
  const log = (message) => life.signal.aborted || world.troubles.push(message);
  const sink = world.bucket.sink(channel, { step, log, bucketOf, maxEvents: 4 });
  while (channel.size > 0 && !life.signal.aborted) {
    const takes = [await channel.take(3, forever), await channel.take(3, { timeoutMs: 0 })];
    await Promise.all(takes.map((take) => take && sink.deliver(take, life.signal).catch(take.rollback)));
  }
  await sink.close(life.signal);
  disk.beforeChange = () => {};
  await channel.close().catch(() => {});
  return steps;
}

const filled = await diskWithEvents(LINES);

const newWorld = () => ({ disk: filled.afterPowerCut(), bucket: new Bucket(), troubles: [] });

test.each(["power cut", "error"])(
  "each line is published once and in order, and nothing is left: %s at any step",
  async (fault) => {
    const steps = await run(newWorld());
    expect(steps).toBeGreaterThan(80);
    const lines = numbered(LINES).sort((a, b) => bucketOf(a).localeCompare(bucketOf(b)));
    const trials = Array.from({ length: steps }, async (_, at) => {
      const world = newWorld();
      await run(world, fault, at);
      const seenEarly = world.bucket.published();
      // The run that clears up has a fault of its own.
      await run(world, fault, at % 37);
      await run(world);
      const published = world.bucket.published();
      expect(published.map(([, text]) => text).join(""), `step ${at}`).toBe(`${lines.join("\n")}\n`);
      expect(published, `step ${at}`).toEqual(expect.arrayContaining(seenEarly));
      expect([world.bucket.staged(), [...world.bucket.uploads]], `step ${at}`).toEqual([[], []]);
      expect(world.troubles.filter((text) => !/is left unfinished.*EIO/.test(text))).toEqual([]);
      expect([...(await openChannel(world.disk)).cursors.keys()]).toEqual(["sink k commits"]);
    });
    await Promise.all(trials);
  },
);
