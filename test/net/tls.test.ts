import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isJavaHello } from "../../src/net/tls/client-hello.ts";
import { loadClientTls, loadServerTls } from "../../src/net/tls/context.ts";
import { suitesOf } from "../../src/net/tls/suites.ts";
import { password, tlsFile } from "../support/tls.ts";

const subjectOf = (pem) => new X509Certificate(pem).subject;

test.each(["server.p12", "server.jks", "server-rc2.p12", "client.p12", "client.jks"])(
  "the keystore %s gives its key and certificate",
  async (name) => {
    const options = await loadServerTls({ keystore: tlsFile(name), keystorePassword: password });
    createSecureContext(options);
    expect(subjectOf(options.cert)).toBe(`CN=${name.slice(0, 6)}`);
  },
);

test("PEM may be text, in any order, with CRLF and a byte order mark", async () => {
  const parts = ["ca.pem", "server-key.pem", "server.pem"].map((name) => readFileSync(tlsFile(name), "utf8"));
  const { cert } = await loadServerTls({ keystore: `\ufeff${parts.join("").replaceAll("\n", "\r\n")}` });
  expect(cert).toBe(parts[2] + parts[0]);
});

test.each(["ca.pem", "trust.p12", "trust.jks"])("the truststore %s gives its certificate", async (name) => {
  const { ca } = await loadClientTls({ truststore: tlsFile(name), truststorePassword: password });
  expect(ca.map(subjectOf)).toEqual(["CN=ca"]);
});

test.each([
  [{}, /Set keystore/],
  [{ keystore: tlsFile("absent") }, /absent: ENOENT/],
  [{ keystore: tlsFile("make.sh") }, /not PEM, PKCS12 or JKS/],
  [{ keystore: tlsFile("server.jks"), keystorePassword: "wrong" }, /Password verification failed/],
  [{ keystore: tlsFile("server.p12"), keystorePassword: "wrong" }, /Invalid password/],
  [{ keystore: tlsFile("server.pem") }, /has no private key/],
  [{ keystore: tlsFile("server.pem"), privateKey: tlsFile("client-key.pem") }, /no certificate for the/],
  [{ keystore: tlsFile("server.pem"), requireClientCert: true }, /set truststore/],
  [{ keystore: tlsFile("server.pem"), includeProtocols: ["SSLv3"] }, /leave nothing/],
])("a server's mistake %# is named", async (options, message) => {
  await expect(loadServerTls(options)).rejects.toMatchObject({
    code: "ERR_TLS_CONFIG",
    message: expect.stringMatching(message),
  });
});

test("Java's names select cipher suites, and exclusion wins", () => {
  const includeCipherSuites = [
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_RSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    "TLS_EMPTY_RENEGOTIATION_INFO_SCSV",
    "TLS_AES_128_GCM_SHA256",
  ];
  expect(suitesOf({ includeCipherSuites, excludeCipherSuites: ["TLS_AES_128_GCM_SHA256"] })).toEqual({
    ciphers: "ECDHE-RSA-AES128-GCM-SHA256:AES256-SHA:ECDHE-ECDSA-CHACHA20-POLY1305",
    minVersion: "TLSv1.2",
    maxVersion: "TLSv1.2",
  });
  expect(suitesOf({ excludeProtocols: ["SSLv3", "tlsv1.2"] }).minVersion).toBe("TLSv1.3");
});

test("a Java hello is known by one extension, and no cut or damage makes the check throw", () => {
  const helloWith = (extension) =>
    Buffer.from(`16${"00".repeat(42)}01aa000200110100000c000a00020011${extension}00020000`, "hex");
  expect(["0011", "0012"].map((extension) => isJavaHello(helloWith(extension)))).toEqual([true, false]);
  const staysCalm = (length, at, byte) => {
    const bytes = helloWith("0011").fill(byte, at, at + 1);
    expect(isJavaHello(bytes.subarray(0, length))).toBeTypeOf("boolean");
  };
  fc.assert(fc.property(fc.nat(65), fc.nat(64), fc.nat(255), staysCalm), { seed: 1 });
});
