import { expect, test, vi } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { loseReplyTo } from "../../../harness/proxy-faults.ts";
import { host, tcpProxy, tcpServer } from "../../../harness/servers.ts";
import { configuredProvider, failoverPolicy, hedgingProvider, RemoteError } from "../../../src/ipc/index.ts";
import { gate } from "../../support/gate.ts";
import { published } from "../../support/published.ts";
import { Echo, newClient, serve } from "../echo.ts";

const retry = failoverPolicy({ baseDelayMs: 0 });

/** A server that answers with its name, or throws `node.throws`. */
async function startNode(name, throws?) {
  const node = { throws, calls: 0 };
  function answer() {
    node.calls++;
    if (node.throws) throw new RemoteError(`org.apache.hadoop.ipc.${node.throws}`, `${name} says no`);
    return name;
  }
  const { address } = await serve({ read: answer, add: answer, unsafe: answer });
  return Object.assign(node, { address });
}

/** A proxy that cuts the link in place of the next reply. */
async function losingOneReply(node) {
  const proxy = await tcpProxy(node.address.port);
  loseReplyTo(proxy, "");
  return { host, port: proxy.port };
}

test("a thousand calls that fail together cause one failover", async () => {
  const nodes = [await startNode("a", "StandbyException"), await startNode("b"), await startNode("c")];
  const [calls, retries, failovers] = ["call", "retry", "failover"].map(published);
  const stub = newClient().stub(Echo, configuredProvider(nodes.map((node) => node.address)));
  const answers = await Promise.all(Array.from({ length: 1000 }, () => stub.read("")));
  expect(new Set(answers)).toEqual(new Set("b"));
  expect([calls.length, retries.length, failovers.length]).toEqual([2000, 1000, 1]);
  expect(retries[0]).toMatchObject({ method: "read", action: "failover", error: { message: "a says no" } });
  expect(calls.at(-1)).toMatchObject({ address: nodes[1].address, retries: 1, error: undefined });
});

test("when attempts run out, the error has each address and its last cause", async () => {
  const standby = await startNode("a", "StandbyException");
  const down = `${host}:${await freePort()}`;
  const stub = newClient().stub(Echo, configuredProvider([standby.address, down]), { retry });
  const error = await stub.unsafe("").catch((thrown) => thrown);
  expect(error.code).toBe("ERR_RETRIES_EXHAUSTED");
  expect(error.message).toMatch(
    `16 attempts. ${host}:${standby.address.port}: a says no | ${down}: Cannot connect`,
  );
  expect(standby.calls).toBe(8);
});

test("a retriable exception stays on its server for 12 attempts, and an ordinary one ends the call", async () => {
  const [first, second] = [await startNode("a", "RetriableException"), await startNode("b")];
  const stub = newClient().stub(Echo, configuredProvider([first.address, second.address]), { retry });
  await expect(stub.read("")).rejects.toThrow("12 attempts");
  first.throws = "RpcException";
  await expect(stub.read("")).rejects.toMatchObject({ code: "ERR_REMOTE" });
  expect([first.calls, second.calls]).toEqual([13, 0]);
});

test("after a lost reply an at-most-once call takes effect once, and an unsafe one is not sent again", async () => {
  const [node, spare] = [await startNode("a"), await startNode("b")];
  expect(
    await newClient()
      .stub(Echo, await losingOneReply(node))
      .add(""),
  ).toBe("a");
  expect(node.calls).toBe(1);

  const always = () => ({ action: "failover", delayMs: 0 });
  for (const policy of [retry, always]) {
    const provider = configuredProvider([await losingOneReply(node), spare.address]);
    const call = newClient().stub(Echo, provider, { retry: policy }).unsafe("");
    await expect(call).rejects.toMatchObject({ code: "ERR_CONNECTION_LOST", mayHaveRun: true });
  }
  expect([node.calls, spare.calls]).toEqual([3, 0]);
});

test("a fatal back-off resends the refused call, but not an unsafe one that was running beside it", async () => {
  const busy = gate();
  const unsafe = vi.fn((request) => busy.opened.then(() => request));
  const { address } = await serve({ unsafe }, { handlers: 1, queueSize: 1, backoff: "retry" });
  const stub = newClient().stub(Echo, address, { retry: failoverPolicy({ baseDelayMs: 20 }) });
  const [running, queued, refused] = ["running", "queued", "refused"].map((name) =>
    stub.unsafe(name).catch((e) => e),
  );
  const inDoubt = { className: "org.apache.hadoop.ipc.RetriableException", fatal: true, inDoubt: true };
  expect([await running, await queued]).toMatchObject([inDoubt, inDoubt]);
  busy.open();
  expect(await refused).toBe("refused");
  expect(unsafe.mock.calls.map(([request]) => request)).toEqual(["running", "refused"]);
});

test("hedging finds the active past a silent server, stays with it, and looks again when it steps down", async () => {
  const silent = { host, port: await tcpServer(() => {}) };
  const [a, b] = [await startNode("a", "StandbyException"), await startNode("b")];
  const stub = newClient().stub(Echo, hedgingProvider([silent, a.address, b.address]));
  expect([await stub.read(""), await stub.read(""), await stub.unsafe("")]).toEqual(["b", "b", "b"]);
  expect(a.calls).toBeLessThanOrEqual(1);
  [a.throws, b.throws] = ["RpcException", "StandbyException"];
  await expect(stub.read("")).rejects.toThrow("a says no");
  a.throws = undefined;
  expect(await stub.add("")).toBe("a");
});

test("hedging never sends an unsafe method to two servers", async () => {
  const [a, b] = [await startNode("a"), await startNode("b")];
  const stub = newClient().stub(Echo, hedgingProvider([a.address, b.address]));
  await stub.unsafe("");
  await newClient().stub(Echo, b.address).echo("");
  expect([a.calls, b.calls]).toEqual([1, 0]);
});

test("an abort ends the pause between attempts, and so does closing the client", async () => {
  const node = await startNode("a", "StandbyException");
  const client = newClient();
  const stub = client.stub(Echo, node.address, { retry: () => ({ action: "retry", delayMs: 1e9 }) });
  const controller = new AbortController();
  const retries = published("retry");
  const calls = [stub.read("", { signal: controller.signal }), stub.read("")].map((call) =>
    call.catch((e) => e),
  );
  await vi.waitUntil(() => retries.length === 2, 30_000);
  controller.abort("enough");
  client.close();
  expect(await Promise.all(calls)).toEqual(["enough", expect.objectContaining({ code: "ERR_CLOSED" })]);
});
