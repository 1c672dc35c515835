import { userInfo } from "node:os";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { freePort } from "../../../harness/ports.ts";
import { seededBytes } from "../../../harness/seeded.ts";
import { startCluster } from "../../../src/cluster/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { tlsFile } from "../../support/tls.ts";
import { startGateway, webServer } from "./gateway.ts";
import { codeOf, webHdfsSuite } from "./suite.ts";

const cluster = await startCluster({ httpPort: 0 });
const rpc = await connect(cluster.uri, { conf: cluster.conf });
afterAll(() => rpc.close().then(cluster.stop));

webHdfsSuite(() => cluster);

async function open(uri, conf = {}) {
  const fs = await connect(uri, { conf: { "ipc.client.connect.retry.interval": 1, ...conf } });
  onTestFinished(() => fs.close());
  return fs;
}

const GATEWAY = "howdah.webhdfs.gateway.127.0.0.1";
const login = {
  [`${GATEWAY}.path`]: "/gateway/default/",
  [`${GATEWAY}.username`]: "guest",
  [`${GATEWAY}.password`]: "pass:word",
  "ssl.client.truststore.location": tlsFile("ca.pem"),
};
const knox = () =>
  startGateway(cluster.httpUrl, { basePath: "/gateway/default", tls: true, user: userInfo().username });

test("a gateway gets its path and its password, and no other server does", async () => {
  const gateway = await knox();
  const fs = await open(`swebhdfs://${gateway.address}`, login);
  await fs.writeFile("/through", "gateway");
  expect(await fs.readFile("/through", "utf8")).toBe("gateway");
  const sent = new Set(gateway.requests.map(({ incoming }) => incoming.headers.authorization));
  expect([...sent]).toEqual([`Basic ${btoa("guest:pass:word")}`]);

  const seen = [];
  const note = (request, response) => {
    seen.push([request.url, request.headers.authorization]);
    response.end("gateway");
  };
  const [other, plain] = [await webServer(note, { tls: true }), await webServer(note)];
  const redirect = (op, location) => {
    gateway.intercept = (call) => call.op === op && call.response.writeHead(307, { location }).end();
  };
  redirect("OPEN", `https://${other}/data`);
  await fs.open("/through");
  redirect("CREATE", `http://${plain}/data?delegation=secret`);
  await expect(fs.writeFile("/x", "x")).rejects.toMatchObject({
    code: "ERR_DOWNGRADE",
    message: expect.not.stringContaining("secret"),
  });
  redirect("OPEN", "file:///nothing");
  expect(await codeOf(fs.open("/through"))).toBe("ERR_WRONG_PROTOCOL");
  redirect("GETFILESTATUS", `https://${other}/login`);
  expect(await codeOf(fs.stat("/"))).toBe("ERR_WRONG_PROTOCOL");
  expect(seen).toEqual([["/data", undefined]]);
});

test("a wrong path, port, scheme or certificate is named, and never passes for a missing file", async () => {
  const { address } = await knox();
  const page = await webServer((_, response) => response.end("<h1>Log in</h1>"));
  const once = { "ipc.client.connect.max.retries": 0 };
  const attempt = (uri, conf) =>
    codeOf(open(uri, { ...once, ...conf }).then((fs) => fs.chmod("/missing", 0o700)));
  expect({
    path: await attempt(`swebhdfs://${address}`, { ...login, [`${GATEWAY}.path`]: "/other" }),
    untrusted: await attempt(`swebhdfs://${address}`, {}),
    plainPassword: await attempt(`webhdfs://${address}`, login),
    page: await attempt(`webhdfs://${page}`, {}),
    notTls: await attempt(`swebhdfs://${page}`, {}),
    nobody: await attempt(`webhdfs://127.0.0.1:${await freePort()}`, {}),
  }).toEqual({
    path: "ERR_WRONG_PROTOCOL",
    untrusted: "ERR_TLS",
    plainPassword: "ERR_CONFIG",
    page: "ERR_WRONG_PROTOCOL",
    notTls: "ERR_WRONG_PROTOCOL",
    nobody: "ERR_CONNECT",
  });
});

test("a read that breaks off goes on where it was, and a dead DataNode is left out", async () => {
  const bytes = seededBytes(500_000);
  await rpc.writeFile("/cut", bytes);
  const gateway = await startGateway(cluster.httpUrl);
  const file = await (await open(`webhdfs://${gateway.address}`)).open("/cut");
  const dead = `http://127.0.0.1:${await freePort()}/`;
  gateway.intercept = ({ op, hasData, query, response, forward }) => {
    if (op !== "OPEN") return false;
    if (!hasData) return !query.has("excludedatanodes") && response.writeHead(307, { location: dead }).end();
    forward(undefined, async (answer) => {
      const all = await buffer(answer);
      response.writeHead(200, answer.headers).write(all.subarray(0, 200_000), () => response.socket?.end());
    });
    return true;
  };
  expect((await file.readFile()).equals(bytes)).toBe(true);
});

