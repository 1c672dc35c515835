import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { tcpProxy } from "../../../harness/servers.ts";
import { checkConfig } from "../../../src/agent/index.ts";
import { createRpcClient } from "../../../src/flume/index.ts";
import { password, tlsFile } from "../../support/tls.ts";
import {
  avroSink,
  avroSource,
  configFile,
  eventually,
  flow,
  numbered,
  receiver,
  runFlow,
} from "../support.ts";

const channel = { capacity: 1000 };
const portOf = ({ agent }) => agent.addresses.get("r").port;

/** An agent with this sink, and a function that gives it lines. */
async function relay(sink) {
  const running = await runFlow({ source: avroSource, channel, sink });
  const client = createRpcClient({ hosts: [`127.0.0.1:${portOf(running)}`] });
  onTestFinished(() => client.close());
  return { ...running, feed: (lines) => client.appendBatch(lines.map((body) => ({ body }))) };
}

test("a hop with mutual TLS, deflate and a filter", async () => {
  const end = await receiver();
  const link = (keystore) => ({
    ssl: true,
    "compression-type": "deflate",
    keystore: tlsFile(keystore),
    "keystore-password": password,
    truststore: tlsFile("ca.pem"),
  });
  const guards = {
    "require-client-cert": true,
    ipFilter: true,
    ipFilterRules: "allow:name:localhost,deny:ip:*",
  };
  const source = { ...avroSource, ...link("server.jks"), ...guards };
  const collector = await runFlow({ source, channel, sink: avroSink(end.port) });
  const edge = await relay({ ...avroSink(portOf(collector)), ...link("client.p12"), "compression-level": 1 });
  await edge.feed(numbered(500));
  await eventually(() => expect(end.bodies()).toEqual(numbered(500)));
  expect([...edge.troubles(), ...collector.troubles()]).toEqual([]);
});

test("the source applies its filter", async () => {
  const source = { ...avroSource, ipFilter: true, ipFilterRules: "deny:ip:127.*" };
  const running = await runFlow({ source, sink: avroSink(await freePort()) });
  await using client = createRpcClient({ hosts: [`127.0.0.1:${portOf(running)}`] });
  await expect(client.append({ body: "" })).rejects.toThrow();
  expect(running.troubles()).toEqual([expect.stringMatching(/denied by ipFilterRules/)]);
});

test("the sink has several batches in flight, and a refusal reorders nothing", async () => {
  let calls = 0;
  let sent = "";
  const end = await receiver({
    async before() {
      // The second batch is held until the third and fourth are on their way, and then refused.
      if (++calls === 2) await eventually(() => expect(sent).toContain("line 39"));
      if (calls === 2 || calls === 9) throw new Error("full");
    },
  });
  const proxy = await tcpProxy(end.port);
  proxy.toServer = (chunk) => {
    sent += chunk;
    return chunk;
  };
  await (await relay({ ...avroSink(proxy.port), "batch-size": 10 })).feed(numbered(200));
  await eventually(() => expect(end.bodies()).toEqual(numbered(200)));
});

test("the sink fails over among its hosts, and says so", async () => {
  const end = await receiver();
  const hosts = {
    hosts: "a b",
    "hosts.a": `127.0.0.1:${await freePort()}`,
    "hosts.b": `127.0.0.1:${end.port}`,
  };
  const { feed, troubles } = await relay({ type: "avro", "client.type": "default_failover", ...hosts });
  await feed(numbered(300));
  await eventually(() => expect(end.bodies()).toEqual(numbered(300)));
  expect(troubles()).toEqual([expect.stringMatching(/connection refused.*Trying the next host/)]);
});

test("reset-connection-interval makes new connections, and repeats nothing", async () => {
  const end = await receiver();
  const proxy = await tcpProxy(end.port);
  const { feed } = await relay({ ...avroSink(proxy.port), "reset-connection-interval": 1 });
  let count = 0;
  for (; proxy.connections < 2; count++) {
    await feed(numbered(1, count));
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  await eventually(() => expect(end.bodies()).toEqual(numbered(count)));
});

test.each([
  [{ ssl: true }, {}, /keystore is missing/],
  [{ ipFilter: true }, {}, /ipFilterRules is missing/],
  [{ ipFilterRules: "deny:ip:*" }, {}, /ipFilter is missing.*every sender would be admitted/],
  [{ ipFilter: true, ipFilterRules: "deny:ip:10.0.0.0/8" }, {}, /ipFilterRules has the rule .*CIDR/],
  [{}, { hostname: "" }, /hostname is missing/],
  [{}, { hosts: "a" }, /hosts\.a is not set/],
  [{}, { "client.type": "default_loadbalance" }, /two hosts or more/],
  [{}, { "client.type": "thrift" }, /"thrift", which howdah does not support/],
])("a source with %j and a sink with %j is reported", async (source, sink, message) => {
  const file = configFile(
    flow({ source: { ...avroSource, ...source }, sink: { ...avroSink(await freePort()), ...sink } }),
  );
  const { problems } = await checkConfig({ name: "a", file });
  expect(problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
});
