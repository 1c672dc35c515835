import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { seeded } from "../../../harness/seeded.ts";
import { proxyUsers, serviceAcl, TokenManager } from "../../../src/ipc/index.ts";
import { decodeIdentifier, encodeIdentifier } from "../../../src/ipc/tokens/identifier.ts";
import { gate } from "../../support/gate.ts";
import { Echo, newClient, serve } from "../echo.ts";

const HOUR = 3_600_000;
const byKerberos = (principal: string) => ({
  user: principal.split(/[/@]/)[0],
  realUser: undefined,
  authentication: { method: "kerberos", principal },
});
const [alice, yarn, eve] = ["alice@A", "yarn/rm2@A", "eve@A"].map(byKerberos);
const pass = (ms: number) => vi.setSystemTime(Date.now() + ms);
afterEach(() => void vi.useRealTimers());

function stored(options = {}, records = new Map()) {
  const save = (changes) => {
    for (const [name, value] of changes) value ? records.set(name, value) : records.delete(name);
  };
  return { records, tokens: new TokenManager({ records, save, ...options }) };
}

describe("a token manager", () => {
  test("lets in a live token, and no forged, cancelled or expired one", async () => {
    const tokens = new TokenManager();
    const { address } = await serve(
      { read: (_, { user }) => user },
      { security: { lookUpToken: tokens.lookUp } },
    );
    const whoIs = (token) => newClient({ security: { token } }).stub(Echo, address).read("");
    const [token, other] = [await tokens.issue(alice), await tokens.issue(alice)];
    expect(await whoIs(token)).toBe("alice");

    const identifier = encodeIdentifier({ ...decodeIdentifier(token.identifier), owner: "root" });
    await tokens.cancel(alice, other);
    for (const bad of [{ ...token, identifier }, { ...token, password: other.password }, other])
      await expect(whoIs(bad)).rejects.toMatchObject({ code: "ERR_INVALID_TOKEN" });
    pass(24 * HOUR);
    await expect(whoIs(token)).rejects.toThrow("The token has expired");
  });

  test("renews a token up to its greatest age, and not once it has expired", async () => {
    pass(0);
    const start = Date.now();
    const tokens = new TokenManager({ renewMs: 10, maxLifeMs: 15 });
    const [token, idle] = [await tokens.issue(alice, "yarn"), await tokens.issue(alice, "yarn")];
    pass(9);
    expect(await tokens.renew(yarn, token)).toBe(start + 15);
    pass(5);
    expect(tokens.lookUp(token.identifier).user).toBe("alice");
    await expect(tokens.renew(yarn, idle)).rejects.toThrow("expired");
    pass(1);
    expect(() => tokens.lookUp(token.identifier)).toThrow("expired");
  });

  test("takes orders only from those whom the token names, and who have its password", async () => {
    const tokens = new TokenManager();
    const token = await tokens.issue(alice, "yarn/rm1@A");
    const byToken = { ...yarn, authentication: { method: "token" } };
    for (const caller of [alice, eve, byKerberos("yarn/rm1@B")])
      await expect(tokens.renew(caller, token)).rejects.toThrow("may not renew");
    await expect(tokens.renew(alice, await tokens.issue(alice))).rejects.toThrow("no renewer");
    await expect(tokens.renew(byToken, token)).rejects.toThrow("only with Kerberos");
    await expect(tokens.issue(byToken)).rejects.toThrow("only with Kerberos");
    await expect(tokens.cancel(eve, token)).rejects.toThrow("may not cancel");
    await expect(tokens.cancel(alice, { ...token, password: Buffer.of(1) })).rejects.toThrow("password");
    await tokens.renew(yarn, token);
    await tokens.cancel(yarn, token);
    await expect(tokens.renew(yarn, token)).rejects.toThrow("cancelled");
  });

  test("rolls its key, keeps old ones while they are needed, and goes on from what it saved", async () => {
    const options = { renewMs: 72 * HOUR, maxLifeMs: 72 * HOUR };
    const records = new Map();
    const issued = [];
    for (let step = 0; step < 20; step++, pass(13 * HOUR)) {
      const { tokens } = stored(options, records);
      issued.push(await tokens.issue(alice));
      for (const { identifier, password } of issued.slice(-6))
        expect(tokens.lookUp(identifier).password).toEqual(password);
    }
    expect(new Set(issued.map(({ identifier }) => decodeIdentifier(identifier).masterKeyId)).size).toBe(10);
    expect([...records.keys()].map((name) => name.split("/")[0]).sort()).toEqual([
      ...Array(4).fill("key"),
      ...Array(6).fill("token"),
    ]);
  });

  test("does not let a renewal undo a cancellation that is being saved", async () => {
    const { opened, open } = gate();
    const tokens = new TokenManager({ save: ([[, value]]) => (value ? undefined : opened) });
    const token = await tokens.issue(alice, "yarn");
    const outcomes = Promise.allSettled([tokens.cancel(alice, token), tokens.renew(yarn, token)]);
    setImmediate(open);
    expect((await outcomes).map(({ status }) => status)).toEqual(["fulfilled", "rejected"]);
  });

  test("has limits, and refuses records of another version", async () => {
    const { tokens, records } = stored({ maxTokens: 1, renewMs: HOUR / 2 });
    await expect(tokens.issue(alice, "x".repeat(1025))).rejects.toThrow("1024 bytes");
    await tokens.issue(alice);
    await expect(tokens.issue(alice)).rejects.toThrow("the limit");
    pass(HOUR / 2);
    await tokens.issue(alice);
    records.get("key/1")[0] = 2;
    expect(() => stored({}, records)).toThrow("format version 2");
    expect(() => new TokenManager({ renewMs: 0 })).toThrow("renewMs is 0");
  });

  test("refuses any bytes as a token that it cannot find", () => {
    const tokens = new TokenManager();
    const isRefused = (bytes) => void expect(() => tokens.lookUp(bytes)).toThrow("can't be found");
    fc.assert(fc.property(fc.uint8Array(), isRefused), seeded);
  });
});

