import { once } from "node:events";
import { chmodSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { howdah } from "../../../harness/process.ts";
import { checkConfig, startAgent } from "../../../src/agent/index.ts";
import { redact } from "../../../src/base/redact.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { tempDir } from "../../support/temp.ts";
import { tlsFile } from "../../support/tls.ts";
import { avroSink, avroSource, configFile, eventually, flow, keysOf, runConfig, send } from "../support.ts";
import { flowWith, hdfsSink } from "./support.ts";

const SECRET = "Hunter2Hunter2";

async function configServer(answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

test("no log line, error, page or route shows a secret, whichever key or address has it", async () => {
  const dir = tempDir();
  const said = [];
  /** Each attempt must say something, so that silence cannot pass for secrecy. */
  const hear = (text, expected) => {
    expect(text).toMatch(expected);
    said.push(text);
  };
  const refusal = (work, expected) =>
    work.then(expect.unreachable, (error) => hear(inspect(error, { depth: 9 }), expected));
  const start = (options) => startAgent({ name: "a", log: ({ message }) => said.push(message), ...options });
  const script = (name, text) => {
    writeFileSync(join(dir, name), text);
    return join(dir, name);
  };

  const tls = { ...avroSource, ssl: true, keystore: tlsFile("server.jks") };
  for (const parts of [
    { sink: { ...hdfsSink, "hdfs.path": `s3a://127.0.0.1:${SECRET}@127.0.0.1/logs` } },
    { sink: { ...hdfsSink, "hdfs.path": `s3a://127.0.0.1:12/${SECRET}+x@127.0.0.1/logs` } },
    { sink: { ...hdfsSink, "hdfs.path": `ftp://127.0.0.1:two ${SECRET}@127.0.0.1/logs` } },
    { sink: { ...hdfsSink, "hdfs.path": `swebhdfs://127.0.0.1/logs?delegation=${SECRET}` } },
    { sink: { ...hdfsSink, "hdfs.path": `s3a://127.0.0.1:\${env:UNSET:-${SECRET}}@127.0.0.1 # old` } },
    { sink: { type: "avro", hosts: "h", "hosts.h": `avro://127.0.0.1:${SECRET}@127.0.0.1` } },
    { sink: { ...avroSink(1), ssl: true, truststore: tlsFile("trust.jks"), "truststore-password": SECRET } },
    { source: { ...tls, "keystore-password": SECRET } },
    { source: { ...tls, "keystore-password": `${SECRET}\${env:UNSET}` } },
    { source: { ...tls, type: "http", keystorePassword: `${SECRET}\ufffd # old` } },
    {
      source: {
        ...tls,
        "private-key": `-----BEGIN PRIVATE KEY-----\\n${SECRET}AAAA\\n-----END PRIVATE KEY-----\ufffd`,
      },
    },
    { channel: { type: "file", "encryption.keyProvider.keyStorePassword": SECRET } },
    {
      sink: {
        type: script("open.mjs", "export default (it) => { throw Error(JSON.stringify(it)) }"),
        "db.password": `"${SECRET}`,
      },
    },
  ]) {
    const file = configFile(flowWith({ source: avroSource, channel: {}, ...parts }));
    await refusal(start({ file }), /a\.(sinks|sources|channels)\.|Cannot (read|use)/);
    said.push(inspect(await checkConfig({ file })));
  }
  await refusal(start({ file: configFile(`password = ${SECRET}\\u${SECRET}`) }), /line 1/);
  const failing = {
    type: "external",
    command: `sh ${script("fail.sh", `echo ${SECRET} >&2; exit 3`)} ${SECRET}`,
  };
  const filtered = (keys) => `\na.configfilters = f${keysOf("configfilters.f", keys)}`;
  const asks = flow({ source: { ...tls, "keystore-password": "${f['k']}" }, sink: { type: "null" } });
  await refusal(start({ file: configFile(asks + filtered(failing)) }), /sh ended with 3/);

  const host = await configServer((_, response) => response.writeHead(403).end(SECRET));
  for (const file of [`http://127.0.0.1:${SECRET}@${host}/a`, `http://${host}/a?token=${SECRET}`])
    await refusal(start({ file }), /answered 403/);
  await refusal(start({ file: `http://127.0.0.1:x#${SECRET}@${host}/a` }), /not a URL/);
  await refusal(start({ file: `http://${host}/a`, http: { user: "me", password: SECRET } }), /403/);
  await refusal(start({ file: `ftp://127.0.0.1:${SECRET}@${host}/a` }), /Cannot read/);
  await refusal(connect(`s3a://127.0.0.1:${SECRET}@127.0.0.1`), /s3a/);
  await refusal(
    connect(undefined, { conf: { "fs.defaultFS": `s3a://127.0.0.1:x/${SECRET}@127.0.0.1` } }),
    /s3a/,
  );
  hear((await howdah(["check", "-f", "x", `--conf-pasword=${SECRET}`])).stderr, /unknown option/);
  hear((await howdah(["dfs", "-ls", `s3a://127.0.0.1:${SECRET}@127.0.0.1/`])).stderr, /s3a/);

  const loud = `export default ({ settings, log }) => {
    log(JSON.stringify(settings));
    return { deliver() { throw Error("refused " + Object.values(settings)); } };
  }`;
  const sink = {
    type: script("loud.mjs", loud),
    apiKey: `${SECRET}a`,
    url: `https://127.0.0.1:${SECRET}b@127.0.0.1/?key=${SECRET}c`,
    fromFilter: "${f['k']}",
    fromEnv: "${env:DB_PASSWORD}",
    fromFlag: "${sys:auth.token}",
  };
  const { agent, log } = await runConfig(
    flow({ source: avroSource, sink }) + filtered({ type: "external", command: `echo ${SECRET}d` }),
    {
      monitoring: { port: 0 },
      env: { ...process.env, DB_PASSWORD: `${SECRET}e` },
      properties: { "auth.token": `${SECRET}f` },
    },
  );
  await send(agent, ["event"]);
  const get = async (route) =>
    (await fetch(`http://127.0.0.1:${agent.monitoringAddress.port}${route}`)).text();
  await eventually(async () => hear(await get("/health"), /refused/));
  for (const route of ["/", "/flow", "/metrics", "/prometheus"]) hear(await get(route), /sink/i);
  await agent.stop({ signal: AbortSignal.abort() });
  hear(log.join("\n"), /fromFlag/);

  const module = script(
    "throw.mjs",
    "export default ({ settings }) => () => { throw Error(`no ${settings.token}`) }",
  );
  const intercepting = { interceptors: "i", "interceptors.i.type": module, "interceptors.i.token": SECRET };
  const stalled = await runConfig(
    flow({ source: { ...avroSource, type: "http", ...intercepting }, sink: { type: "null" } }) +
      keysOf("aside", { dir: join(dir, "aside"), maxFailuresInARow: 1 }),
  );
  const posted = { method: "POST", body: '[{"body":"event"}]' };
  hear(
    await (await fetch(`http://127.0.0.1:${stalled.agent.addresses.get("r").port}`, posted)).text(),
    /no \*\*\*/,
  );

  expect(said.filter((text) => text.includes("Hunter2"))).toEqual([]);
});

test.each([
  "hdfs://127.0.0.2@127.0.0.1:8020/logs/a@b?",
  "Writing to hdfs://127.0.0.1:8020/mail/me@example.org.",
  "abfs://127.0.0.2@127.0.0.1/logs",
  "file:///home/me@work",
  "http://127.0.0.1/schemas/a@1.avsc",
])("%s has no secret, and is shown", (text) => {
  expect(redact(text)).toBe(text);
});

test.each([
  ["gs://127.0.0.2@127.0.0.1/logs", "gs://***@127.0.0.1/logs"],
  ["hdfs://127.0.0.1/a,s3a://127.0.0.1:pass@127.0.0.1/b", "hdfs://127.0.0.1/a,s3a://***@127.0.0.1/b"],
  ['"https://127.0.0.1:pass@127.0.0.1/a?token=x", and', '"https://***@127.0.0.1/a?***", and'],
  ["http://127.0.0.1/?next=http://127.0.0.1&token=x.", "http://127.0.0.1/?***://127.0.0.1&***."],
  ["https://127.0.0.1:p?ss@127.0.0.1", "https://***"],
])("%s is shown as %s", (text, shown) => {
  expect(redact(text)).toBe(shown);
});

test("the copy of a fetched config is its owner's alone, also one that was readable by all", async () => {
  const config = flow({ source: avroSource, sink: { type: "null" } });
  let isUp = true;
  const host = await configServer(({ headers }, response) => {
    const isKnown = headers.authorization === `Basic ${btoa("127.0.0.1:p@ss")}`;
    response.writeHead(isUp && isKnown ? 200 : 503).end(config);
  });
  const backupDirectory = join(tempDir(), "copies");
  const options = {
    name: "a",
    file: `http://127.0.0.1:p%40ss@${host}/a.conf`,
    http: { backupDirectory },
    log() {},
  };
  await (await startAgent(options)).stop();
  const [copy] = readdirSync(backupDirectory).map((name) => join(backupDirectory, name));
  const modeOf = (path) => statSync(path).mode & 0o777;
  expect([backupDirectory, copy].map(modeOf)).toEqual([0o700, 0o600]);

  writeFileSync(`${copy}.tmp`, config);
  for (const path of [copy, `${copy}.tmp`]) chmodSync(path, 0o644);
  isUp = false;
  await (await startAgent(options)).stop();
  expect([copy, `${copy}.tmp`].map(modeOf)).toEqual([0o600, 0o600]);
});
