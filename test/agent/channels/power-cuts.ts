import fc from "fast-check";
import { expect } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { replaceFile } from "../../../src/journal/files.ts";
import { MemoryDisk } from "../../support/memory-disk.ts";
import { numbered } from "../support.ts";
import { batchOf, bodiesOf, drain, FOLDER, forever, openChannel } from "./file-channel-support.ts";

/** The reserve is of no use here, and slow to copy at each crash. */
export async function newDisk() {
  const disk = new MemoryDisk();
  await disk.makeFolder(FOLDER);
  await replaceFile(disk, `${FOLDER}/reserve`, []);
  return disk;
}

const steps = fc.array(
  fc.tuple(
    fc.constantFrom("put", "put", "take", "take", "commit", "commit", "rollback", "restart"),
    fc.integer({ min: 1, max: 9 }),
  ),
  { minLength: 15, maxLength: 40 },
);

/** Plays random histories, and checks the disk that a power cut at each write would leave. Gives the number of cuts. */
export async function checkPowerCuts(numRuns: number) {
  let cuts = 0;
  const property = fc.asyncProperty(steps, fc.infiniteStream(fc.boolean()), async (actions, coins) => {
    const disk = await newDisk();
    // A state is the bodies held and a step's number, which the step also stores as a cursor.
    let acknowledged = { held: [], step: undefined };
    let underWay = acknowledged;
    const crashes = [];
    disk.beforeChange = () => {
      crashes.push({
        found: disk.afterPowerCut(() => coins.next().value),
        allowed: [acknowledged, underWay],
      });
    };
    let channel = await openChannel(disk);
    let lent = [];
    let count = 0;
    async function change(held, step, run) {
      underWay = { held, step: String(step) };
      await run(() => [["step", String(step)]]);
      acknowledged = underWay;
    }
    for (const [step, [action, number]] of actions.entries()) {
      const waiting = acknowledged.held.filter((body) => !lent.flatMap(bodiesOf).includes(body));
      if (action === "put") {
        const held = [...acknowledged.held, ...numbered(number, count)];
        await change(held, step, (cursors) => channel.put(batchOf(number, count), { cursors }));
        count += number;
      } else if (action === "take" && waiting.length > 0) {
        const take = await channel.take(number, forever);
        expect(bodiesOf(take)).toEqual(waiting.slice(0, take.batch.length));
        expect(bodiesOf(take)).toEqual(numbered(take.batch.length, take.first.sequence));
        lent.push(take);
      } else if (action === "restart") {
        await channel.close();
        channel = await openChannel(disk);
        lent = [];
      } else if (action !== "take" && lent.length > 0) {
        const [take] = lent.splice(number % lent.length, 1);
        const held = acknowledged.held.filter((body) => !bodiesOf(take).includes(body));
        if (action === "rollback") take.rollback();
        else await change(held, step, (cursors) => take.commit(cursors));
      }
      expect(channel.size).toBe(acknowledged.held.length);
      expect(`line ${channel.lowestUncommitted()}`).toBe(acknowledged.held[0] ?? `line ${count}`);
    }
    await channel.close();
    for (const { found, allowed } of crashes) {
      const reopened = await openChannel(found);
      expect(allowed).toContainEqual({ step: reopened.cursors.get("step"), held: await drain(reopened) });
      await reopened.close();
      cuts++;
    }
  });
  await fc.assert(property, { ...seeded, numRuns });
  return cuts;
}