describe("access rules", () => {
  const groupsOf = async (user) => (user === "bob" ? ["staff"] : []);
  const from = (user: string, host = "10.1.2.3") => ({ user, peer: { host, port: 1 } });

  test("admit by protocol, user, group and host", async () => {
    const admin = { users: ["alice"], groups: ["staff"], hosts: ["10.1.0.0/16", "::1"] };
    const acl = serviceAcl({ admin, shut: {}, "*": { users: ["*"] } }, groupsOf);
    const callers = [from("alice"), from("bob"), from("bob", "::1"), from("eve"), from("alice", "10.2.0.1")];
    expect(await Promise.all(callers.map((caller) => acl(caller, "admin")))).toEqual([
      true,
      true,
      true,
      false,
      false,
    ]);
    expect([await acl(from("eve"), "other"), await acl(from("alice"), "shut")]).toEqual([true, false]);
    expect(await serviceAcl({ admin }, groupsOf)(from("alice"), "constructor")).toBe(false);
  });

  test("say whom a proxy user may act for", async () => {
    const { address } = await serve({}, { mayProxy: proxyUsers({ oozie: { groups: ["staff"] } }, groupsOf) });
    const echo = (realUser, user) => newClient({ user, realUser }).stub(Echo, address).echo("in");
    expect(await echo("oozie", "bob")).toBe("in");
    await expect(echo("oozie", "root")).rejects.toThrow("oozie is not allowed to impersonate root");
    await expect(echo("eve", "bob")).rejects.toThrow("eve is not allowed to impersonate bob");
  });

  test.each([
    [{ users: "alice" }, "lists of"],
    [{ users: ["*"], host: ["::1"] }, "lists of"],
    [{ hosts: ["gateway"] }, "an IP address"],
    [{ hosts: ["10.0.0.0/33"] }, "an IP address"],
    [{ groups: ["staff"] }, "Pass a function"],
  ])("refuse %j", (rule, advice) => expect(() => proxyUsers({ oozie: rule })).toThrow(advice));
});
