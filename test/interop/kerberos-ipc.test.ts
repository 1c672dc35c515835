import { rm } from "node:fs/promises";
import { hostname } from "node:os";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Kdc, REALM, startKdc } from "../../harness/peers/kdc.ts";
import { connect } from "../../src/hdfs/index.ts";
import { createIpcServer } from "../../src/ipc/index.ts";
import { canonicalName } from "../../src/net/sasl/principal.ts";
import { Echo, newClient, serve } from "../ipc/echo.ts";
import { expectProtected, expectTamperProof, LEVELS, proxiedPair } from "../ipc/protected-link.ts";

let kdc: Kdc;
let service: { principal: string; keytab: string };
let alice: typeof service;

beforeAll(async () => {
  kdc = await startKdc();
  service = await kdc.addPrincipal("echo/localhost");
  alice = await kdc.addPrincipal("alice");
});
afterAll(() => kdc?.stop());

const serverPrincipal = `echo/_HOST@${REALM}`;
const pairOf = (client = {}, server = {}, protection = ["privacy"]) =>
  proxiedPair(
    { security: { kerberos: service, protection }, ...server },
    { ...client, security: { kerberos: alice, serverPrincipal, protection, ...client.security } },
  );
const failureOf = async (security) => (await pairOf({ security })).stub.echo("x").catch((error) => error);
const error = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });

test.each(LEVELS)("Kerberos says who calls, at %s", async (level) => {
  const pair = await pairOf({ user: "root" }, {}, [level]);
  await expectProtected(pair, level);
  expect(await pair.whoAmI()).toMatchObject({
    user: "alice",
    authentication: { principal: alice.principal },
  });
});

test.each(["integrity", "privacy"])("altered and replayed frames are refused, at %s", async (level) => {
  await expectTamperProof(await pairOf({}, {}, [level]));
});

test("a ticket cache is read again after kinit", async () => {
  const ticketCache = `FILE:${kdc.dir}/later`;
  const { whoAmI } = await pairOf({
    security: { kerberos: { ticketCache }, serverPrincipal: (name) => name === service.principal },
  });
  await expect(whoAmI()).rejects.toMatchObject(
    error("ERR_NO_CREDENTIALS", /no valid Kerberos ticket.*later.*Run kinit/),
  );
  await kdc.kinit(alice, ticketCache);
  expect(await whoAmI()).toMatchObject({ user: "alice" });
});

test("once a ticket has expired, a keytab logs in again and a cache asks for kinit", async () => {
  const brief = await kdc.addPrincipal("brief", { ticketSeconds: 4 });
  const ticketCache = await kdc.kinit(brief);
  const { whoAmI, proxy } = await pairOf({ security: { kerberos: brief } });
  await whoAmI();
  await setTimeout(5_000);
  expect(await whoAmI()).toMatchObject({ user: "brief" });
  proxy.cut();
  expect(await whoAmI()).toMatchObject({ user: "brief" });
  const loginTimes = [...kdc.server.stderr.matchAll(/AS_REQ.*ISSUE: authtime (\d+).*brief@/g)].map(([, at]) =>
    Number(at),
  );
  expect(Math.max(...loginTimes) - Math.min(...loginTimes)).toBeGreaterThanOrEqual(4);
  expect(await failureOf({ kerberos: { ticketCache } })).toMatchObject(
    error("ERR_NO_CREDENTIALS", /no valid Kerberos ticket.*Run kinit/),
  );
});

test("a ticket from kinit is renewed, with no call to prompt it", async () => {
  const renewable = await kdc.addPrincipal("renewable", { ticketSeconds: 6 });
  const ticketCache = await kdc.kinit(renewable, undefined, ["-r", "1h"]);
  const { whoAmI, proxy } = await pairOf({ security: { kerberos: { ticketCache } } });
  await whoAmI();
  await setTimeout(8_000);
  proxy.cut();
  expect(await whoAmI()).toMatchObject({ user: "renewable" });
});

test.each(["keytab", "ticket cache"])("a server's rolled key costs no call, with a %s", async (kind) => {
  const name = kind.replace(" ", "-");
  const [rolled, user] = [await kdc.addPrincipal(`${name}/localhost`), await kdc.addPrincipal(name)];
  const kerberos = kind === "keytab" ? user : { ticketCache: await kdc.kinit(user) };
  const security = { kerberos, serverPrincipal: rolled.principal };
  const { whoAmI, proxy } = await pairOf(
    { security },
    { security: { kerberos: rolled, protection: ["privacy"] } },
  );
  await whoAmI();
  await rm(rolled.keytab);
  await kdc.admin("ktadd", "-k", rolled.keytab, rolled.principal);
  proxy.cut();
  expect(await whoAmI()).toMatchObject({ user: name });
});

test("a call waits for a KDC that is away", async () => {
  const { whoAmI, proxy } = await pairOf({ security: { kerberos: await kdc.addPrincipal("patient") } });
  let call: Promise<unknown>;
  await kdc.away(async () => {
    call = whoAmI();
    await expect.poll(() => proxy.connections, { timeout: 10_000 }).toBeGreaterThan(1);
  });
  expect(await call).toMatchObject({ user: "patient" });
});

