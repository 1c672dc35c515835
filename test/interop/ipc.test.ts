import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type JavaProcess, startJava } from "../../harness/peers/java.ts";
import { javaSourcesOf } from "../../harness/peers/protoc.ts";
import { Process, projectRoot, run } from "../../harness/process.ts";
import { loseReplyTo } from "../../harness/proxy-faults.ts";
import { host, tcpProxy } from "../../harness/servers.ts";
import { createIpcServer, defineService, implement } from "../../src/ipc/index.ts";
import { Echo, newClient, serve } from "../ipc/echo.ts";
import { malformedOpenings } from "../ipc/malformed.ts";
import { answerTo, firstReplies } from "../ipc/raw.ts";

const cwd = join(projectRoot, "examples/counter");

let java: JavaProcess;
let javaServer: { host: string; port: number };

const ask = async (command, ...fields) => (await java.ask(command, fields)).map(String);

beforeAll(async () => {
  expect(await run("npx", ["--no-install", "buf", "generate"], { cwd })).toMatchObject({ code: 0 });
  const sources = [
    ...(await javaSourcesOf(join(cwd, "counter.proto"))),
    join(cwd, "Counter.java"),
    "CounterPeer.java",
  ];
  java = await startJava({ peer: "hadoop", main: "CounterPeer", sources });
  javaServer = { host, port: Number((await ask("serve"))[0]) };
});
afterAll(() => java?.stop("SIGKILL"));

async function exampleServer() {
  const server = new Process(process.execPath, ["server.js"], { cwd });
  onTestFinished(async () => void (await server.stop()));
  return Number((await server.printed(/:(\d+)\n/))[1]);
}

const raw = { encode: (bytes) => bytes, decode: (bytes) => bytes };
const rawCounter = (more = {}) =>
  defineService({
    protocol: "example.Counter",
    methods: { add: { request: raw, response: raw }, reset: { request: raw, response: raw } },
    ...more,
  });

test("the example's client calls Java's server", async () => {
  const add = (amount) =>
    run(process.execPath, ["client.js", `${host}:${javaServer.port}`, amount], {
      cwd,
      env: { HADOOP_USER_NAME: "alice" },
    });
  expect([(await add("2")).stdout, (await add("40")).stdout]).toEqual(["2\n", "42\n"]);
  expect(await add("-1")).toMatchObject({
    code: 1,
    stderr: "java.lang.IllegalArgumentException: alice may only add\n",
  });
});

test("Java's client calls the example's server", async () => {
  const port = await exampleServer();
  expect([await ask("add", port, 2), await ask("add", port, 40), await ask("get", port)].flat()).toEqual([
    "2",
    "42",
    "42",
  ]);
  expect(await ask("add", port, -1)).toEqual([
    "java.lang.IllegalArgumentException",
    "ERROR_APPLICATION",
    "bob may only add",
  ]);
  expect(await ask("supports", port, "add")).toEqual(["true"]);
});

test("when our reply is lost, Java's retry takes effect once", async () => {
  const proxy = await tcpProxy(await exampleServer());
  loseReplyTo(proxy, "add");
  expect(await ask("addWithRetries", proxy.port, 5)).toEqual(["5"]);
  expect(proxy.connections).toBe(2);
  expect(await ask("get", proxy.targetPort)).toEqual(["5"]);
});

test("an error from Java keeps its stack", async () => {
  const minusOne = Buffer.from("08ffffffffffffffffff01", "hex");
  await expect(newClient().stub(rawCounter(), javaServer).add(minusOne)).rejects.toMatchObject({
    message: "alice may only add",
    remoteStack: expect.stringMatching(/^\tat CounterPeer/),
    fatal: false,
  });
});

test.each([
  ["method", rawCounter(), "reset", "ERROR_NO_SUCH_METHOD"],
  ["protocol", rawCounter({ protocol: "example.Other" }), "add", "ERROR_NO_SUCH_PROTOCOL"],
  ["version", rawCounter({ version: 2 }), "add", "ERROR_RPC_VERSION_MISMATCH"],
  ["parameter", rawCounter(), "add", "ERROR_APPLICATION"],
])("a wrong %s gets the same error from both servers", async (_, service, method, detail) => {
  const [theirs, ours] = await Promise.all(
    [javaServer, { host, port: await exampleServer() }].map((address) =>
      newClient()
        .stub(service, address)
        [method](Buffer.of(0x08))
        .catch(({ className, detail, fatal }) => ({ className, detail, fatal })),
    ),
  );
  expect(theirs).toMatchObject({ detail, fatal: false });
  expect(ours).toEqual(theirs);
});

test("Java's client reads our refusal of a protocol, a version and a method", async () => {
  const answerOf = async (service) => {
    await using server = await createIpcServer({ services: [implement(service, {})] });
    return (await ask("get", server.address.port)).slice(0, 2);
  };
  expect([
    await answerOf(Echo),
    await answerOf(rawCounter({ version: 2 })),
    await answerOf(rawCounter()),
  ]).toEqual([
    ["org.apache.hadoop.ipc.RpcNoSuchProtocolException", "ERROR_NO_SUCH_PROTOCOL"],
    ["org.apache.hadoop.ipc.RPC$VersionMismatch", "ERROR_RPC_VERSION_MISMATCH"],
    ["org.apache.hadoop.ipc.RpcNoSuchMethodException", "ERROR_NO_SUCH_METHOD"],
  ]);
});

test.each(malformedOpenings)("%s gets the same answer from both servers", async (_, sent) => {
  const answerOf = async (address) =>
    (await firstReplies(9, [await answerTo(address, ...sent)])).map(({ errorMsg, ...header }) => header);
  expect(await answerOf((await serve()).address)).toEqual(await answerOf(javaServer));
});

test.each([2, 3, 8])("a client of IPC version %i gets the same bytes from both servers", async (version) => {
  const preamble = Buffer.concat([Buffer.from("hrpc"), Buffer.of(version, 0, 0)]);
  const theirs = await answerTo(javaServer, preamble);
  expect(String(theirs)).toContain("VersionMismatch");
  expect(await answerTo((await serve()).address, preamble)).toEqual(theirs);
});

test("an HTTP request gets the same status from both servers", async () => {
  const statusOf = async (address) =>
    String(await answerTo(address, Buffer.from("GET / H"))).split("\r\n")[0];
  expect([await statusOf(javaServer), await statusOf((await serve()).address)]).toEqual(
    Array(2).fill("HTTP/1.1 404 Not Found"),
  );
});
