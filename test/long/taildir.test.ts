import * as fs from "node:fs";
import { expect, test } from "vitest";
import { memoryChannel, nextBodies } from "../agent/sources/source-rig.ts";
import { playHistories, seedsFrom, simulateHistories } from "../agent/sources/tail/model.ts";
import { logs, text } from "../agent/sources/tail/support.ts";
import { numbered } from "../agent/support.ts";

test.each([1, 2, 3, 4])("5,000 simulated histories, part %i, give each line once", async (part) => {
  expect(await simulateHistories(seedsFrom(part * 100_000, 5000))).toBe("");
});

test("2,000 histories in real time, with this machine's own races, give each line once", async () => {
  expect(await playHistories(seedsFrom(300_000, 2000))).toBe("");
});

async function cpuSecondsOf(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

test.each(["app.*", "app-.*[.]log"])(
  "copytruncate of 800 logs costs about as much as reading them, with %s",
  async (pattern) => {
    const [{ at, append, follow }, channel] = [logs({}, pattern), memoryChannel(1e6)];
    const names = Array.from({ length: 800 }, (_, index) => `app-${index}.log`);
    const linesOf = (name, round) => numbered(100).map((line) => `${name} ${round} ${line}`);
    for (const name of names) append(linesOf(name, 1), name);
    const reading = await cpuSecondsOf(async () => {
      await follow(channel);
      await nextBodies(channel, 80_000);
    });
    let bodies = [];
    const rotating = await cpuSecondsOf(async () => {
      for (const name of names) {
        await fs.promises.copyFile(at(name), at(`${name}.1`));
        await fs.promises.writeFile(at(name), text(linesOf(name, 2)));
      }
      bodies = await nextBodies(channel, 80_000);
    });
    console.log(
      `CPU seconds: ${reading.toFixed(2)} to read, ${rotating.toFixed(2)} to rotate and read as much again`,
    );
    expect(bodies.sort().join()).toBe(
      names
        .flatMap((name) => linesOf(name, 2))
        .sort()
        .join(),
    );
    expect(rotating).toBeLessThan(4 * reading);
  },
);