test("a frozen KDC holds up only the calls that need a new ticket, and those go on when it wakes", async () => {
  const known = await pairOf({ security: { kerberos: await kdc.addPrincipal("known") } });
  const fresh = await pairOf({ security: { kerberos: await kdc.addPrincipal("fresh") } });
  await known.whoAmI();
  const { child } = kdc.server;
  child.kill("SIGSTOP");
  onTestFinished(() => void child.kill("SIGCONT"));
  const call = fresh.whoAmI();
  await expect.poll(() => fresh.proxy.connections, { timeout: 10_000 }).toBe(1);
  known.proxy.cut();
  expect(await known.whoAmI()).toMatchObject({ user: "known" });
  child.kill("SIGCONT");
  expect(await call).toMatchObject({ user: "fresh" });
});

test("_HOST in a client's principal is this machine", async () => {
  const { principal, keytab } = await kdc.addPrincipal(
    `flume/${(await canonicalName(hostname())).toLowerCase()}`,
  );
  const { whoAmI } = await pairOf({ security: { kerberos: { principal: `flume/_HOST@${REALM}`, keytab } } });
  expect(await whoAmI()).toMatchObject({ user: "flume", authentication: { principal } });
});

test("a proxy user is refused unless mayProxy allows it", async () => {
  const caller = { user: "bob", realUser: "alice" };
  await expect((await pairOf(caller)).whoAmI()).rejects.toThrow("alice is not allowed to impersonate bob");
  expect(await (await pairOf(caller, { mayProxy: () => true })).whoAmI()).toMatchObject(caller);
});

test("each mistake is named, with what to do", async () => {
  const cases = [
    [
      { serverPrincipal: `nn/localhost@${REALM}` },
      "ERR_SERVER_PRINCIPAL",
      /it is echo\/localhost, and nn\/localhost@.* was expected/,
    ],
    [{ serverPrincipal: () => false }, "ERR_SERVER_PRINCIPAL", /does not match/],
    [{ serverPrincipal: undefined }, "ERR_SERVER_PRINCIPAL", /no principal is set/],
    [{ kerberos: { ...alice, principal: "bob" } }, "ERR_KEYTAB", /as bob with the keytab.*klist -k/],
    [{ kerberos: { keytab: `${kdc.dir}/none` } }, "ERR_KEYTAB", /Cannot read the keytab.*ENOENT/],
    [
      { protection: ["integrity"] },
      "ERR_PROTECTION_MISMATCH",
      /wants the protection privacy.*set to integrity/,
    ],
    [{ kerberos: undefined }, "ERR_NO_CREDENTIALS", /It takes KERBEROS/],
  ];
  for (const [security, code, message] of cases)
    expect(await failureOf(security)).toMatchObject(error(code, message));
  const wrongKeys = { kerberos: { ...service, keytab: alice.keytab } };
  await expect(createIpcServer({ services: [], security: wrongKeys })).rejects.toMatchObject({
    code: "ERR_KEYTAB",
  });
});

test("a server with stale keys, or one that the KDC does not know, is not talked to", async () => {
  const stale = await kdc.addPrincipal("stale/localhost");
  const { address } = await serve({}, { security: { kerberos: stale } });
  const callAs = async (name) => {
    const security = { kerberos: await kdc.addPrincipal(name), serverPrincipal: stale.principal };
    return newClient({ security }).stub(Echo, address).echo("x");
  };
  await kdc.admin("cpw", "-randkey", stale.principal);
  await expect(callAs("carol")).rejects.toMatchObject(
    error("ERR_AUTHENTICATION", /keytab that is out of date/),
  );
  await kdc.admin("delprinc", "-force", stale.principal);
  await expect(callAs("dave")).rejects.toMatchObject(error("ERR_SERVER_PRINCIPAL", /KDC does not know/));
});

test("connect does not wait for a silent KDC longer than for a call", async () => {
  const { keytab } = await kdc.addPrincipal("frank");
  kdc.server.child.kill("SIGSTOP");
  onTestFinished(() => void kdc.server.child.kill("SIGCONT"));
  const options = { kerberos: { keytab }, conf: { "ipc.client.rpc-timeout.ms": 200 } };
  await expect(connect("hdfs://127.0.0.1:1", options)).rejects.toMatchObject(
    error("ERR_KDC_UNREACHABLE", /did not end in 200 ms/),
  );
});

test("clock skew and a KDC that is down are named", async () => {
  const strict = await startKdc({ clockSkewSeconds: 2 });
  onTestFinished(() => strict.stop());
  const [server, user] = [await strict.addPrincipal("echo/localhost"), await strict.addPrincipal("erin")];
  const { stub, proxy } = await proxiedPair(
    { security: { kerberos: server } },
    { security: { kerberos: user, serverPrincipal } },
  );
  // To the server, a ticket that was held up on its way is one from a machine whose clock is behind.
  proxy.toServer = (chunk, link) =>
    chunk.includes("GSSAPI") ? void setTimeout(4_000).then(() => link.server.write(chunk)) : chunk;
  await expect(stub.echo("x")).rejects.toMatchObject(error("ERR_CLOCK_SKEW", /Synchronize the clocks/));

  await strict.server.stop("SIGKILL");
  const late = await proxiedPair(
    { security: { kerberos: server } },
    { security: { kerberos: server, serverPrincipal } },
  );
  await expect(late.stub.echo("x")).rejects.toMatchObject(
    error("ERR_KDC_UNREACHABLE", /Cannot contact any KDC/),
  );
});
