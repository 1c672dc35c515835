import { expect, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { loseReplyTo } from "../../../harness/proxy-faults.ts";
import { tcpProxy } from "../../../harness/servers.ts";
import { createRpcClient } from "../../../src/flume/index.ts";
import { thriftReceiver, thriftSink, thriftSource } from "../../thrift/support.ts";
import { problemsOf } from "../config/support.ts";
import { avroSink, eventually, flow, numbered, receiver, runFlow, send } from "../support.ts";
import { alone, runSender } from "./support.ts";

test.each(["compact", "binary"])("events cross a %s hop in order, with their headers", async (protocol) => {
  const end = await receiver();
  const { agent, troubles } = await runFlow({
    source: { ...thriftSource, type: "org.apache.flume.source.ThriftSource", protocol },
    // Less than the sender's batch-size, which it must find out.
    channel: { capacity: 1000, transactionCapacity: 60 },
    sink: { ...avroSink(end.port), "batch-size": 60 },
  });
  const sender = await runSender(
    alone(agent.addresses.get("r").port, { type: "org.apache.flume.sink.ThriftSink", protocol }),
  );
  await send(
    sender.agent,
    numbered(200).map((body) => ({ headers: { body }, body })),
  );
  await eventually(() => expect(end.bodies()).toEqual(numbered(200)));
  expect(end.events.map(({ headers }) => headers.get("body"))).toEqual(numbered(200));
  expect(new Set(troubles().map((line) => line.includes("transactionCapacity")))).toEqual(new Set([true]));
});

test("a batch with no answer goes to the next host at once, and is counted", async () => {
  const [first, second] = [await thriftReceiver(), await thriftReceiver()];
  const proxy = await tcpProxy(first.port);
  const hosts = {
    hosts: "w x y",
    "hosts.w": `127.0.0.1:${await freePort()}`,
    "hosts.x": `127.0.0.1:${proxy.port}`,
    "hosts.y": second.host,
  };
  const sender = await runSender(alone(1, { type: "thrift", "client.type": "thrift_failover", ...hosts }));
  loseReplyTo(proxy, "line 0");
  await send(sender.agent, numbered(5));
  await sender.committed(5);
  expect([first.bodies(), second.bodies()]).toEqual([numbered(5), numbered(5)]);
  expect(await sender.counter("PossibleDuplicateCount")).toBe(5);
});

test("a source with a full channel answers FAILED, and counts as Flume's does", async () => {
  const channel = { capacity: 2, transactionCapacity: 2, "keep-alive": 0 };
  const sink = { ...thriftSink(await freePort()), "batch-size": 1 };
  const { agent, counter } = await runSender(flow({ source: thriftSource, channel, sink }));
  await using client = createRpcClient({ hosts: [agent.addresses.get("r")], thrift: {} });
  await client.appendBatch([{ body: "a" }, { body: "b" }]);
  await expect(client.append({ body: "c" })).rejects.toThrow(/Thrift source at .* answered FAILED/);
  const names = [
    "AppendBatchAcceptedCount",
    "AppendReceivedCount",
    "AppendAcceptedCount",
    "OpenConnectionCount",
  ];
  expect(await Promise.all(names.map(counter))).toEqual([1, 1, 0, 1]);
  await agent.stop({ signal: AbortSignal.abort() });
});

const kerberos = { kerberos: true, "agent-principal": "flume/_HOST@R", "agent-keytab": "k" };

test.each([
  [{ ssl: true }, {}, /^error.*keystore is missing/],
  [{ keystore: "k" }, {}, /^error.*ssl is missing, so keystore would have no effect/],
  [{ "agent-keytab": "k" }, {}, /^error.*kerberos is missing, so agent-keytab would have no effect/],
  [{ ...kerberos, "agent-keytab": "" }, {}, /^error.*agent-keytab is missing/],
  [{ ...kerberos, "agent-principal": "flume" }, {}, /^error.*agent-principal has no host/],
  [{ Kerberos: true }, {}, /^error.*Did you mean kerberos/],
  [{ ipFilter: true }, {}, /^error.*no such protection/],
  [{}, { truststore: "t" }, /^error.*ssl is missing, so truststore would have no effect/],
  [{}, { "server-principal": "a/b" }, /^error.*kerberos is missing/],
  [{}, { kerberos: true }, /^error.*server-principal is missing/],
  [{}, { type: "avro", kerberos: true }, /^error.*no such protection/],
  [{}, { protocol: "BINARY" }, /^warning.*means compact, as in Flume/],
  [{}, { protocol: "json" }, /^error.*must be compact or binary/],
  [{}, { port: "" }, /^error.*port is missing/],
])("a source with %j and a sink with %j is reported", async (source, sink, problem) => {
  const parts = { source: { ...thriftSource, ...source }, sink: { ...thriftSink(4141), ...sink } };
  expect(await problemsOf(parts)).toEqual([expect.stringMatching(problem)]);
});

test("every key of Flume's passes the check", async () => {
  const tls = { ssl: true, "exclude-protocols": "SSLv3", "include-cipher-suites": "" };
  const source = {
    ...thriftSource,
    ...kerberos,
    ...tls,
    threads: 4,
    protocol: "binary",
    keystore: "k",
    "keystore-password": "secret",
    "keystore-type": "JKS",
  };
  const sink = {
    ...thriftSink(4141),
    ...tls,
    ...{
      "batch-size": 10,
      "connect-timeout": 2000,
      "request-timeout": 2000,
      maxConnections: 5,
      protocol: "COMPACT",
    },
    ...{ "reset-connection-interval": 60, "connection-reset-interval": 60, "client.type": "thrift" },
    ...{ truststore: "t", "truststore-password": "secret", "truststore-type": "JKS" },
    ...{ kerberos: true, "client-principal": "a", "client-keytab": "k", "server-principal": "flume/h" },
  };
  expect(await problemsOf({ source, sink })).toEqual([]);
});
