import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Kdc, startKdc } from "../../harness/peers/kdc.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { alone, ballast, runSender } from "../agent/hop/support.ts";
import { eventually, numbered, runFlow, send } from "../agent/support.ts";
import { startThriftRelays } from "../interop/thrift-relays.ts";
import { password, tlsFile } from "../support/tls.ts";
import { thriftReceiver, thriftSource } from "../thrift/support.ts";

const tls = {
  source: { ssl: true, keystore: tlsFile("server.jks"), "keystore-password": password },
  sink: { ssl: true, truststore: tlsFile("trust.jks"), "truststore-password": password },
};
const merged = (...modes) => ({
  source: Object.assign({}, ...modes.map(({ source }) => source)),
  sink: Object.assign({}, ...modes.map(({ sink }) => sink)),
});
const withProtocol = (protocol) => ({ source: { protocol }, sink: { protocol } });

let kdc: Kdc;
let flume: { principal: string; keytab: string };
let alice: { principal: string; keytab: string };
beforeAll(async () => {
  kdc = await startKdc();
  flume = await kdc.addPrincipal("flume/localhost");
  alice = await kdc.addPrincipal("alice");
});
afterAll(() => kdc?.stop());

async function appendTo(port, keys) {
  await using client = createRpcClient({
    "client.type": "thrift",
    hosts: "h",
    "hosts.h": `localhost:${port}`,
    ...keys,
  });
  await client.append({ body: "x" });
}

const asAlice = (server = flume.principal) => ({
  kerberos: true,
  "client-principal": alice.principal,
  "client-keytab": alice.keytab,
  "server-principal": server,
});

describe("with Flume 1.11", () => {
  let relays: Awaited<ReturnType<typeof startThriftRelays>>;
  beforeAll(async () => {
    // A Java agent can have only one principal.
    const kerberos = {
      source: { kerberos: true, "agent-principal": flume.principal, "agent-keytab": flume.keytab },
      sink: { ...asAlice(), "client-principal": flume.principal, "client-keytab": flume.keytab },
    };
    const modes = {
      tls,
      kerberos,
      all: merged(tls, kerberos, withProtocol("binary")),
      upper: withProtocol("BINARY"),
    };
    relays = await startThriftRelays(modes, { jvmFlags: kdc.jvmFlags });
  });
  afterAll(() => relays?.java.stop("SIGKILL"));

  test("events go both ways under TLS, under Kerberos, and under both", async () => {
    await Promise.all(["tls", "kerberos", "all"].map(relays.expectRoundTrip));
  });

  test("Flume takes BINARY as compact", async () => {
    await appendTo(relays.ports.upper.into, { protocol: "compact" });
    await expect(appendTo(relays.ports.upper.into, { protocol: "binary" })).rejects.toThrow(
      /protocol, ssl and kerberos/,
    );
  });

  test("a client whose keys do not match Flume's is told which", async () => {
    const { kerberos, upper } = relays.ports;
    await expect(appendTo(kerberos.into, {})).rejects.toThrow(/kerberos/);
    await expect(appendTo(upper.into, { ...asAlice(), "connect-timeout": 3000 })).rejects.toThrow(/kerberos/);
    await expect(appendTo(relays.ports.tls.into, {})).rejects.toThrow(/ssl/);
    const other = await kdc.addPrincipal("other/localhost");
    await expect(appendTo(kerberos.into, asAlice(other.principal))).rejects.toThrow(/Check the principals/);
  });
});

test("with Flume 1.9, events go both ways, plain and under TLS", async () => {
  const modes = { compact: withProtocol("compact"), binary: withProtocol("binary"), tls };
  const relays = await startThriftRelays(modes, { peer: "flume-1.9" });
  await using _java = relays.java;
  await Promise.all(Object.keys(modes).map(relays.expectRoundTrip));
});

test.each([
  ["answers FAILED to", { before: (batch) => expect(batch.bodyBytes).toBeLessThan(20_000) }],
  ["hangs up on", { maxFrameBytes: 20_000 }],
])("an event that its receiver %s is set aside, and the others arrive", async (_, limit) => {
  const end = await thriftReceiver(limit);
  const sender = await runSender(alone(end.port, { type: "thrift" }));
  await send(sender.agent, [...numbered(3), "x".repeat(50_000), ...numbered(3, 3)]);
  await eventually(() => expect(end.bodies()).toEqual(numbered(6)));
  // Only the events that it does take show that the receiver is not just full.
  await eventually(async () => {
    await send(sender.agent, ballast);
    expect(sender.setAside()).toEqual([[50_000, "ERR_TOO_LARGE"]]);
  });
});

describe("our source under Kerberos", () => {
  test("admits a keytab and a ticket of kinit, and nobody else", async () => {
    const end = await thriftReceiver({ kerberos: flume });
    await expect(appendTo(end.port, {})).rejects.toThrow(/uses Kerberos, and this end does not/);
    await expect(appendTo(end.port, { kerberos: true, "server-principal": flume.principal })).rejects.toThrow(
      /Run kinit/,
    );
    await expect(appendTo(end.port, asAlice("nobody/localhost"))).rejects.toThrow(
      /does not know the principal/,
    );
    const other = await kdc.addPrincipal("another/localhost");
    await expect(appendTo(end.port, asAlice(other.principal))).rejects.toThrow(/ticket was refused/);
    expect([end.events, end.errors.map(({ code }) => code)]).toEqual([
      [],
      ["ERR_WRONG_PROTOCOL", "ERR_AUTHENTICATION"],
    ]);

    await appendTo(end.port, asAlice("flume/_HOST"));
    const kerberos = { ticketCache: await kdc.kinit(alice), serverPrincipal: flume.principal };
    await using client = createRpcClient({ hosts: [end.host], thrift: { kerberos } });
    await client.append({ body: "y" });
    expect(end.bodies()).toEqual(["x", "y"]);
  });

  test("can have its key rolled while it runs", async () => {
    const server = await kdc.addPrincipal("rolled/localhost");
    const end = await thriftReceiver({ kerberos: server });
    await appendTo(end.port, asAlice(server.principal));
    await kdc.admin("ktadd", "-k", server.keytab, server.principal);
    await kdc.admin("ktremove", "-k", server.keytab, server.principal, "old");
    await expect(appendTo(end.port, asAlice(server.principal))).rejects.toThrow(/ticket was refused/);
    await appendTo(end.port, asAlice(server.principal));
    expect(end.events).toHaveLength(2);
  });

  test("keeps the agent from starting with a keytab that lacks its principal", async () => {
    const source = {
      ...thriftSource,
      kerberos: true,
      "agent-principal": flume.principal,
      "agent-keytab": alice.keytab,
    };
    await expect(runFlow({ source, sink: { type: "null" } })).rejects.toThrow(/klist -k/);
  });
});
