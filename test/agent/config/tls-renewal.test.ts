import { once } from "node:events";
import { mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { expect, test } from "vitest";
import { createEventServer } from "../../../src/flume/index.ts";
import { loadClientTls } from "../../../src/net/tls/context.ts";
import { tempDir } from "../../support/temp.ts";
import { password, tlsFile } from "../../support/tls.ts";
import { avroSink, avroSource, eventually, runFlow, send } from "../support.ts";

const pem = (name) => readFileSync(tlsFile(`${name}.pem`), "utf8");
const filesOf = (name) => ({ "tls.crt": pem(name) + pem("ca"), "tls.key": pem(`${name}-key`) });

async function servedName({ port }) {
  const socket = connect({ host: "127.0.0.1", port, rejectUnauthorized: false });
  await once(socket, "secureConnect");
  const name = socket.getPeerCertificate().subject.CN;
  await once(socket.end().resume(), "close");
  return name;
}

/** A folder as Kubernetes mounts a secret: links to files in `..data`, which is a link itself. */
function mountedSecret(name) {
  const dir = tempDir();
  function swap(next) {
    mkdirSync(join(dir, next));
    for (const [file, text] of Object.entries(filesOf(next))) writeFileSync(join(dir, next, file), text);
    symlinkSync(next, join(dir, "..new"));
    renameSync(join(dir, "..new"), join(dir, "..data"));
  }
  swap(name);
  for (const file of ["tls.crt", "tls.key"]) symlinkSync(join("..data", file), join(dir, file));
  return {
    dir,
    swap,
    keys: { ssl: true, keystore: join(dir, "tls.crt"), "private-key": join(dir, "tls.key") },
  };
}

test.each([
  avroSource,
  { ...avroSource, type: "thrift" },
  { ...avroSource, type: "http" },
  { type: "syslogtcp", host: "127.0.0.1", port: 0 },
  { type: "multiport_syslogtcp", host: "127.0.0.1", ports: 0 },
])("a $type source takes up a renewed certificate, and never half of one", async (source) => {
  const { dir, swap, keys } = mountedSecret("server");
  const { agent, log } = await runFlow({ source: { ...source, ...keys }, sink: { type: "null" } });
  const served = () => servedName(agent.addresses.get("r"));
  expect(await served()).toBe("server");
  swap("client");
  expect(await served()).toBe("client");

  const { "tls.crt": chain, "tls.key": key } = filesOf("stranger");
  writeFileSync(keys["private-key"], key);
  for (const written of [pem("client"), "", chain.slice(0, 100), chain.slice(0, -100)]) {
    writeFileSync(keys.keystore, written);
    expect(await served()).toBe("client");
  }
  writeFileSync(keys.keystore, chain);
  expect(await served()).toBe("stranger");

  for (const [file, text] of Object.entries(filesOf("server"))) {
    rmSync(join(dir, file));
    expect(await served()).toBe("stranger");
    writeFileSync(join(dir, "draft"), text);
    renameSync(join(dir, "draft"), join(dir, file));
  }
  expect(await served()).toBe("server");
  expect(log).toContainEqual(expect.stringMatching(/^warn .*tls.crt: it is cut short.* stay in use/));
  expect(log.filter((line) => line.includes("New connections use"))).toHaveLength(3);
});

test("a sink takes up a renewed certificate of its own", async () => {
  const { swap, keys } = mountedSecret("stranger");
  const bodies = [];
  await using server = await createEventServer({
    port: 0,
    tls: { keystore: pem("server") + pem("server-key"), truststore: pem("ca"), requireClientCert: true },
    onBatch: (batch) => void bodies.push(...[...batch].map(({ body }) => String(body))),
    onError() {},
  });
  const sink = { ...avroSink(server.address.port), ...keys, truststore: tlsFile("ca.pem") };
  const { agent, troubles } = await runFlow({ source: avroSource, sink });
  await send(agent, ["event"]);
  await eventually(() => expect(troubles()).not.toEqual([]));
  swap("client");
  await eventually(() => expect(bodies).toEqual(["event"]));
  await agent.stop();
});

test.each(["trust.jks", "trust.p12", "ca.pem"])("a client outlasts a half-written %s", async (name) => {
  const [truststore, whole] = [join(tempDir(), name), readFileSync(tlsFile(name))];
  const options = { truststore, truststorePassword: password };
  writeFileSync(truststore, whole);
  const { ca } = await loadClientTls(options);
  for (const length of [0, 3, whole.length / 2, whole.length - 10]) {
    writeFileSync(truststore, whole.subarray(0, length));
    expect((await loadClientTls(options)).ca).toEqual(ca);
  }
  writeFileSync(truststore, pem("stranger"));
  expect((await loadClientTls(options)).ca).toEqual([pem("stranger").trim()]);
});
