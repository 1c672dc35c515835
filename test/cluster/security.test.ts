import { cpSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { howdah, projectRoot } from "../../harness/process.ts";
import { seededBytes } from "../../harness/seeded.ts";
import { host } from "../../harness/servers.ts";
import { clientSettings } from "../../src/cluster/client-settings.ts";
import { startCluster } from "../../src/cluster/index.ts";
import { NodeSet } from "../../src/cluster/node-set.ts";
import { DatanodeProtocol, InterDatanodeProtocol } from "../../src/cluster/protocols.ts";
import { ClusterSecurity } from "../../src/cluster/security/cluster-security.ts";
import { connect, readTokenFile } from "../../src/hdfs/index.ts";
import { BlockOpResponse } from "../../src/hdfs/proto/data-transfer.gen.ts";
import { ClientDatanodeProtocol, ClientProtocol } from "../../src/hdfs/protocols.ts";
import { TransferConnection } from "../../src/hdfs/transfer/connection.ts";
import { encodeOp } from "../../src/hdfs/transfer/ops.ts";
import { secureAsClient, tokenLogin } from "../../src/hdfs/transfer/sasl.ts";
import { diskFiles } from "../../src/journal/files.ts";
import { mixReads } from "../hdfs/mixed-reads.ts";
import { newClient } from "../ipc/echo.ts";
import { send } from "../ipc/raw.ts";
import { tempDir } from "../support/temp.ts";
import { patiently } from "./parts.ts";

/** Alice's token is in its checkpoint, and Bob's in its journal. Both last for over a century. */
const fixture = `${projectRoot}test/fixtures/tokens-v1`;
const tokens = Object.fromEntries(
  (await readTokenFile(`${fixture}/tokens`)).map((token) => [token.service, token]),
);
const kerberos = { principal: "nn/localhost@HOWDAH.TEST", keytab: "unused" };
const protection = ["privacy"];

function copyOfFixture() {
  const dir = tempDir();
  cpSync(fixture, dir, { recursive: true });
  return dir;
}

/** A secured HA pair that takes tokens alone, and so needs no KDC. */
async function secured({ datanodes = 1, dir = copyOfFixture(), level = "privacy" } = {}) {
  const security = new ClusterSecurity({ kerberos, protection: [level] }, {});
  const nodes = new NodeSet({
    ...{ dir, files: diskFiles, warn() {}, security },
    settings: { replication: datanodes, owner: security.owner },
    hosts: { bind: host, local: host, advertised: host },
    namenodes: Array(2).fill({ port: 0, servicePort: 0 }),
    datanodes: Array(datanodes).fill({ xferPort: 0, ipcPort: 0 }),
  });
  onTestFinished(() => nodes.stop());
  await nodes.start();
  const addresses = nodes.namenodePorts.map(({ port }) => `${host}:${port}`);
  const pair = addresses.map((address) => ({ address, serviceAddress: address }));
  const conf = {
    ...clientSettings(pair, datanodes),
    ...security.clientSettings,
    "dfs.client.retry.window.base": 1,
  };
  async function fsOf(token) {
    const fs = await connect(undefined, { conf, tokens: [{ ...token, service: "ha-hdfs:howdah" }] });
    onTestFinished(() => fs.close());
    return fs;
  }
  const stubOf = (token, service = ClientProtocol, address = addresses[0]) =>
    newClient({ security: { token, protection } }).stub(service, address);
  const blockOf = async (src: string) =>
    (await stubOf(tokens.alice).getBlockLocations({ src, offset: 0, length: 1 })).locations.blocks[0];
  return { nodes, addresses, fsOf, stubOf, blockOf };
}

test("tokens in version 1 of the format are as they were left, also after a run without security", async () => {
  const dir = copyOfFixture();
  {
    await using plain = await startCluster({ dir, permissions: false });
    const namenode = newClient().stub(ClientProtocol, plain.namenodes[0].address);
    expect((await namenode.getDelegationToken({ renewer: "yarn" })).token).toBeUndefined();
    await namenode.setSafeMode({ action: "SAFEMODE_ENTER" });
    await namenode.saveNamespace({});
  }
  const { fsOf, stubOf } = await secured({ dir });
  for (const owner of ["alice", "bob"]) {
    const fs = await fsOf(tokens[owner]);
    await fs.mkdir(`/${owner}`);
    expect(await fs.stat(`/${owner}`)).toMatchObject({ owner });
  }
  await expect(stubOf(tokens.expired).msync({})).rejects.toThrow("The token has expired");
  for (const bad of [tokens.cancelled, { ...tokens.alice, password: tokens.bob.password }])
    await expect(stubOf(bad).msync({})).rejects.toMatchObject({ code: "ERR_INVALID_TOKEN" });
});

test("a token and its cancellation both outlast a failover and a restart", async () => {
  const { nodes, fsOf } = await secured();
  await (await fsOf(tokens.bob)).cancelDelegationToken(tokens.bob);
  for (const fault of [() => nodes.failover(), () => nodes.restartNameNode(1)]) {
    await fault();
    expect(await (await fsOf(tokens.alice)).readdir("/")).toEqual([]);
    await expect((await fsOf(tokens.bob)).readdir("/")).rejects.toThrow("cancelled");
  }
});

test("secured DataNodes mend a pipeline, recover and copy blocks among themselves", async () => {
  const { nodes, fsOf, blockOf } = await secured({ datanodes: 4 });
  const fs = await fsOf(tokens.alice);
  const bytes = seededBytes(100_000);
  await nodes.stopDataNode(3);
  const file = await fs.open("/mended", "wx", { replication: 3 });
  await file.write(bytes);
  await file.hflush();
  expect(await fs.readFile("/mended")).toHaveLength(bytes.length);
  await nodes.restartDataNode(3);
  await nodes.stopDataNode(0);
  await file.write(bytes);
  await file.close();
  expect((await blockOf("/mended")).locs).toHaveLength(3);

  await fs.truncate("/mended", 1234);
  await expect.poll(() => fs.isFileClosed("/mended"), patiently).toBe(true);
  expect(await fs.readFile("/mended")).toEqual(bytes.subarray(0, 1234));

  await fs.writeFile("/copied", bytes, { replication: 1 });
  await fs.setReplication("/copied", 2);
  await expect.poll(async () => (await blockOf("/copied")).locs.length, patiently).toBe(2);
});

test("a DataNode does nothing without the block's own live token", async () => {
  const { fsOf, stubOf, blockOf } = await secured();
  const fs = await fsOf(tokens.alice);
  for (const path of ["/one", "/other"]) await fs.writeFile(path, "secret");
  const [{ b: block, blockToken: token, locs }, other] = [await blockOf("/one"), await blockOf("/other")];
  const { xferPort, ipcPort } = locs[0].id;
  const header = (token) => ({ clientName: "test", baseHeader: { block, token } });
  const read = (token) => encodeOp("readBlock", { header: header(token), offset: 0, len: 6 });
  async function answerTo(op: Buffer, login = other.blockToken) {
    const socket = await send({ host, port: xferPort });
    const connection = new TransferConnection(socket, {
      peer: "the DataNode",
      address: host,
      timeoutMs: 30_000,
    });
    if (login) await secureAsClient(connection, tokenLogin(login, protection), { aes: true });
    connection.send(op);
    return connection.receiveMessage(BlockOpResponse);
  }

  expect(await answerTo(read(token))).toMatchObject({ status: "SUCCESS" });
  expect((await answerTo(read(token), null)).message).toContain("dfs.data.transfer.protection");
  const forged = { ...token, password: other.blockToken.password };
  await expect(answerTo(read(token), forged)).rejects.toThrow("password");
  const route = { targets: [], targetStorageTypes: [], targetStorageIds: [] };
  const numbers = { pipelineSize: 0, minBytesRcvd: 6, maxBytesRcvd: 6, latestGenerationStamp: 9999 };
  const requestedChecksum = { type: "CHECKSUM_CRC32C", bytesPerChecksum: 512 };
  for (const op of [
    ...[undefined, forged, other.blockToken, { ...token, identifier: Buffer.of(1) }].map(read),
    encodeOp("blockChecksum", { header: { block, token: other.blockToken } }),
    encodeOp("transferBlock", { header: header(token), ...route }),
    encodeOp("writeBlock", {
      header: header(token),
      stage: "PIPELINE_SETUP_APPEND",
      ...numbers,
      ...route,
      requestedChecksum,
    }),
  ]) {
    expect(await answerTo(op)).toMatchObject({ status: "ERROR_ACCESS_TOKEN" });
  }

  const calls = (token, service = ClientDatanodeProtocol) => stubOf(token, service, `${host}:${ipcPort}`);
  expect(await calls(token).getReplicaVisibleLength({ block })).toEqual({ length: 6 });
  await expect(calls(other.blockToken).getReplicaVisibleLength({ block })).rejects.toThrow("no READ access");
  await expect(calls(token).triggerBlockReport({ incremental: false })).rejects.toThrow("Superuser");
  const recovery = { block, recoveryId: 9999, newLength: 0 };
  await expect(calls(token, InterDatanodeProtocol).updateReplicaUnderRecovery(recovery)).rejects.toThrow(
    "not authorized",
  );

  const reader = await fs.open("/one");
  vi.setSystemTime(Date.now() + 36_000_000);
  onTestFinished(() => void vi.useRealTimers());
  await expect(answerTo(read(token), token)).rejects.toMatchObject({ code: "ERR_INVALID_TOKEN" });
  expect(String(await reader.readFile())).toBe("secret");
});

test("the NameNode gives no block token, and no DataNode's rights, to who should have none", async () => {
  const { addresses, fsOf, stubOf, blockOf } = await secured();
  await (await fsOf(tokens.alice)).writeFile("/private", "secret", { mode: 0o600 });
  const bob = stubOf(tokens.bob);
  const { dirList } = await bob.getListing({ src: "/", startAfter: Buffer.of(), needLocation: true });
  expect(dirList.partialListing[0].locations.blocks[0].blockToken.password).toHaveLength(0);
  await expect(bob.getLocatedFileInfo({ src: "/private" })).rejects.toThrow("Permission denied");

  const own = { src: "/own", clientName: "bob" };
  await bob.create({
    ...own,
    masked: { perm: 0o600 },
    createFlag: 1,
    cryptoProtocolVersion: [],
    createParent: false,
    replication: 1,
    blockSize: 1024,
  });
  const nodes = { existings: [], excludes: [], existingStorageUuids: [] };
  const stolen = { ...own, ...nodes, blk: (await blockOf("/private")).b, numAdditionalNodes: 0 };
  await expect(bob.getAdditionalDatanode(stolen)).rejects.toThrow("is not the last of /own");

  await expect(bob.getDelegationToken({ renewer: "bob" })).rejects.toThrow("only with Kerberos");
  await expect(stubOf(tokens.bob, DatanodeProtocol).versionRequest({})).rejects.toThrow("not authorized");
  await expect(newClient({ user: "nn" }).stub(ClientProtocol, addresses[0]).msync({})).rejects.toThrow(
    "SIMPLE",
  );
});

test("a file's writer cannot be stood in for by another user who gives its name", async () => {
  const { nodes, stubOf } = await secured();
  const [alice, bob] = [stubOf(tokens.alice), stubOf(tokens.bob)];
  const [src, clientName] = ["/open", "known"];
  const layout = { createParent: false, replication: 1, blockSize: 1024 };
  const create = {
    src,
    clientName,
    masked: { perm: 0o600 },
    createFlag: 1,
    cryptoProtocolVersion: [],
    ...layout,
  };
  await alice.create(create);
  const addBlock = { src, excludeNodes: [], favoredNodes: [], flags: [] };
  const { b } = (await alice.addBlock({ ...addBlock, clientName })).block;
  const disclosed = await bob.create({ ...create, clientName: "bob" }).catch(({ text }) => text);

  async function expectRefused(name: string) {
    for (const call of [
      () => bob.updateBlockForPipeline({ block: b, clientName: name }),
      () => bob.addBlock({ ...addBlock, previous: b, clientName: name }),
      () => bob.abandonBlock({ b, src, holder: name }),
      () => bob.fsync({ src, client: name, lastBlockLength: 9 }),
      () => bob.complete({ src, clientName: name, last: b }),
    ])
      await expect(call()).rejects.toThrow("does not hold");
  }
  await expectRefused(clientName);
  await expectRefused(/owned by (.*)/.exec(disclosed)[1]);
  await alice.fsync({ src, client: clientName });

  // With its DataNode gone, the file stays in the NameNode's hands.
  await nodes.stopDataNode(0);
  expect(await alice.recoverLease({ src, clientName })).toEqual({ result: false });
  await expectRefused("HDFS_NameNode");
});

test("a slip in the security options stops the start", async () => {
  for (const [security, text] of [
    [{ allow: { users: ["bob"] } }, "needs kerberos"],
    [{ kerberos, alow: { users: ["bob"] } }, 'no option "alow"'],
    [{ kerberos, tokenRenewMs: "1d" }, "tokenRenewMs must be"],
    [{ kerberos: { ...kerberos, principal: "nn" } }, "service/host@REALM"],
  ]) {
    await expect(startCluster({ security })).rejects.toThrow(text);
  }
  const { code, stderr } = await howdah(["cluster", "--temporary", "--port", "0", "--allow", "bob"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("--principal and --keytab")]);
});

test.each(["privacy", "integrity"])(
  "at %s, reads that use their buffers again harm no other",
  async (level) => {
    const { fsOf } = await secured({ level });
    await mixReads(await fsOf(tokens.alice), "/reused");
  },
);
