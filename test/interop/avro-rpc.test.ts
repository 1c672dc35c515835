import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { mail } from "../../examples/mail/protocol.ts";
import { startMailServer } from "../../examples/mail/server.ts";
import { type JavaProcess, startJava } from "../../harness/peers/java.ts";
import { projectRoot, run } from "../../harness/process.ts";
import { tcpProxy } from "../../harness/servers.ts";
import { createClient, createServer } from "../../src/avro/index.ts";

let java: JavaProcess;
beforeAll(async () => {
  java = await startJava({ peer: "flume", main: "MailPeer" });
});
afterAll(() => java?.stop("SIGKILL"));

const ask = async (command, ...fields) => String((await java.ask(command, fields))[0]);
const javaServer = async () => Number(await ask("serve", JSON.stringify(mail)));
const javaCall = (message, parameters) => ask(message, JSON.stringify(parameters));

/** A later edition, whose letters have lost a field and gained one. */
const later = structuredClone(mail);
later.types[1].fields.splice(1, 1, { name: "stamps", type: "int", default: 1 });

function clientOf(port, options = {}, protocol = mail) {
  return createClient(protocol, { port, ...options });
}

test("the mail example prints the same with Java's server as with its own", async () => {
  const stdout = [
    `Sent, with receipt ${2n ** 62n + 1n}`,
    "NORMAL Hello: Is this on?",
    "example.mail.NoSuchMailbox: sales\n",
  ].join("\n");
  for (const args of [[`${await javaServer()}`], []]) {
    const outcome = await run(process.execPath, ["--import", "tsx", "examples/mail/main.ts", ...args], {
      cwd: projectRoot,
    });
    expect(outcome).toMatchObject({ code: 0, stdout });
  }
});

test("Java calls the mail example: one-way, longs, declared errors and another edition", async () => {
  await using server = await startMailServer();
  await ask("connect", JSON.stringify(later), server.address.port);
  // The first carries the handshake, and so is answered. An answer to the second would make Java hang up.
  for (const mailbox of ["a", "b"]) expect(await javaCall("open", { mailbox })).toBe("null");
  const letter = { to: "b", stamps: 3, body: "größe 🐘".repeat(3000), priority: "URGENT" };
  expect(await javaCall("send", { letter })).toBe(`${2n ** 62n + 1n}`);
  expect(JSON.parse(await javaCall("fetch", { mailbox: "b" }))).toEqual([{ ...letter, stamps: 1 }]);
  expect(await javaCall("fetch", { mailbox: "c" })).toBe('example.mail.NoSuchMailbox {"mailbox": "c"}');
});

test("Java hears of a system error, and its connection stays open", async () => {
  const send = () => Promise.reject(new Error("out of ink"));
  await using server = await createServer(mail, { open() {}, send, fetch: () => [] });
  await ask("connect", JSON.stringify(mail), server.address.port);
  const letter = { to: "a", subject: null, body: "", priority: "NORMAL" };
  await expect(javaCall("send", { letter })).rejects.toThrow("out of ink");
  expect(await javaCall("fetch", { mailbox: "a" })).toBe("[]");
});

test("we call Java: ping, one-way, both kinds of error, metadata and another edition", async () => {
  const proxy = await tcpProxy(await javaServer());
  await using client = clientOf(proxy.port, {}, later);
  const { open, send, fetch } = client.methods;
  await client.ping();
  await expect(fetch({ mailbox: "a" })).rejects.toMatchObject({
    type: "example.mail.NoSuchMailbox",
    value: { mailbox: "a" },
  });
  await open({ mailbox: "a" });
  // Java runs a connection's calls in any order, so a one-way call may take effect after the next.
  await vi.waitFor(() => fetch({ mailbox: "a" }), 30_000);
  await expect(send({ letter: { to: "a", body: "" } })).rejects.toMatchObject({
    code: "ERR_AVRO_REMOTE",
    text: expect.stringContaining("IllegalStateException: an empty letter"),
  });
  const metadata = new Map([["trace", Buffer.of(1, 2)]]);
  expect(await send({ letter: { to: "a", stamps: 5, body: "b" } }, { metadata })).toBe(2n ** 62n + 1n);
  expect(await fetch({ mailbox: "a" })).toEqual([{ to: "a", stamps: 1, body: "b", priority: "NORMAL" }]);
  expect(proxy.connections).toBe(1);
});

test("a hundred first calls to Java share one handshake, and cancelling its carrier harms no other", async () => {
  const port = await javaServer();
  await using opener = clientOf(port);
  await opener.methods.open({ mailbox: "a" });
  const proxy = await tcpProxy(port);
  const cancel = new AbortController();
  let sent = "";
  proxy.toServer = (chunk) => {
    cancel.abort(new Error("cancelled"));
    sent += chunk;
    return chunk;
  };
  await using client = clientOf(proxy.port, {}, later);
  const send = (options) => client.methods.send({ letter: { to: "a", body: "b" } }, options);
  const first = send({ signal: cancel.signal });
  const others = Promise.all(Array.from({ length: 99 }, () => send()));
  await expect(first).rejects.toThrow("cancelled");
  expect(new Set(await others).size).toBe(99);
  expect([proxy.connections, sent.match(/"protocol":"Mail"/g).length]).toEqual([1, 1]);
});

test("Java stalling before its handshake reply gives the connect timeout, and after it the request timeout", async () => {
  const proxy = await tcpProxy(await javaServer());
  await using established = clientOf(proxy.port, { requestTimeoutMs: 100, connectTimeoutMs: Infinity });
  await using fresh = clientOf(proxy.port, { connectTimeoutMs: 100, requestTimeoutMs: Infinity });
  await established.ping();
  proxy.toClient = () => undefined;
  await expect(fresh.methods.fetch({ mailbox: "a" })).rejects.toMatchObject({ code: "ERR_CONNECT_TIMEOUT" });
  await expect(established.methods.fetch({ mailbox: "a" })).rejects.toMatchObject({ code: "ERR_TIMEOUT" });
});
