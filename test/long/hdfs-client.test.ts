import { once } from "node:events";
import { readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type JavaHdfs, startJavaHdfs } from "../../harness/peers/java-hdfs.ts";
import { Process, run } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { usageOf } from "../../harness/usage.ts";
import { connect } from "../../src/hdfs/index.ts";

const MIB = 2 ** 20;
let hdfs: JavaHdfs;

beforeAll(async () => {
  hdfs = await startJavaHdfs({ dataNodes: 3, tuning: ["-Xmx1g"] });
});
afterAll(() => hdfs?.stop());

/** Runs `script` with `fs` connected, in a process that stays until it is killed. */
function startClient(script) {
  const program = `
    import { connect } from "howdah/hdfs";
    const fs = await connect();
    ${script}
    setInterval(() => {}, 1000);`;
  const env = { HADOOP_CONF_DIR: hdfs.confDir };
  return new Process(process.execPath, ["--input-type=module", "-e", program], { env });
}

/** Gives back the disk space of the zeros in finished blocks, with no change to what they read as. */
async function makeBlocksSparse(done: Set<string>) {
  const files = hdfs.dataNodeDirs.flatMap((dir) =>
    readdirSync(dir, { recursive: true }).map((name) => join(dir, name)),
  );
  for (const file of files.filter((file) => /finalized.*blk_\d+$/.test(file) && !done.has(file))) {
    expect(await run("fallocate", ["--dig-holes", file])).toMatchObject({ code: 0 });
    done.add(file);
  }
}

test.concurrent("a file of 5 GiB goes up and down in under 200 MB", async () => {
  await using client = startClient(`
    import { pipeline } from "node:stream/promises";
    import { crc32 } from "node:zlib";
    await pipeline(process.stdin, fs.createWriteStream("/large", { replication: 1 }));
    let [size, crc] = [0, 0];
    for await (const chunk of fs.createReadStream("/large")) [size, crc] = [size + chunk.length, crc32(chunk, crc)];
    console.log("read", size, crc);`);
  const sparse = new Set<string>();
  let crc = 0;
  for (let index = 0; index < 5 * 1024; index++) {
    const piece = Buffer.concat([seededBytes(1000, index)], MIB);
    crc = crc32(piece, crc);
    if (!client.child.stdin.write(piece)) await once(client.child.stdin, "drain");
    if (index % 512 === 0) await makeBlocksSparse(sparse);
  }
  client.child.stdin.end();
  expect((await client.printed(/read .*\n/))[0]).toBe(`read ${5 * 1024 * MIB} ${crc}\n`);
  expect(usageOf(client).peakMegabytes).toBeLessThan(200);
});

test.concurrent("renewal keeps an idle file open past the hard limit of its lease, and not an abandoned one", async ({
  expect,
}) => {
  await using own = await startJavaHdfs();
  await own.setLeasePeriod(30_000, 30_000);
  await using fs = await connect(undefined, { confDir: own.confDir });
  const open = async (path) => {
    const file = await fs.open(path, "wx");
    await file.write("one");
    await file.hflush();
    return file;
  };
  (await open("/abandoned")).abandon();
  const idle = await open("/idle");
  await setTimeout(70_000);
  await expect.poll(() => fs.isFileClosed("/abandoned"), { timeout: 60_000 }).toBe(true);
  await idle.write("two");
  await idle.close();
  expect(await fs.readFile("/idle", "utf8")).toBe("onetwo");
});

test("10,000 seeks, and streams that are dropped halfway, leak no socket", async () => {
  await using client = startClient(`
    import { deepEqual } from "node:assert";
    import { randomBytes } from "node:crypto";
    const bytes = randomBytes(${8 * MIB});
    await fs.writeFile("/seeks", bytes, { blockSize: ${MIB} });
    const file = await fs.open("/seeks");
    for (let seek = 0; seek < 10_000; seek++) {
      const start = (seek * 1_000_003) % (bytes.length - 100);
      deepEqual((await file.read(Buffer.alloc(100), 0, 100, start)).buffer, bytes.subarray(start, start + 100));
      if (seek % 50 === 0) for await (const _ of file.createReadStream({ start })) break;
    }
    console.log("done");`);
  await client.printed(/done/);
  const fds = `/proc/${client.child.pid}/fd`;
  const isSocket = (fd) => Number(fd) > 2 && readlinkSync(join(fds, fd)).startsWith("socket:");
  client.child.kill("SIGSTOP");
  await setTimeout(100);
  // One for the NameNode, and those kept for the next read from each DataNode.
  expect(readdirSync(fds).filter(isSocket).length).toBeLessThanOrEqual(10);
});
