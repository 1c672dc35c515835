import { once } from "node:events";
import { inspect } from "node:util";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { loseReplyTo } from "../../../harness/proxy-faults.ts";
import { seeded } from "../../../harness/seeded.ts";
import { Reader } from "../../../src/formats/protobuf/reader.ts";
import { diagnostics } from "../../../src/ipc/diagnostics.ts";
import { configuredProvider, createIpcServer, RemoteError } from "../../../src/ipc/index.ts";
import { RpcResponseHeader, RpcSasl } from "../../../src/ipc/proto/headers.gen.ts";
import { authenticate } from "../../../src/ipc/sasl/client.ts";
import { answerChallenge, issueChallenge } from "../../../src/ipc/sasl/digest-md5.ts";
import { encodePreamble, encodeRequest, IpcFrameDecoder } from "../../../src/ipc/wire.ts";
import { Login } from "../../../src/net/sasl/kerberos.ts";
import { tempDir } from "../../support/temp.ts";
import { Echo, newClient, serve } from "../echo.ts";
import { expectProtected, expectTamperProof, LEVELS, proxiedPair } from "../protected-link.ts";
import { answerTo, call, clientId, context, firstReplies, preamble, send } from "../raw.ts";

const token = { identifier: Buffer.from("bob's"), password: Buffer.from("open sesame") };
const lookUpToken = async (identifier) =>
  identifier.equals(token.identifier)
    ? { password: token.password, user: "bob", realUser: "oozie" }
    : undefined;
const secured = (...protection) => ({ security: { lookUpToken, protection } });
const holding = (...protection) => ({ security: { token, protection } });

describe("a token", () => {
  test.each(LEVELS)("says who calls, at %s", async (level) => {
    const pair = await proxiedPair(secured(...LEVELS), holding(level));
    await expectProtected(pair, level);
    expect(await pair.whoAmI()).toMatchObject({
      user: "bob",
      realUser: "oozie",
      authentication: { method: "token" },
    });
  });

  test.each(["integrity", "privacy"])("guards against altered and replayed frames, at %s", async (level) => {
    await expectTamperProof(await proxiedPair(secured(level), holding(level)));
  });

  test.each([
    ["unknown", { ...token, identifier: Buffer.from("eve's") }],
    ["forged", { ...token, password: Buffer.from("open barley") }],
  ])("is refused when it is %s, and no error holds a password", async (_, bad) => {
    const { stub, seen } = await proxiedPair(secured("privacy"), {
      security: { token: bad, protection: LEVELS },
    });
    const error = await stub.unsafe("x").catch((error) => error);
    expect(error).toMatchObject({
      code: "ERR_INVALID_TOKEN",
      message: expect.stringContaining("Get a new one"),
    });
    expect(inspect(error, { depth: null })).not.toMatch(/open |b3Blbi|6f 70 65 6e/);
    expect(seen).toEqual([]);
  });

  test("that is refused on a retry leaves the call in doubt", async () => {
    let lookUps = 0;
    const security = { lookUpToken: (identifier) => (lookUps++ === 0 ? lookUpToken(identifier) : undefined) };
    const { stub, proxy } = await proxiedPair({ security }, holding("authentication"));
    loseReplyTo(proxy, "marked");
    await expect(stub.echo("marked")).rejects.toMatchObject({ code: "ERR_INVALID_TOKEN", mayHaveRun: true });
    await expect(stub.echo("next")).rejects.toMatchObject({ code: "ERR_INVALID_TOKEN", mayHaveRun: false });
  });

  test("gets its own user's cached replies, and no others, whatever client id it sends", async () => {
    let runs = 0;
    const { address } = await serve(
      { add: (_, { user }) => `run ${++runs} for ${user}` },
      { security: { lookUpToken: (name) => ({ password: token.password, user: name.toString() }) } },
    );
    async function addAs(user) {
      const socket = await send(address, encodePreamble(0xdf));
      const frames = new IpcFrameDecoder(2 ** 20);
      async function receive() {
        let frame = frames.next();
        for (; !frame; frame = frames.next()) frames.bytes.push((await once(socket, "data"))[0]);
        const reader = new Reader(frame);
        reader.message(RpcResponseHeader);
        return { body: reader.bytes() };
      }
      await authenticate(
        { token: { ...token, identifier: Buffer.from(user) } },
        {
          address,
          user,
          receive,
          send: (message) => socket.write(encodeRequest({ callId: -33, clientId }, message)),
        },
      );
      socket.write(Buffer.concat([context(user), call(1, "add", "x")]));
      return (await receive()).body.toString();
    }
    expect(await addAs("bob")).toBe("run 1 for bob");
    expect(await addAs("carol")).toBe("run 2 for carol");
    expect(await addAs("bob")).toBe("run 1 for bob");
  });

  test("cannot act for another user", async () => {
    const { stub } = await proxiedPair(secured("privacy"), {
      ...holding("privacy"),
      user: "root",
      realUser: "bob",
    });
    await expect(stub.echo("x")).rejects.toThrow("The token is for bob, and cannot act for root.");
  });

  test("goes to the next server when a standby cannot check it", async () => {
    const onStandby = () =>
      Promise.reject(new RemoteError("org.apache.hadoop.ipc.StandbyException", "Not me"));
    const standby = await serve({}, { security: { lookUpToken: onStandby } });
    const active = await serve({ unsafe: () => "done" }, secured("authentication"));
    const stub = newClient({ security: { token } }).stub(
      Echo,
      configuredProvider([standby.address, active.address]),
    );
    expect(await stub.unsafe("")).toBe("done");
  });
});

