import { expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { howdah } from "../../../harness/process.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { configuredProvider } from "../../../src/ipc/index.ts";
import { published } from "../../support/published.ts";
import { nameservice, roleOnly } from "../nameservice.ts";

async function ask(conf, options = {}, uri?: string) {
  const fs = await connect(uri, { conf, ...options });
  onTestFinished(() => fs.close());
  return fs.isFileClosed("/file");
}

const down = async () => ({ port: await freePort() });

test.each(["ConfiguredFailoverProxyProvider", "RequestHedgingProxyProvider", "ObserverReadProxyProvider"])(
  "%s finds the active among four",
  async (provider) => {
    const nodes = [
      await down(),
      await roleOnly("STANDBY"),
      await roleOnly("STANDBY"),
      await roleOnly("ACTIVE"),
    ];
    expect(await ask(nameservice(nodes, provider))).toBe(true);
  },
);

test("nameservices are kept apart", async () => {
  const [east, west] = [await roleOnly("ACTIVE"), await roleOnly("ACTIVE")];
  await ask(
    { ...nameservice([east], undefined, "east"), ...nameservice([west], undefined, "west") },
    {},
    "hdfs://east",
  );
  expect([east.calls, west.calls]).toEqual([["isFileClosed"], []]);
});

test("the order is random unless that is turned off", async () => {
  const [first, second] = [await roleOnly("ACTIVE"), await roleOnly("ACTIVE")];
  const conf = nameservice([first, second]);
  for (let round = 0; round < 10; round++)
    await ask({ ...conf, "dfs.client.failover.random.order.ns": false });
  expect(second.calls).toEqual([]);
  for (let round = 0; round < 64 && second.calls.length === 0; round++) await ask(conf);
  expect(second.calls).toEqual(["isFileClosed"]);
});

test("under resolve-needed a name stands for its addresses, which a provider of the user's is given", async () => {
  const { port } = await roleOnly("ACTIVE");
  const conf = {
    ...nameservice([{ port }], "Unknown"),
    "dfs.namenode.rpc-address.ns.nn1": `localhost:${port}`,
    "dfs.client.failover.resolve-needed.ns": true,
  };
  const failoverProvider = vi.fn(configuredProvider);
  expect(await ask(conf, { failoverProvider })).toBe(true);
  expect(failoverProvider.mock.calls[0][0]).toContainEqual({ host: "127.0.0.1", port });
  await expect(ask(conf)).rejects.toThrow(/provider.ns is .*Unknown.*failoverProvider/);
});

test("the configured limit ends the attempts, and the error names each NameNode", async () => {
  const [standby, dead] = [await roleOnly("STANDBY"), await down()];
  const conf = { ...nameservice([standby, dead]), "dfs.client.failover.max.attempts": 3 };
  const { message } = await ask(conf).catch((error) => error);
  expect(message).toMatch("Gave up after 4 attempts");
  expect(message).toMatch(`${standby.port}: Not the active`);
  expect(message).toMatch(`${dead.port}: Cannot connect`);
});

test("failFast gives up once every NameNode has refused, but waits for one that is on standby", async () => {
  const failFast = { failFast: true };
  await expect(ask(nameservice([await down(), await down()]), failFast)).rejects.toThrow("after 2 attempts");
  await expect(ask(nameservice([await down(), await roleOnly("STANDBY")]), failFast)).rejects.toThrow(
    "after 16 attempts",
  );
});

test("a call waits for a lone NameNode to come up", async () => {
  const { port } = await down();
  const retries = published("retry");
  const conf = { "ipc.client.connect.retry.interval": 10, "ipc.client.connect.max.retries": 5_000 };
  const answer = ask(conf, {}, `hdfs://127.0.0.1:${port}`);
  await vi.waitUntil(() => retries.length > 1, 30_000);
  await roleOnly("ACTIVE", port);
  expect(await answer).toBe(true);
});

test("the shell says once why it is waiting", async () => {
  const node = await roleOnly("STANDBY");
  const settings = Object.entries(nameservice([node])).map(([key, value]) => `-D${key}=${value}`);
  const { code, stderr } = await howdah(["dfs", ...settings, "-ls", "/"]);
  expect([code, ...stderr.trimEnd().split("\n")]).toEqual([
    1,
    "dfs: Waiting for an active NameNode. Not the active",
    expect.stringContaining("Gave up after 16 attempts"),
  ]);
});

test.each(["IPFailoverProxyProvider", "RouterObserverReadProxyProvider"])(
  "%s calls the URI's own host again",
  async (provider) => {
    const node = await roleOnly("STANDBY");
    const conf = {
      "dfs.client.failover.proxy.provider.127.0.0.1": provider,
      "dfs.client.failover.max.attempts": 1,
    };
    await expect(ask(conf, {}, `hdfs://127.0.0.1:${node.port}`)).rejects.toThrow("2 attempts");
    expect(node.calls).toHaveLength(2);
  },
);

test("observer reads with a virtual address find the active there", async () => {
  const [member, virtual] = [await roleOnly("STANDBY"), await roleOnly("ACTIVE")];
  await ask({
    ...nameservice([member], "ObserverReadProxyProviderWithIPFailover"),
    "dfs.client.failover.ipfailover.virtual-address.ns": `hdfs://127.0.0.1:${virtual.port}`,
  });
  expect([member.calls, virtual.calls]).toEqual([[], ["msync", "isFileClosed"]]);
});
