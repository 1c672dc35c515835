import { join } from "node:path";
import { expect, test } from "vitest";
import { startKdc } from "../../harness/peers/kdc.ts";
import { avroSource, flow, hdfsSink, startOurAgent } from "../../harness/peers/main-job.ts";
import { protectedBy, startSecureHdfs } from "../../harness/peers/secure-hdfs.ts";
import { freePort } from "../../harness/ports.ts";
import { createRpcClient } from "../../src/flume/index.ts";
import { tempDir } from "../support/temp.ts";

test("schemas on a Kerberized HDFS are read as the sink's user", async ({ onTestFinished }) => {
  const kdc = await startKdc();
  onTestFinished(() => kdc.stop());
  const flume = await kdc.addPrincipal("flume/localhost");
  await using hdfs = await startSecureHdfs(kdc, protectedBy("privacy"));
  await using bob = await hdfs.connect({ kerberos: flume, proxyUser: "bob" });
  await bob.writeFile("/default.avsc", '"string"', { mode: 0o600 });
  await bob.writeFile("/named.avsc", '"int"', { mode: 0o600 });

  const port = await freePort();
  const config = flow(avroSource(port), {
    ...hdfsSink("/records"),
    "hdfs.kerberosPrincipal": flume.principal,
    "hdfs.kerberosKeytab": flume.keytab,
    "hdfs.proxyUser": "bob",
    serializer: "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder",
    "serializer.schemaURL": `${hdfs.uri}/default.avsc`,
  });
  await using agent = await startOurAgent({ config, dir: tempDir(), confDir: hdfs.confDir, ports: [port] });
  await using client = createRpcClient({ hosts: "h", "hosts.h": `127.0.0.1:${port}` });
  await client.appendBatch([
    { body: "\x02a" },
    { headers: { "flume.avro.schema.url": "hdfs:///named.avsc" }, body: "\x0e" },
  ]);
  expect((await agent.stop()).code, agent.stderr).toBe(0);
  const texts = [];
  for (const name of await bob.readdir("/records"))
    for await (const chunk of bob.readAsText(join("/records", name))) texts.push(`${chunk}`.trim());
  expect(texts.filter(Boolean)).toEqual(['"a"', "7"]);
});
