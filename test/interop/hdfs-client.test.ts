import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sharedHdfs } from "../../harness/peers/shared-hdfs.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { connect } from "../../src/hdfs/index.ts";
import { fileSystemSuite } from "../hdfs/file-system-suite.ts";

fileSystemSuite(sharedHdfs);

const replicasOf = (bytes, dirs) =>
  dirs
    .flatMap((dir) => readdirSync(dir, { recursive: true }).map((name) => join(dir, name)))
    .filter(
      (file) =>
        /finalized.*blk_\d+$/.test(file) &&
        statSync(file, { throwIfNoEntry: false })?.size === bytes.length &&
        readFileSync(file).equals(bytes),
    );

test("a damaged replica is passed over, and is an error once there is no other", async () => {
  const { confDir, dataNodeDirs } = await sharedHdfs();
  await using fs = await connect(undefined, { confDir });
  const bytes = seededBytes(3001, 77);
  await fs.writeFile("/client-damaged", bytes, { replication: 3 });
  const replicas = replicasOf(bytes, dataNodeDirs);
  expect(replicas).toHaveLength(3);

  const damaged = Buffer.from(bytes);
  damaged[2000] ^= 1;
  for (const replica of replicas) {
    expect(await fs.readFile("/client-damaged")).toEqual(bytes);
    writeFileSync(replica, damaged);
  }
  await expect(fs.readFile("/client-damaged")).rejects.toThrow(/^EIO.*checksum error at offset 1536/);
});

test("a flipped byte in the only replica is an error, and the NameNode is told", async () => {
  const { confDir, dataNodeDirs } = await sharedHdfs();
  await using fs = await connect(undefined, { confDir });
  const bytes = seededBytes(3002, 78);
  await fs.writeFile("/client-lone", bytes, { replication: 1 });
  const [replica] = replicasOf(bytes, dataNodeDirs);
  bytes[0] ^= 1;
  writeFileSync(replica, bytes);
  expect(await fs.blockLocations("/client-lone")).toMatchObject([{ corrupt: false }]);
  await expect(fs.readFile("/client-lone")).rejects.toThrow(/^EIO.*checksum error/);
  expect(await fs.blockLocations("/client-lone")).toMatchObject([{ corrupt: true }]);
});

test("a refusal has the code of node:fs, and Java's class beside it", async () => {
  await using fs = await connect(undefined, { confDir: (await sharedHdfs()).confDir, user: "stranger" });
  await expect(fs.writeFile("/client-intruder", "x")).rejects.toMatchObject({
    code: "EACCES",
    path: "/client-intruder",
    javaClass: "org.apache.hadoop.security.AccessControlException",
  });
});
