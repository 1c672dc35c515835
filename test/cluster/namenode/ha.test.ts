import { once } from "node:events";
import { connect as dial } from "node:net";
import { expect, test } from "vitest";
import { tcpServer } from "../../../harness/servers.ts";
import { DatanodeProtocol, NO_BLOCK_KEYS } from "../../../src/cluster/protocols.ts";
import { HAServiceProtocol } from "../../../src/hdfs/ha/protocols.ts";
import { ClientProtocol } from "../../../src/hdfs/protocols.ts";
import { configuredProvider, IpcClient } from "../../../src/ipc/index.ts";
import { patiently, startParts } from "../parts.ts";

const standby = { className: "org.apache.hadoop.ipc.StandbyException" };
const folder = (src: string) => ({ src, masked: { perm: 0o755 }, createParent: true });
const reqInfo = { reqSource: "REQUEST_BY_USER" };

/** Holds back each sync of the journal until `release`. */
function stallJournal(files) {
  const stall = { count: 0, release() {} };
  const released = new Promise((resolve) => Object.assign(stall, { release: resolve }));
  files.beforeChange = (operation, path) =>
    operation === "sync" && path.endsWith(".log") && ++stall.count && released;
  return stall;
}

test("an open file is written on through failovers, there and back", async () => {
  await using parts = await startParts({ ha: true, datanodes: 2 });
  const { fs, calls, client, addresses } = parts;
  const admins = addresses.map((address) => client.stub(HAServiceProtocol, address));
  await expect(calls[1].getFileInfo({ src: "/" })).rejects.toMatchObject(standby);
  await expect(
    client.stub(HAServiceProtocol, addresses[1], { user: "guest" }).transitionToActive({ reqInfo }),
  ).rejects.toThrow("Superuser");
  const file = await fs.open("/file", "wx", { blockSize: 1024 });
  for (const to of [1, 0]) {
    await file.write("x".repeat(1500));
    await file.hflush();
    await admins[1 - to].transitionToStandby({ reqInfo });
    await admins[to].transitionToActive({ reqInfo });
    const states = await Promise.all(admins.map(async (admin) => (await admin.getServiceStatus({})).state));
    expect([states[to], states[1 - to]]).toEqual(["ACTIVE", "STANDBY"]);
    expect(await fs.readFile("/file")).toHaveLength(file.size);
  }
  await file.close();
  expect(await fs.stat("/file")).toMatchObject({ size: 3000 });
});

test("an active NameNode that is not told to step down is fenced, and its last write is kept", async () => {
  await using parts = await startParts({ ha: true });
  const { calls, namenodes } = parts;
  const stall = stallJournal(parts.files);
  const underWay = calls[0].mkdirs(folder("/under-way"));
  await expect.poll(() => stall.count, patiently).toBe(1);
  const takeover = namenodes[1].becomeActive();
  await expect.poll(() => namenodes[0].isActive, patiently).toBe(false);
  for (const node of calls) await expect(node.mkdirs(folder("/late"))).rejects.toMatchObject(standby);
  stall.release();
  await Promise.all([underWay, takeover]);
  await expect(calls[0].mkdirs(folder("/late"))).rejects.toMatchObject(standby);
  expect(await parts.fs.readdir("/")).toEqual(["under-way"]);
});

test("a call whose answer was lost in a failover gets that answer from the new active, and runs once", async () => {
  await using parts = await startParts({ ha: true });
  await parts.fs.mkdir("/doomed");
  const port = await tcpServer(async (socket) => {
    const upstream = dial(parts.addresses[0]);
    socket.pipe(upstream);
    await once(upstream, "data");
    await parts.namenodes[1].becomeActive();
    await parts.calls[1].mkdirs(folder("/doomed"));
    for (const each of [socket, upstream]) each.destroy();
  });
  const pair = configuredProvider([{ host: "127.0.0.1", port }, parts.addresses[1]]);
  const answer = await parts.client.stub(ClientProtocol, pair).delete({ src: "/doomed", recursive: true });
  expect([answer, await parts.fs.readdir("/")]).toEqual([{ result: true }, ["doomed"]]);
});

test("with the client queue jammed, heartbeats on the service port are answered", async () => {
  await using parts = await startParts({ datanodes: 0 });
  using flood = new IpcClient({ maxCallsInFlight: 10_000 });
  const calls = flood.stub(ClientProtocol, parts.addresses[0]);
  const stall = stallJournal(parts.files);
  const jam = Array.from({ length: 1100 }, (_, index) => calls.mkdirs(folder(`/${index}`)));
  let isAnswered = false;
  jam.push(calls.getFileInfo({ src: "/" }).then(() => (isAnswered = true)));

  const service = parts.client.stub(ClientProtocol, parts.services[0]);
  await expect
    .poll(async () => (await service.getFileInfo({ src: "/" })).fs.childrenNum, patiently)
    .toBe(1024);
  const datanodeID = { ipAddr: "", hostName: "", datanodeUuid: "d", xferPort: 1, infoPort: 1, ipcPort: 1 };
  const registration = { ...parts.namespace, datanodeID, keys: NO_BLOCK_KEYS };
  const nodes = parts.client.stub(DatanodeProtocol, parts.services[0]);
  await nodes.registerDatanode({ registration });
  expect(await nodes.sendHeartbeat({ registration, reports: [] })).toMatchObject({
    haStatus: { state: "ACTIVE" },
  });
  expect(isAnswered).toBe(false);
  stall.release();
  await Promise.all(jam);
});
