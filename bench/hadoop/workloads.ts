/** What the rows on HDFS do, and how each result is checked. */
import assert from "node:assert/strict";
import { readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { FileSystem } from "howdah/hdfs";
import { seededBytes } from "../../harness/seeded.ts";
import { forEachNumber } from "../namespace.ts";
import { type RunJob, STRIDE } from "./clients.ts";

/** A cluster, as those who prepare and check a job see it. */
export interface Site {
  address: string;
  fs: FileSystem;
  /** The block files are somewhere under this. */
  dataDir: string;
}

export interface Workload {
  unit: string;
  size: number;
  /** `Contender.share`, by the client's name. */
  shares?: Record<string, number>;
  /** Runs once for a cluster, before its first round. */
  prepare?(site: Site, size: number): Promise<void>;
  /** Gives the seconds that count, and throws unless the work was really done. */
  round(site: Site, run: RunJob, size: number): Promise<number>;
}

const MEGABYTE = 1_000_000;
export const PATTERN = seededBytes(MEGABYTE);
const SMALL = PATTERN.subarray(0, 1000);
const ENTRIES = 10_000;
const entryName = (number: number): string => `part-${String(number).padStart(5, "0")}`;

export const stat = (callers: number, size: number): Workload => ({
  unit: "calls",
  size,
  async prepare({ fs }) {
    await fs.mkdir("/logs/today", { recursive: true });
    await fs.writeFile("/logs/today/events", SMALL);
    await forEachNumber(300_000, () => fs.stat("/logs/today/events"));
  },
  round: (_, run, times) =>
    run({ name: "stat", path: "/logs/today/events", times, callers, tally: times * SMALL.length }),
});

export const list: Workload = {
  unit: "listings",
  size: 50,
  async prepare({ fs }) {
    await fs.mkdir("/folder");
    await forEachNumber(ENTRIES, (number) => fs.writeFile(`/folder/${entryName(number)}`, ""));
  },
  round: (_, run, times) =>
    run({ name: "list", path: "/folder", times, tally: times * ENTRIES * entryName(0).length }),
};

let folders = 0;

export const create = (size: number): Workload => ({
  unit: "files",
  size,
  // It sleeps in each close that is ahead of the DataNode's report, and has no setting for that.
  shares: { "hdfs-native": 0.1 },
  async prepare({ fs }) {
    await fs.mkdir("/warm-up");
    await forEachNumber(3000, (number) => fs.writeFile(`/warm-up/${number}`, SMALL));
  },
  async round({ fs }, run, times) {
    const path = `/small-${folders++}`;
    await fs.mkdir(path);
    const seconds = await run({ name: "create", path, times, callers: 16, tally: times * SMALL.length });
    await forEachNumber(times, async (number) =>
      assert.deepEqual(await fs.readFile(`${path}/${number}`), SMALL),
    );
    return seconds;
  },
});

export const write: Workload = {
  unit: "MB",
  size: 512,
  async round(site, run, megabytes) {
    await warmPageCache(site, megabytes);
    const seconds = await run({ name: "write", path: "/large", megabytes, tally: megabytes * MEGABYTE });
    const file = await site.fs.open("/large");
    assert.equal(file.size, megabytes * MEGABYTE);
    const piece = Buffer.alloc(10 * MEGABYTE);
    const expected = Buffer.alloc(piece.length, PATTERN);
    for (let at = 0; at < file.size; at += piece.length) {
      const { bytesRead } = await file.read(piece);
      assert.equal(piece.compare(expected, 0, bytesRead, 0, bytesRead), 0, `Wrong bytes after ${at}`);
    }
    await site.fs.rm("/large");
    await untilBlocksAreGone(site);
    return seconds;
  },
};

/**
 * A virtual machine may give free memory back to its host. The DataNode then pays for getting each page again, which
 * halves the rate of whichever contender meets such pages. So each finds pages that have just been used and freed.
 */
async function warmPageCache({ dataDir }: Site, megabytes: number): Promise<void> {
  const scratch = join(dataDir, "scratch");
  await writeFile(scratch, Array(Math.ceil(1.5 * megabytes)).fill(PATTERN));
  await rm(scratch);
}

/** Or the next contender would pay for deleting them. */
async function untilBlocksAreGone({ dataDir }: Site): Promise<void> {
  const signal = AbortSignal.timeout(60_000);
  while ((await readdir(dataDir, { recursive: true })).some((name) => /blk_|\.data$/.test(name)))
    await setTimeout(100, undefined, { signal });
}

/** One read is over too soon to be timed well. */
const READS = 4;

export const read: Workload = {
  unit: "MB",
  size: READS * 512,
  prepare: ({ fs }, size) => fs.writeFile("/large", Array(Math.ceil(size / READS)).fill(PATTERN)),
  round(_, run, size) {
    let tally = 0;
    for (let at = 0; at < Math.ceil(size / READS) * MEGABYTE; at += STRIDE) tally += PATTERN[at % MEGABYTE];
    return run({ name: "read", path: "/large", times: READS, tally: tally * READS });
  },
};
