import { EventEmitter, once } from "node:events";
import { expect, test } from "vitest";
import { silence, trickle } from "../../harness/proxy-faults.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { connect } from "../../src/hdfs/index.ts";
import { ClientProtocol } from "../../src/hdfs/protocols.ts";
import { createIpcServer, implement } from "../../src/ipc/index.ts";
import { patiently } from "../cluster/parts.ts";
import { published } from "../support/published.ts";
import { nameservice, roleOnly } from "./nameservice.ts";

/** A connection is probed after 300 ms. */
const quick = { "ipc.client.rpc-timeout.ms": 2400, "dfs.client.failover.random.order": false };

test("callers that each give up early are moved off a frozen NameNode", async () => {
  const [first, second] = [await roleOnly("ACTIVE"), await roleOnly("STANDBY")];
  const proxy = await tcpProxy(first.port);
  await using fs = await connect(undefined, { conf: { ...nameservice([proxy, second]), ...quick } });
  await fs.isFileClosed("/file");
  silence(proxy);
  second.state = "ACTIVE";
  const ask = () => fs.isFileClosed("/file", { signal: AbortSignal.timeout(200) }).catch(() => false);
  await expect.poll(ask, patiently).toBe(true);
});

test("a lone NameNode's connection that trickles is replaced under its call", async () => {
  const proxy = await tcpProxy((await roleOnly("ACTIVE")).port);
  await using fs = await connect(`hdfs://127.0.0.1:${proxy.port}`, { conf: quick });
  using _ = trickle(proxy, 100);
  const retries = published("retry");
  expect(await fs.isFileClosed("/file")).toBe(true);
  expect(retries[0].error.message).toMatch(/stalled/);
});

test("a NameNode that is busy with one call keeps it", async () => {
  const probes = new EventEmitter();
  let calls = 0;
  const handlers = {
    renewLease() {
      probes.emit("probe");
      return {};
    },
    async isFileClosed() {
      calls++;
      await once(probes, "probe");
      return { result: true };
    },
  };
  await using server = await createIpcServer({ services: [implement(ClientProtocol, handlers)] });
  const other = await roleOnly("ACTIVE");
  await using fs = await connect(undefined, { conf: { ...nameservice([server.address, other]), ...quick } });
  expect(await fs.isFileClosed("/file")).toBe(true);
  expect([calls, other.calls]).toEqual([1, []]);
});

test.each([
  "hdfs://bob@HOST/",
  "HDFS://bob:secret@HOST",
  "hdfs://a@b@HOST/x",
  "//HOST/",
  "hdfs://HOST?x",
  "HOST",
])("%s names the NameNode, as in Java", async (form) => {
  const host = `127.0.0.1:${(await roleOnly("ACTIVE")).port}`;
  await using fs = await connect(form.replace("HOST", host), { user: "alice" });
  expect([fs.uri, fs.home, await fs.isFileClosed("/file")]).toEqual([`hdfs://${host}`, "/user/alice", true]);
  for (const start of [`hdfs://carol@${host}`, `//${host}`]) expect(fs.resolve(`${start}/a@b`)).toBe("/a@b");
});

test("a user or an empty port may stand beside a nameservice, and a password is never repeated", async () => {
  await using fs = await connect("hdfs://bob@ns:/", { conf: nameservice([await roleOnly("ACTIVE")]) });
  expect(await fs.isFileClosed("hdfs://carol@NS:/file")).toBe(true);
  const refusal = await fs.stat("hdfs://bob:secret@other/file").catch((error) => error);
  expect(refusal).toMatchObject({ code: "EINVAL", path: "hdfs://other/file" });
});
