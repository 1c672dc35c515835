import { afterAll, expect, test } from "vitest";
import { runJava, startJava } from "../../harness/peers/java.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { patiently, startParts } from "../cluster/parts.ts";

const java = await startJava({ peer: "hadoop", main: "HdfsClient" });
afterAll(() => java.stop("SIGKILL"));

const bytes = seededBytes(5000);
/** Each command that names a path is run by a new client. */
const clientOf =
  ({ conf }) =>
  async (command: string, ...fields) =>
    (await java.ask(command, [{ ...conf, "dfs.blocksize": 1024 }, "/file", ...fields]))[0];

test("Java recovers a file that its writer abandoned, and appends to it", async () => {
  await using parts = await startParts({ datanodes: 2 });
  const ask = clientOf(parts);
  await ask("create");
  await ask("hflush", bytes.subarray(0, 1500));
  await expect(ask("append")).rejects.toThrow("AlreadyBeingCreatedException");
  expect(String(await ask("recoverLease"))).toBe("false");
  await expect.poll(async () => String(await ask("recoverLease")), patiently).toBe("true");
  expect(await parts.fs.stat("/file")).toMatchObject({ size: 1500 });
  await ask("append");
  await ask("hflush", bytes.subarray(1500));
  await ask("close");
  expect(await ask("read")).toEqual(bytes);
});

test("Java's HA client writes on through failovers and the loss of a DataNode", async () => {
  await using parts = await startParts({ datanodes: 2, ha: true });
  const ask = clientOf(parts);
  const faults = [
    () => parts.namenodes[1].becomeActive(),
    () => parts.datanodes[0].stop(),
    () => parts.namenodes[1].close().then(() => parts.namenodes[0].becomeActive()),
  ];
  await ask("create");
  for (const [index, fault] of faults.entries()) {
    await ask("hflush", bytes.subarray(1500 * index, 1500 * (index + 1)));
    await fault();
  }
  await ask("hflush", bytes.subarray(4500));
  await ask("close");
  expect(await ask("read")).toEqual(bytes);
});

test("Java's dfsadmin reports on the cluster", async () => {
  await using parts = await startParts({ datanodes: 2 });
  await parts.fs.writeFile("/file", bytes, { replication: 3 });
  const args = ["-fs", parts.conf["fs.defaultFS"], "-report"];
  const { code, stdout, stderr } = await runJava({
    peer: "hadoop",
    main: "org.apache.hadoop.hdfs.tools.DFSAdmin",
    args,
  });
  expect(code, stderr).toBe(0);
  for (const line of [
    "Under replicated blocks: 1",
    "Missing blocks: 0",
    "Live datanodes (2):",
    "Num of Blocks: 1",
  ]) {
    expect(stdout).toContain(line);
  }
});
