import { createPrivateKey, X509Certificate } from "node:crypto";

/** What a store holds, as PEM. */
export interface StoreContent {
  readonly key: string | undefined;
  readonly certificates: string[];
}

const JKS_MAGIC = "feedfeed";
const DER_SEQUENCE = 0x30;

export async function parseStore(bytes: Buffer, password: string | undefined): Promise<StoreContent> {
  if (bytes.toString("hex", 0, 4) === JKS_MAGIC) return parseJks(bytes, password ?? "");
  if (bytes.includes("-----BEGIN ")) return parsePem(bytes.toString(), password);
  if (bytes[0] === DER_SEQUENCE) return parsePkcs12(bytes, password ?? "");
  throw new Error("it is not PEM, PKCS12 or JKS");
}

/** The key's own certificate, and then each one's issuer: a store may hold others, in any order. */
export function chainOf(key: string, certificates: string[]): string[] {
  const left = new Set(certificates.map((pem) => new X509Certificate(pem)));
  const chain: string[] = [];
  let next = [...left].find((certificate) => certificate.checkPrivateKey(createPrivateKey(key)));
  while (next) {
    const last = next;
    left.delete(last);
    chain.push(last.toString());
    next = [...left].find((issuer) => last.checkIssued(issuer));
  }
  return chain;
}

function certificatesIn(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

function parsePem(pem: string, passphrase = ""): StoreContent {
  // The blocks before the cut may be a key and its certificate, with the rest of the chain yet to come.
  const ends = pem.match(/-----END [^-]+-----/g)?.length ?? 0;
  if (pem.split("-----BEGIN").length - 1 !== ends) throw new Error("it is cut short");
  const key = pem.includes("PRIVATE KEY-----") ? createPrivateKey({ key: pem, passphrase }) : undefined;
  return { key: key?.export({ type: "pkcs8", format: "pem" }).toString(), certificates: certificatesIn(pem) };
}

async function parseJks(bytes: Buffer, password: string): Promise<StoreContent> {
  const { default: jks } = await import("jks-js");
  const entries = Object.values(jks.toPem(bytes, password));
  return {
    key: entries.find(({ key }) => key)?.key,
    certificates: entries.flatMap(({ cert, ca }) => certificatesIn(cert ?? ca ?? "")),
  };
}

/** Node's own reader takes no store without a key, nor the RC2 in those that Java 8 wrote. */
async function parsePkcs12(bytes: Buffer, password: string): Promise<StoreContent> {
  const { asn1, pem, pkcs12, pki } = (await import("node-forge")).default;
  const store = pkcs12.pkcs12FromAsn1(asn1.fromDer(bytes.toString("binary")), password);
  const keys: string[] = [];
  const certificates: string[] = [];
  // forge decodes only what is RSA, and leaves the rest as ASN.1.
  for (const { type, key, cert, asn1: raw } of store.safeContents.flatMap(({ safeBags }) => safeBags)) {
    const asPem = (label: string): string => pem.encode({ type: label, body: asn1.toDer(raw).getBytes() });
    if (type === pki.oids.certBag)
      certificates.push(cert ? pki.certificateToPem(cert) : asPem("CERTIFICATE"));
    else keys.push(key ? pki.privateKeyToPem(key) : asPem("PRIVATE KEY"));
  }
  return { key: keys[0], certificates };
}