test("what may have run is not sent again, and an append that lands late is not written after", async () => {
  const gateway = await startGateway(cluster.httpUrl);
  const fs = await open(`webhdfs://${gateway.address}`);
  const file = await fs.open("/late", "a");
  await file.write("a").then(() => file.hflush());
  const next = await fs.open("/late", "a");
  let land: () => Promise<unknown>;
  gateway.intercept = ({ op, hasData, incoming, response, forward }) => {
    if (op !== "RENAME" && !(op === "APPEND" && hasData)) return false;
    return buffer(incoming).then((body) => {
      land ??= () => new Promise((resolve) => forward(Readable.from([body]), resolve));
      response.writeHead(504).end();
    });
  };
  gateway.requests.length = 0;
  await expect(file.write("b").then(() => file.hflush())).rejects.toMatchObject({ mayHaveRun: true });
  await expect(file.close()).rejects.toMatchObject({ mayHaveRun: true });
  await expect(fs.rename("/late", "/later")).rejects.toMatchObject({ mayHaveRun: true });
  expect(gateway.requests.map(({ op }) => op).filter((op) => op !== "GETFILESTATUS")).toEqual([
    "APPEND",
    "APPEND",
    "RENAME",
  ]);
  await land();
  expect(await codeOf(next.write("c"))).toBe("EBUSY");
  expect(await rpc.readFile("/late", "utf8")).toBe("ab");
});

test("where a rename replaces nothing, as through HttpFS, the target is kept until the source is in its place", async () => {
  const gateway = await startGateway(cluster.httpUrl);
  const fs = await open(`webhdfs://${gateway.address}`);
  await rpc.writeFile("/older/target", "old", { createParents: true });
  await rpc.writeFile("/older/source", "new");
  let isRefused = true;
  gateway.intercept = ({ op, incoming, response }) => {
    incoming.url = incoming.url.replace(/&renameoptions=\w+/, "");
    return (
      op === "RENAME" && isRefused && incoming.url.includes("/source?") && response.end('{"boolean":false}')
    );
  };
  const state = async () => [await rpc.readdir("/older"), await rpc.readFile("/older/target", "utf8")];
  expect(await codeOf(fs.rename("/older/source", "/older/target"))).toBe("EIO");
  expect(await state()).toEqual([["source", "target"], "old"]);
  isRefused = false;
  await fs.rename("/older/source", "/older/target");
  expect(await state()).toEqual([["target"], "new"]);
});

test("a file that may be flushed or appended to asks to be replicated, and one written whole does not", async () => {
  const gateway = await startGateway(cluster.httpUrl);
  const fs = await open(`webhdfs://${gateway.address}`);
  await (await fs.open("/opened", "w")).close();
  await (await fs.open("/declined", "w", { replicated: false })).close();
  await fs.appendFile("/appended", "");
  await fs.writeFile("/counted", "", { replication: 1 });
  await fs.writeFile("/whole", "");
  await finished(fs.createWriteStream("/streamed").end());
  const replicated = gateway.requests
    .filter(({ hasData, query }) => hasData && query.get("createflag")?.includes("should_replicate"))
    .map(({ incoming }) => /\/(\w+)\?/.exec(incoming.url)[1]);
  expect(replicated).toEqual(["opened", "appended", "counted"]);
});

test("a silent server, an abort and a close each end a call", async () => {
  const silent = `webhdfs://${await webServer(() => {})}`;
  const fs = await open(silent);
  const controller = new AbortController();
  const calls = [fs.stat("/", { signal: controller.signal }), fs.stat("/")].map(codeOf);
  expect(await codeOf((await open(silent, { "dfs.webhdfs.socket.read-timeout": 20 })).stat("/"))).toBe(
    "ERR_TIMEOUT",
  );
  controller.abort({ code: "mine" });
  expect(await calls[0]).toBe("mine");
  await fs.close();
  expect(await calls[1]).toBe("ERR_CLOSED");
});

test("over TLS, a nameservice is followed through a failover, also in the middle of a write", async () => {
  const httpTls = { keystore: tlsFile("server.pem"), privateKey: tlsFile("server-key.pem") };
  await using pair = await startCluster({ ha: true, httpPort: 0, httpTls });
  expect(pair.webhdfsUri).toBe("swebhdfs://howdah");
  const fs = await open(pair.webhdfsUri, {
    ...pair.conf,
    "ssl.client.truststore.location": tlsFile("ca.pem"),
  });
  const file = await fs.open("/pair", "wx");
  await file.write("before ");
  await expect.poll(async () => (await fs.stat("/pair")).ino).not.toBe(file.ino);
  await pair.failover();
  await file.write("after");
  await file.close();
  await pair.stopNameNode(0);
  expect(await fs.readFile("/pair", "utf8")).toBe("before after");
});
