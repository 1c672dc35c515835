/**
 * DIGEST-MD5 (RFC 2831), by which both ends prove that they know a token's password without sending it:
 * the server's challenge, the client's response, and the server's proof.
 */
import { randomBytes, timingSafeEqual } from "node:crypto";
import { AuthenticationError } from "../../net/sasl/errors.ts";
import {
  type Agreement,
  badHandshake,
  chooseProtection,
  DEFAULT_BUFFER_BYTES,
  PROTECTIONS,
  plainBytesFor,
} from "../../net/sasl/layer.ts";
import type { Protection } from "../../net/sasl/options.ts";
import { CIPHERS, type CipherName, digestLayer, md5 } from "./digest-layer.ts";

const QOP: Record<Protection, string> = {
  authentication: "auth",
  integrity: "auth-int",
  privacy: "auth-conf",
};
const MAX_MESSAGE_BYTES = 4096;
const NONCE_COUNT = "00000001";

/** Where a handshake is held, and on what terms. */
export interface DigestTerms {
  readonly protocol: string;
  readonly serverId: string;
  readonly protection: readonly Protection[];
}

export interface DigestLogin extends DigestTerms {
  readonly username: string;
  readonly password: Uint8Array;
  /** Taken before the others, if the server has it. */
  readonly cipher?: string | undefined;
}

/** Hadoop sends a token's identifier as the user name. Like the password, it goes as base64. */
export function base64(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString("base64");
}

function parse(message: Buffer): Map<string, string> {
  if (message.length > MAX_MESSAGE_BYTES) throw badHandshake("a DIGEST-MD5 message is too long");
  const text = message.toString().replace(/^[\s,]+/, "");
  const directive = /([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]+))\s*(?:,[\s,]*|$)/y;
  const fields = new Map<string, string>();
  while (directive.lastIndex < text.length) {
    const [, name, quoted, bare] = directive.exec(text) ?? [];
    if (name === undefined) throw badHandshake("a DIGEST-MD5 message cannot be read");
    fields.set(name.toLowerCase(), bare ?? (quoted as string).replace(/\\(.)/g, "$1"));
  }
  return fields;
}

function format(quoted: Record<string, string | undefined>, bare: string): Buffer {
  const fields = Object.entries(quoted).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}="${value.replace(/["\\]/g, "\\$&")}"`,
  );
  return Buffer.from([...fields, bare].join());
}

function required(fields: Map<string, string>, name: string): string {
  const value = fields.get(name);
  if (value === undefined) throw badHandshake(`a DIGEST-MD5 message lacks its ${name}`);
  return value;
}

function listOf(value: string): string[] {
  return value.split(",").map((item) => item.trim());
}

function levelsOf(fields: Map<string, string>): Protection[] {
  const names = listOf(fields.get("qop") ?? "auth");
  return PROTECTIONS.filter((level) => names.includes(QOP[level]));
}

function chooseCipher(fields: Map<string, string>, preferred?: string): CipherName {
  const usable = CIPHERS.filter((name) => listOf(required(fields, "cipher")).includes(name));
  const cipher = usable.find((name) => name === preferred) ?? usable[0];
  if (cipher) return cipher;
  throw badHandshake(`the peer has neither of the ciphers ${CIPHERS.join(" and ")}`);
}

function matches(expected: string, given: string): boolean {
  return timingSafeEqual(md5(expected), md5(given));
}

interface Transcript {
  username: string;
  password: Uint8Array;
  realm: string;
  nonce: string;
  cnonce: string;
  uri: string;
  protection: Protection;
  cipher: CipherName | undefined;
  /** Java sends its user name as this too, on a data port. It is signed, and grants nothing. */
  authzid?: string | undefined;
}