describe("no downgrade", () => {
  test("to a protection that the client did not ask for", async () => {
    const { stub } = await proxiedPair(secured("authentication", "integrity"), holding("privacy"));
    await expect(stub.echo("x")).rejects.toMatchObject({
      code: "ERR_PROTECTION_MISMATCH",
      message: expect.stringMatching(/authentication or integrity.*set to privacy.*hadoop.rpc.protection/),
    });
  });

  test("to a server with security off, unless that is allowed", async () => {
    await expect((await proxiedPair({}, holding("privacy"))).stub.echo("x")).rejects.toMatchObject({
      code: "ERR_DOWNGRADE",
    });
    const { whoAmI } = await proxiedPair({}, { security: { token, allowSimple: true } });
    expect(await whoAmI()).toMatchObject({ user: "alice", authentication: { method: "simple" } });
  });

  test("by a frame that is not wrapped", async () => {
    const { stub, proxy, seen } = await proxiedPair(secured("integrity"), holding("integrity"));
    await stub.echo("connect");
    proxy.toServer = () => call(9, "unsafe", "slipped in");
    await expect(stub.unsafe("x")).rejects.toMatchObject({ code: "ERR_CONNECTION_LOST" });
    expect(seen).toEqual([]);
  });
});

describe("a peer that has not authenticated", () => {
  const sasl = (message) =>
    encodeRequest({ callId: -33, clientId }, RpcSasl.encode({ auths: [], ...message }));
  const [start, negotiate] = [encodePreamble(0xdf), sasl({ state: "NEGOTIATE" })];
  const simple = sasl({ state: "INITIATE", auths: [{ method: "SIMPLE", mechanism: "" }] });

  test.each([
    ["without SASL", [preamble, context()], /SIMPLE authentication is not enabled/],
    ["before SASL", [start], /before the connection context/],
    ["after a context in mid-SASL", [start, negotiate, context()], /before SASL had ended/],
    ["by choosing SIMPLE", [start, negotiate, simple, context()], /not enabled/],
    ["by negotiating twice", [start, negotiate, negotiate, context()], /not enabled/],
    ["by claiming success", [start, sasl({ state: "SUCCESS" }), context()], /began with SUCCESS/],
  ])("cannot call %s", async (_, pieces, message) => {
    const server = await serve({}, secured("authentication"));
    const replies = await firstReplies(9, [await answerTo(server.address, ...pieces, call(1, "echo", "x"))]);
    expect(replies.at(-1)).toMatchObject({ status: "FATAL", errorMsg: expect.stringMatching(message) });
    expect(server.stats()).toEqual([]);
  });

  test("is not told why a look-up broke, and the server's owner is", async () => {
    const reasons = [];
    const onRefused = ({ reason }) => reasons.push(reason);
    diagnostics.refused.subscribe(onRefused);
    onTestFinished(() => void diagnostics.refused.unsubscribe(onRefused));
    const lookUpToken = () => Promise.reject(new Error("Cannot reach db://admin:hunter2@tokens"));
    const { stub } = await proxiedPair({ security: { lookUpToken } }, holding("authentication"));
    const error = await stub.unsafe("x").catch((error) => error);
    expect(error.message).toContain("could not check");
    expect(inspect(error, { depth: null })).not.toContain("hunter2");
    expect(reasons).toContain("Cannot reach db://admin:hunter2@tokens");
  });

  test("gets little memory and little time", async () => {
    const patient = await serve({}, { ...secured("privacy"), setupTimeoutMs: 600_000 });
    expect(await answerTo(patient.address, start, Buffer.of(0, 1, 0, 1))).toHaveLength(0);
    const hasty = await serve({}, { ...secured("privacy"), setupTimeoutMs: 50 });
    expect(await answerTo(hasty.address, start)).toHaveLength(0);
  });
});

