import { once } from "node:events";
import { copyFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { constants, deflateSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { seededBytes } from "../../harness/seeded.ts";
import { host, httpServer, tcpProxy, tcpServer } from "../../harness/servers.ts";
import { IpFilter } from "../../src/avro/server/ip-filter.ts";
import { createEventServer, createRpcClient } from "../../src/flume/index.ts";
import { tempDir } from "../support/temp.ts";
import { password, tlsFile } from "../support/tls.ts";
import { clientOf, receiver } from "./support.ts";

const pem = (name) => ({ keystore: tlsFile(`${name}.pem`), privateKey: tlsFile(`${name}-key.pem`) });
const trust = { truststore: tlsFile("ca.pem") };
const serverTls = { tls: pem("server") };
const clientTls = { tls: trust };
const deflate = { compression: "deflate" };
const mutual = { tls: { ...pem("server"), ...trust, requireClientCert: true } };
const modes = [
  ["plain", {}, {}],
  ["deflate", deflate, deflate],
  ["TLS", serverTls, clientTls],
  ["both", { ...serverTls, ...deflate }, { ...clientTls, ...deflate }],
];

async function send(port, options, events = [{ body: "x" }]) {
  await using client = createRpcClient({ hosts: [{ host, port }], ...options });
  await client.appendBatch(events);
}

/** A server that keeps its complaints. */
async function guarded(options) {
  const errors = [];
  const server = await receiver({
    ...options,
    onError: (error) => errors.push(`${error.code} ${error.message}`),
  });
  return {
    ...server,
    errors,
    complains: (pattern) => vi.waitFor(() => expect(errors[0]).toMatch(pattern), 10_000),
  };
}

function rawClient(port, bytes) {
  const socket = connect(port, host).on("error", () => {});
  onTestFinished(() => void socket.destroy());
  socket.resume().write(bytes);
  return new Promise((resolve) => socket.on("close", resolve));
}

function frameStart(length, sent) {
  const bytes = Buffer.alloc(12 + sent);
  for (const [index, value] of [1, 1, length].entries()) bytes.writeInt32BE(value, index * 4);
  return bytes;
}

test.each(modes)("%s carries large and small batches, and closes in order", async (name, ours, theirs) => {
  const { port, events, errors, server } = await guarded(ours);
  const proxy = await tcpProxy(port);
  const wire = [];
  proxy.toServer = (chunk) => wire.push(chunk) && chunk;
  const sent = [
    { body: seededBytes(500_000) },
    ...Array(500).fill({ body: Buffer.from("in clear ".repeat(100)) }),
  ];
  await send(proxy.port, theirs, sent);
  expect(events.map(({ body }, index) => body.equals(sent[index].body))).toEqual(sent.map(() => true));
  expect(Buffer.concat(wire).includes(sent[1].body)).toBe(name === "plain");
  expect(Buffer.concat(wire).length < 600_000).toBe("compression" in ours);

  await using idle = createRpcClient({ hosts: [{ host, port }], ...theirs });
  await idle.append({ body: "x" });
  await server.close({ timeoutMs: Infinity });
  expect(errors).toEqual([]);
});

describe("TLS", () => {
  test("mutual TLS works from Flume's properties and Java's stores", async () => {
    const { port, events } = await receiver(mutual);
    const stores = { keystore: tlsFile("client.jks"), truststore: tlsFile("trust.p12") };
    const passwords = { "keystore-password": password, "truststore-password": password };
    await clientOf(port, { ssl: " TRUE ", ...stores, ...passwords }).append({ body: "x" });
    expect(events).toHaveLength(1);
  });

  test.each([
    ["no certificate", {}, /ERR_TLS .*did not return a certificate/],
    ["a stranger's certificate", pem("stranger"), /ERR_TLS .*does not vouch for/],
  ])("a client with %s is refused", async (_, identity, complaint) => {
    const { port, events, complains } = await guarded(mutual);
    await expect(send(port, { tls: { ...trust, ...identity } })).rejects.toThrow(/certificate/);
    await complains(complaint);
    expect(events).toEqual([]);
  });

  test.each([
    ["an unknown authority", "stranger", /not trusted/, { trustAllCerts: true }],
    ["another host", "client", /for another host/, { verifyHostname: false }],
  ])("a certificate of %s is refused unless the check is off", async (_, name, message, lenience) => {
    const { port } = await receiver({ tls: pem(name), ...deflate });
    const refusal = { code: "ERR_TLS", mayHaveRun: false, message: expect.stringMatching(message) };
    await expect(send(port, { ...clientTls, ...deflate })).rejects.toMatchObject(refusal);
    await send(port, { tls: { ...trust, ...lenience }, ...deflate });
  });

  test("the protocol and cipher lists hold", async () => {
    const suite = (bits, hash) => [`TLS_ECDHE_RSA_WITH_AES_${bits}_GCM_SHA${hash}`];
    const { port } = await receiver({ tls: { ...pem("server"), includeCipherSuites: suite(128, 256) } });
    await send(port, clientTls);
    for (const lists of [{ excludeProtocols: ["TLSv1.2"] }, { includeCipherSuites: suite(256, 384) }]) {
      await expect(send(port, { tls: { ...trust, ...lists } })).rejects.toThrow(/refused the TLS handshake/);
    }
  });

  test("a renewed keystore needs no restart, and a bad one keeps a server from starting", async () => {
    const keystore = join(tempDir(), "store");
    const tls = { keystore, keystorePassword: password };
    await expect(receiver({ tls })).rejects.toMatchObject({ code: "ERR_TLS_CONFIG" });
    copyFileSync(tlsFile("client.p12"), keystore);
    const { port } = await receiver({ tls });
    await expect(send(port, clientTls)).rejects.toThrow(/for another host/);
    copyFileSync(tlsFile("server.jks"), keystore);
    await send(port, clientTls);
  });

  test("a handshake that stalls times out at either end", async () => {
    const stalled = send(await tcpServer(() => {}), { ...clientTls, connectTimeoutMs: 100 });
    await expect(stalled).rejects.toMatchObject({ code: "ERR_CONNECT_TIMEOUT", mayHaveRun: false });
    const { port, complains } = await guarded({ ...serverTls, frameTimeoutMs: 50 });
    await rawClient(port, "\x16\x03");
    await complains(/ERR_TIMEOUT .*TLS handshake/);
  });
});

describe("ends that disagree", () => {
  test.each([
    [{}, clientTls, /speaks TLS, and this end is plain/],
    [{}, deflate, /sends deflate, and this end is plain/],
    [serverTls, {}, /does not speak TLS/],
    [deflate, {}, /does not send deflate/],
    [{ ...serverTls, ...deflate }, clientTls, /does not send deflate/],
    [{ ...serverTls, ...deflate }, deflate, /does not speak TLS/],
  ])("case %# is named by the server", async (ours, theirs, complaint) => {
    const { port, events, complains } = await guarded(ours);
    await expect(send(port, theirs)).rejects.toThrow(/compression/);
    await complains(complaint);
    expect(events).toEqual([]);
  });

  test.each(modes)("HTTP is named on a %s port, and refused by such a client", async (_, ours, theirs) => {
    const { port, complains } = await guarded(ours);
    await rawClient(port, "GET / HTTP/1.1\r\n\r\n");
    await complains(/speaks HTTP/);
    await expect(send(await httpServer(), theirs)).rejects.toMatchObject({ code: "ERR_WRONG_PROTOCOL" });
  });
});

describe("limits", () => {
  test("a frame that inflates past the limit is refused", async () => {
    const { port, complains } = await guarded({ ...deflate, maxFrameBytes: 100_000 });
    await rawClient(port, deflateSync(frameStart(5e6, 5e6), { finishFlush: constants.Z_SYNC_FLUSH }));
    await complains(/ERR_TOO_LARGE/);
    await send(port, deflate);
  });

  test("half-received frames share one bound, and the largest goes", async () => {
    const { port, errors } = await guarded({ maxUnfinishedBytes: 100_000 });
    const closed = [20_000, 70_000, 20_000].map((sent) =>
      rawClient(port, frameStart(1e6, sent)).then(() => sent),
    );
    expect(await Promise.race(closed)).toBe(70_000);
    await send(port, {});
    expect(errors).toEqual([expect.stringMatching(/ERR_TOO_LARGE .*unfinished frames/)]);
  });

  test("a connection past the limit is closed, and the others carry on", async () => {
    const { port, complains } = await guarded({ maxConnections: 1 });
    const client = clientOf(port);
    await client.append({ body: "x" });
    await rawClient(port, "");
    await complains(/ERR_TOO_MANY_CONNECTIONS/);
    await client.append({ body: "x" });
  });
});

describe("ipFilterRules", () => {
  test.each([
    ["allow:ip:10.1.*, deny:ip:*", "10.1.2.3", true],
    ["allow:ip:10.1.*, deny:ip:*", "10.11.2.3", false],
    ["deny:ip:10.0.0.?", "::ffff:10.0.0.7", false],
    ["deny:ip:10.0.0.?", "10.0.0.77", true],
    [" DENY : IP : 0:0:0:0:0:0:0:1 ,", "::1", false],
    ["deny:ip:fe80::*", "fe80::2%eth0", false],
    ["allow:name:localhost,deny:ip:*", "127.0.0.1", true],
    ["allow:name:localhost,deny:ip:*", "127.0.0.2", false],
    ["deny:name:local*", "127.0.0.1", false],
  ])("%j on %s gives %s", async (rules, address, isAdmitted) => {
    expect(await new IpFilter(rules).admits(address)).toBe(isAdmitted);
  });

  test.each(["", "allow:10.*", "deny:ip:10.0.0.0/8", "deny:ip:(1"])(
    "%j is refused",
    async (ipFilterRules) => {
      await expect(createEventServer({ onBatch() {}, ipFilterRules })).rejects.toThrow(/^ipFilterRules has/);
    },
  );

  test("a server turns away only those denied", async () => {
    const { port, complains } = await guarded({ ipFilterRules: "allow:ip:127.0.0.1,deny:ip:*" });
    await once(connect({ port, host, localAddress: "127.0.0.2" }).resume(), "close");
    await complains(/ERR_IP_FILTERED .*127\.0\.0\.2/);
    await send(port, {});
  });
});