/** What both ends can work out once the response is written. `peer` is the other end's message. */
function derive(transcript: Transcript, side: "client" | "server", peer: Map<string, string>) {
  const { username, password, realm, nonce, cnonce, uri, protection, cipher, authzid } = transcript;
  const salt = `:${nonce}:${cnonce}${authzid === undefined ? "" : `:${authzid}`}`;
  const secret = md5(md5(`${username}:${realm}:${base64(password)}`), salt);
  const isLayered = protection !== "authentication";
  const digest = (method: string): string => {
    const request = md5(`${method}:${uri}${isLayered ? `:${"0".repeat(32)}` : ""}`).toString("hex");
    return md5(
      [secret.toString("hex"), nonce, NONCE_COUNT, cnonce, QOP[protection], request].join(":"),
    ).toString("hex");
  };
  const agree = (): Agreement => {
    if (!isLayered) return { protection, layer: undefined };
    const maxPlainBytes = plainBytesFor(Number(peer.get("maxbuf") ?? DEFAULT_BUFFER_BYTES));
    return { protection, layer: digestLayer({ secret, side, cipher, maxPlainBytes }) };
  };
  return { response: digest("AUTHENTICATE"), proof: digest(""), agree };
}

/** The client's half. `verify` takes the server's last message. */
export function answerChallenge(
  challenge: Buffer,
  login: DigestLogin,
): { response: Buffer; verify(proof: Buffer): Agreement } {
  const fields = parse(challenge);
  const { username, password } = login;
  const protection = chooseProtection(login.protection, levelsOf(fields));
  const cipher = protection === "privacy" ? chooseCipher(fields, login.cipher) : undefined;
  const [realm, nonce] = [fields.get("realm") ?? "", required(fields, "nonce")];
  const [cnonce, uri] = [base64(randomBytes(30)), `${login.protocol}/${login.serverId}`];
  const transcript = { username, password, realm, nonce, cnonce, uri, protection, cipher };
  const { response, proof, agree } = derive(transcript, "client", fields);
  return {
    response: format(
      { username, realm, nonce, cnonce, "digest-uri": uri, cipher },
      `charset=utf-8,nc=${NONCE_COUNT},qop=${QOP[protection]},response=${response}`,
    ),
    verify(message) {
      if (matches(proof, required(parse(message), "rspauth"))) return agree();
      throw badHandshake("the server does not know the token's password, so it is not who it claims to be");
    },
  };
}

/** A response that has been read, but that nobody has vouched for yet. */
export interface DigestClaim {
  readonly username: string;
  /** Throws `ERR_INVALID_TOKEN` unless the client knew this password. */
  verify(password: Uint8Array): Agreement & { proof: Buffer };
}

/** The server's half. */
export function issueChallenge(terms: DigestTerms): {
  challenge: Buffer;
  read(response: Buffer): DigestClaim;
} {
  const [realm, nonce, uri] = [
    terms.serverId,
    base64(randomBytes(30)),
    `${terms.protocol}/${terms.serverId}`,
  ];
  const qop = terms.protection.map((level) => QOP[level]).join();
  const ciphers = terms.protection.includes("privacy") ? CIPHERS.join() : undefined;

  function read(message: Buffer): DigestClaim {
    const fields = parse(message);
    const [username, cnonce] = [required(fields, "username"), required(fields, "cnonce")];
    const protection = chooseProtection(terms.protection, levelsOf(fields));
    const cipher = protection === "privacy" ? chooseCipher(fields) : undefined;
    return {
      username,
      verify(password) {
        // Our own realm, nonce and URI go in, so a response to any other challenge cannot match.
        const transcript = { username, password, realm, nonce, cnonce, uri, protection, cipher };
        const { response, proof, agree } = derive(
          { ...transcript, authzid: fields.get("authzid") },
          "server",
          fields,
        );
        if (matches(response, required(fields, "response")))
          return { ...agree(), proof: Buffer.from(`rspauth=${proof}`) };
        throw new AuthenticationError(
          "ERR_INVALID_TOKEN",
          "DIGEST-MD5: the token's password does not match.",
        );
      },
    };
  }
  return {
    challenge: format({ realm, nonce, qop, cipher: ciphers }, "charset=utf-8,algorithm=md5-sess"),
    read,
  };
}
