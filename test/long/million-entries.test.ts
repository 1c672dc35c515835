/** The shell's peak memory on a folder of a million files. A real NameNode would take minutes to fill, so one is acted. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, test } from "vitest";
import { howdahScript } from "../../harness/process.ts";
import { ClientProtocol } from "../../src/hdfs/protocols.ts";
import { createIpcServer, implement } from "../../src/ipc/index.ts";
import { tempDir } from "../support/temp.ts";

const ENTRIES = 1_000_000;
const PAGE = 1000;
const nameOf = (number) => `part-${String(number).padStart(7, "0")}-0f8fad5b-d9cb-469f-a165-70867728950e.log`;
const numberIn = (text) => Number(/part-(\d+)/.exec(text)[1]);
/** All differ, and are in no order. */
const sizeOf = (number) => Math.imul(number, 0x9e3779b1) >>> 0;

const status = (fileType, name, length) => ({
  fileType,
  path: Buffer.from(name),
  length,
  permission: { perm: 0o644 },
  owner: "flume",
  group: "supergroup",
  modificationTime: 1.7e12 + length,
  accessTime: 0,
  blockReplication: 3,
});

const namenode = {
  getFileInfo: () => ({ fs: status("IS_DIR", "", 0) }),
  getListing({ startAfter }) {
    const start = startAfter.length > 0 ? numberIn(String(startAfter)) + 1 : 0;
    const partialListing = Array.from({ length: PAGE }, (_, at) =>
      status("IS_FILE", nameOf(start + at), sizeOf(start + at)),
    );
    return { dirList: { partialListing, remainingEntries: ENTRIES - start - PAGE } };
  },
  getContentSummary({ path }) {
    const length = sizeOf(numberIn(path));
    return {
      summary: {
        length,
        spaceConsumed: 3 * length,
        fileCount: 1,
        directoryCount: 0,
        quota: -1n,
        spaceQuota: -1n,
      },
    };
  },
  getBlockLocations: () => ({
    locations: { fileLength: 0, blocks: [], underConstruction: false, isLastBlockComplete: true },
  }),
};

let server: Awaited<ReturnType<typeof createIpcServer>>;
let uri: string;
beforeAll(async () => {
  server = await createIpcServer({ services: [implement(ClientProtocol, namenode)] });
  uri = `hdfs://127.0.0.1:${server.address.port}`;
});
afterAll(() => server.close());

const REPORT_PEAK = `process.on("exit", () => console.error(/VmHWM:\\s*(\\d+)/.exec(fs.readFileSync("/proc/self/status", "utf8"))[1]))`;

/** Gives the peak in MB. */
async function runShell(args: string[], onLine: (line: string) => void): Promise<number> {
  const preload = `data:text/javascript,${encodeURIComponent(`import fs from "node:fs"; ${REPORT_PEAK}`)}`;
  const child = spawn(process.execPath, ["--import", preload, howdahScript, "dfs", "-fs", uri, ...args]);
  createInterface(child.stdout).on("line", onLine);
  const [stderr, [code]] = await Promise.all([child.stderr.toArray(), once(child, "close")]);
  expect([code, stderr.join("")]).toEqual([0, expect.stringMatching(/^\d+\n$/)]);
  const megabytes = (Number(stderr.join("")) * 1024) / 1e6;
  console.log(`${args.join(" ")}: ${Math.round(megabytes)} MB`);
  return megabytes;
}

const byName = (number) => number;

test.each([
  ["-ls /large", 150, byName],
  ["-ls /large/{*.log,part-*}", 150, byName],
  ["-du /large", 150, byName],
  ["-ls -S /large", 300, (number) => -sizeOf(number)],
])("%s prints every entry in order, in under %i MB", async (command, limit, rank) => {
  let [count, inOrder, last] = [0, 0, -Infinity];
  const peak = await runShell(command.split(" "), (line) => {
    if (line === `Found ${ENTRIES} items`) return;
    const number = numberIn(line);
    count++;
    if (rank(number) > last && line.includes(`${sizeOf(number)} `)) inOrder++;
    last = rank(number);
  });
  expect([count, inOrder]).toEqual([ENTRIES, ENTRIES]);
  expect(peak).toBeLessThan(limit);
});

test("-getmerge joins them all in under 150 MB", async () => {
  const target = join(tempDir(), "merged");
  expect(await runShell(["-getmerge", "-nl", "/large", target], () => {})).toBeLessThan(150);
  expect(readFileSync(target).equals(Buffer.alloc(ENTRIES, "\n"))).toBe(true);
});
