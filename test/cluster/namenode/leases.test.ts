import { afterAll, expect, test } from "vitest";
import { seededBytes } from "../../../harness/seeded.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect } from "../../../src/hdfs/index.ts";

const cluster = await startCluster({ datanodes: 2 });
const fs = await connect(undefined, { confDir: cluster.confDir });
afterAll(() => fs.close().finally(() => cluster.stop()));
const patiently = { timeout: 30_000, interval: 10 };

test("appends and truncates, on and off the edges of blocks, leave the right bytes", async () => {
  const bytes = seededBytes(5000);
  await fs.writeFile("/edges", "", { blockSize: 1024 });
  let length = 0;
  for (const next of [10, 1024, 2500, 2048, 2100, 700, 0, 5000]) {
    if (next < length) await fs.truncate("/edges", next);
    else await fs.appendFile("/edges", bytes.subarray(length, next), { newBlock: next === 5000 });
    length = next;
    expect(await fs.readFile("/edges")).toEqual(bytes.subarray(0, length));
  }
  await expect(fs.truncate("/edges", 5001)).rejects.toMatchObject({ code: "EINVAL" });
});

test("recovering a lease keeps what was flushed, and shuts the first writer out", async () => {
  await using rival = await connect(undefined, { confDir: cluster.confDir });
  const file = await fs.open("/left", "wx");
  await file.write("flushed");
  await file.hflush();
  await expect(rival.open("/left", "a")).rejects.toMatchObject({ code: "EBUSY" });
  expect(await rival.recoverLease("/left")).toBe(false);
  await expect.poll(() => rival.isFileClosed("/left"), patiently).toBe(true);
  await expect(file.write(" late").then(() => file.close())).rejects.toThrow();
  await rival.appendFile("/left", " and more");
  expect(await rival.readFile("/left", "utf8")).toBe("flushed and more");
});
