/** Work for a cluster that is about to crash, and a check that nothing it acknowledged was lost. */
import { setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { seededBytes } from "../../harness/seeded.ts";
import type { FileSystem } from "../../src/hdfs/index.ts";

const BYTES = seededBytes(3000);
const OPTIONS = { blockSize: 1024, syncBlocks: true };

const syncUpTo = (length: number) => ({
  leaves: { length },
  async run({ file }) {
    await file.write(BYTES.subarray(file.size, length));
    await file.hsync();
  },
});
const open = (name: string, flag: string) => async (job) => {
  job.file = await job.fs.open(`${job.dir}/${name}`, flag, OPTIONS);
};

/** Each folder goes through these steps in order. `leaves` is what a step changes. */
const STEPS = [
  { leaves: { names: [] }, run: ({ fs, dir }) => fs.mkdir(dir) },
  { leaves: { names: ["first"] }, run: open("first", "wx") },
  syncUpTo(700),
  syncUpTo(2500),
  { leaves: {}, run: ({ file }) => file.close() },
  { leaves: { names: ["second"] }, run: ({ fs, dir }) => fs.rename(`${dir}/first`, `${dir}/second`) },
  { leaves: { xattrs: ["user.a"] }, run: ({ fs, dir }) => fs.setXattr(dir, "user.a", "") },
  { leaves: {}, run: open("second", "a") },
  syncUpTo(3000),
  { leaves: {}, run: ({ file }) => file.close() },
  { leaves: { length: 1500 }, run: ({ fs, dir }) => fs.truncate(`${dir}/second`, 1500) },
  { leaves: { names: [], length: 0 }, run: ({ fs, dir }) => fs.rm(`${dir}/second`) },
];

const stateAfter = (count: number) =>
  Object.assign(
    { names: undefined, xattrs: [], length: 0 },
    ...STEPS.slice(0, count).map(({ leaves }) => leaves),
  );

/** For each folder, how many of its steps were acknowledged. */
export type Ledger = Map<string, number>;

export async function work(fs: FileSystem, dir: string, ledger: Ledger, steps = STEPS.length) {
  const job = { fs, dir };
  for (const [index, { run }] of STEPS.slice(0, steps).entries()) {
    ledger.set(dir, index);
    await run(job);
    ledger.set(dir, index + 1);
  }
}

/** The step that was under way may have happened or not. Open files are recovered first. */
export async function audit(fs: FileSystem, ledger: Ledger) {
  const outcomes = await Promise.allSettled([...ledger].map(([dir, count]) => auditFolder(fs, dir, count)));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}

async function auditFolder(fs: FileSystem, dir: string, count: number) {
  const allowed = [stateAfter(count), stateAfter(count + 1)];
  const label = `${dir} after ${count} steps`;
  const names = await fs.readdir(dir).catch((error) => void expect(error.code).toBe("ENOENT"));
  const xattrs = names ? await fs.listXattrs(dir) : [];
  expect(
    allowed.map(({ length, ...rest }) => rest),
    label,
  ).toContainEqual({ names, xattrs });
  if (!names?.length) return;
  const path = `${dir}/${names[0]}`;
  for (let polls = 0; !(await fs.recoverLease(path)); polls++) {
    expect(polls, `${label} stays open`).toBeLessThan(1500);
    await setTimeout(20);
  }
  const bytes = await fs.readFile(path);
  const lengths = allowed.filter((state) => state.names?.length).map(({ length }) => length);
  expect(bytes.length, label).toBeGreaterThanOrEqual(Math.min(...lengths));
  expect(bytes.length, label).toBeLessThanOrEqual(Math.max(...lengths));
  expect(bytes.equals(BYTES.subarray(0, bytes.length)), label).toBe(true);
}
