import { expect, test } from "vitest";
import { createEventServer, createRpcClient } from "../../../src/flume/index.ts";
import { connect } from "../../../src/hdfs/index.ts";
import { password, tlsFile } from "../../support/tls.ts";
import { avroSink, avroSource } from "../support.ts";
import { hdfsSink, problemsOf } from "./support.ts";

const listeners = [
  avroSource,
  { type: "http", port: 0 },
  { type: "syslogtcp", port: 0 },
  { type: "multiport_syslogtcp", ports: 0 },
];
const missing = (key, idle) => [
  expect.stringMatching(new RegExp(`^error: \\S+\\.${key} is missing, so ${idle} would have no effect`)),
];

test.each(listeners)("the TLS keys of a $type source need their switches, on or off", async (source) => {
  const withKeys = (keys) => problemsOf({ source: { ...source, ...keys } });
  for (const key of ["keystore", "keystore-password", "private-key", "truststore", "exclude-protocols"]) {
    expect(await withKeys({ [key]: "x" })).toEqual(missing("ssl", key));
    expect(await withKeys({ [key]: "x", ssl: "FALSE" })).toEqual([]);
  }
  const mutual = { ssl: true, keystore: "x", truststore: "x" };
  expect(await withKeys(mutual)).toEqual(missing("require-client-cert", "truststore"));
  expect(await withKeys({ ...mutual, "require-client-cert": false })).toEqual([]);
  expect(await withKeys({ ...mutual, "require-client-cert": true })).toEqual([]);
});

test.each([
  [{ ipFilterRules: "deny:ip:*" }, missing("ipFilter", "ipFilterRules")],
  [{ ipFilterRules: "no rule", ipFilter: false }, []],
  [{ type: "http", keystorePassword: "x" }, missing("ssl", "keystorePassword")],
  [{ type: "http", keystore: "x", enableSSL: true }, []],
  [{ type: "http", keystore: "x", enableSSL: false }, []],
  [{ "require-client-cert": false }, []],
  [
    { ipFilter: true, ipFilterRules: "allow:ip:10.*" },
    [expect.stringMatching(/^error.*End it with deny:ip:\*/)],
  ],
  [{ ipFilter: true, ipFilterRules: "allow:ip:10.*, allow:ip:*" }, []],
])("a source with %j", async (keys, problems) => {
  expect(await problemsOf({ source: { ...avroSource, ...keys } })).toEqual(problems);
});

test.each([
  [{ truststore: "x" }, missing("ssl", "truststore")],
  [{ keystore: "x" }, missing("ssl", "keystore")],
  [{ "trust-all-certs": true }, missing("ssl", "trust-all-certs")],
  [{ ssl: true, "private-key": "x" }, missing("keystore", "private-key")],
  [{ ssl: true, "truststore-password": "x" }, missing("truststore", "truststore-password")],
  [{ ssl: false, truststore: "x" }, []],
  [
    { ssl: true, truststore: "x", "trust-all-certs": true },
    [expect.stringMatching(/^warning.*any receiver/)],
  ],
])("an Avro sink with %j", async (keys, problems) => {
  expect(await problemsOf({ sink: { ...avroSink(1), ...keys } })).toEqual(problems);
});

test.each([
  [{ source: { ...avroSource, type: "netcat", ssl: true } }, /^error.*ssl would have no effect. This comp/],
  [{ source: { type: "syslogudp", port: 0, keystore: "x" } }, /^error.*keystore would have no effect/],
  [{ source: { type: "http", port: 0, ipFilterRules: "deny:ip:*" } }, /^error.*would have no effect/],
  [{ source: { ...avroSource, SSL: true } }, /^error.*Did you mean ssl\?/],
  [{ source: { ...avroSource, keystor: "x" } }, /^error.*Did you mean keystore\?/],
  [{ sink: { ...hdfsSink, kerberosKeytab: "x" } }, /^error.*Did you mean hdfs.kerberosKeytab\?/],
  [{ source: { ...avroSource, type: "netcat", ssl: false } }, /^warning.*ssl is ignored/],
  [{ source: { ...avroSource, url: "x" } }, /^warning.*url is ignored/],
])("a security key that the component lacks: %j", async (parts, message) => {
  expect(await problemsOf(parts)).toEqual([expect.stringMatching(message)]);
});

test.each(["hadoop.rpc.protection", "dfs.data.transfer.protection"])(
  "%s needs authentication",
  async (key) => {
    const conf = { [key]: "privacy" };
    await expect(connect("hdfs://127.0.0.1:1", { conf })).rejects.toThrow(
      "hadoop.security.authentication is missing",
    );
    await (
      await connect("hdfs://127.0.0.1:1", { conf: { ...conf, "hadoop.security.authentication": "simple" } })
    ).close();
  },
);

test("the library's clients and servers refuse the same", async () => {
  const properties = { hosts: "h", "hosts.h": "127.0.0.1:1", truststore: "x" };
  expect(() => createRpcClient(properties)).toThrow(/^ssl is missing, so truststore/);
  await createRpcClient({ ...properties, ssl: false }).close();
  expect(() => createRpcClient({ hosts: ["127.0.0.1:1"], truststore: "x" })).toThrow(/tls.truststore/);
  const tls = { keystore: tlsFile("server.jks"), keystorePassword: password, truststore: tlsFile("ca.pem") };
  await expect(createEventServer({ port: 0, tls, onBatch() {} })).rejects.toThrow(/Set requireClientCert/);
  await (
    await createEventServer({ port: 0, tls: { ...tls, requireClientCert: false }, onBatch() {} })
  ).close();
});