test("authorize and mayProxy decide who is let in", async () => {
  const options = {
    authorize: async ({ user, peer }, protocol) =>
      `${user} ${peer.host} ${protocol}` === "alice 127.0.0.1 test.Echo",
    mayProxy: ({ realUser }) => realUser === "oozie",
  };
  const { address } = await serve({}, options);
  const as = (caller) => newClient(caller).stub(Echo, address).echo("in");
  expect(await as({ realUser: "oozie" })).toBe("in");
  await expect(as({ realUser: "eve" })).rejects.toThrow("eve is not allowed to impersonate alice");
  await expect(as({ user: "bob" })).rejects.toThrow("bob is not authorized for protocol test.Echo");
});

test("a caller stays with the protocol that it was authorized for", async () => {
  const { address } = await serve({}, { authorize: (_, protocol) => protocol !== "test.Echo" });
  const [reply] = await firstReplies(1, [await answerTo(address, preamble, context(), call(1, "echo", "x"))]);
  expect(reply).toMatchObject({ status: "FATAL", errorDetail: "FATAL_UNAUTHORIZED" });
});

test.each([{}, { lookUpToken, protection: ["private"] }])(
  "a server refuses the security %j",
  async (security) => {
    await expect(createIpcServer({ services: [], security })).rejects.toMatchObject({
      code: "ERR_INVALID_OPTION",
    });
  },
);

test("Kerberos logins past the limit are refused, until the others have had their turn", async () => {
  const login = Login.of({ keytab: `${tempDir()}/missing.keytab` });
  const logIn = () => login.use(async () => {}).catch((error) => error);
  const ownFailure = expect.stringMatching(/^ERR_(KEYTAB|NO_GSSAPI)$/);
  const errors = await Promise.all(Array.from({ length: 1001 }, logIn));
  expect(errors[999].code).toEqual(ownFailure);
  expect(errors[1000]).toMatchObject({
    code: "ERR_KDC_UNREACHABLE",
    message: expect.stringContaining("1000 Kerberos logins are waiting"),
  });
  expect((await logIn()).code).toEqual(ownFailure);
});

describe("DIGEST-MD5", () => {
  function handshake(level, cipher?, username = "user") {
    const terms = { protocol: "hdfs", serverId: "0", protection: [level] };
    const { challenge, read } = issueChallenge(terms);
    const { response, verify } = answerChallenge(challenge, {
      ...terms,
      username,
      password: token.password,
      cipher,
    });
    const claim = read(response);
    const server = claim.verify(token.password);
    return { claim, response, verify, server, client: verify(server.proof) };
  }

  test.each([["integrity"], ["privacy", "3des"], ["privacy", "rc4"]])(
    "%s %s carries any bytes, and no changed bit",
    (level, cipher) => {
      const messages = fc.array(fc.uint8Array({ minLength: 1 }).map(Buffer.from), { minLength: 1 });
      const property = fc.property(messages, fc.nat(), (messages, bit) => {
        const { client, server } = handshake(level, cipher);
        for (const message of messages) {
          expect(server.layer.unwrap(client.layer.wrap(message))).toEqual(message);
          expect(client.layer.unwrap(server.layer.wrap(message))).toEqual(message);
        }
        const wrapped = client.layer.wrap(messages[0]);
        wrapped[(bit >> 3) % wrapped.length] ^= 1 << (bit & 7);
        expect(() => server.layer.unwrap(wrapped)).toThrow("altered");
      });
      fc.assert(property, { ...seeded, numRuns: 60 });
    },
  );

  test("any user name stays a name", () => {
    const property = fc.property(
      fc.string(),
      (name) => handshake("authentication", undefined, name).claim.username === name,
    );
    fc.assert(property, seeded);
  });

  test("a recorded response, or a recorded proof, is of no use", () => {
    const [first, second] = [handshake("privacy"), handshake("privacy")];
    const { read } = issueChallenge({ protocol: "hdfs", serverId: "0", protection: ["privacy"] });
    expect(() => read(first.response).verify(token.password)).toThrow("does not match");
    expect(() => second.verify(first.server.proof)).toThrow("not who it claims to be");
  });
});
