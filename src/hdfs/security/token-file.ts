/**
 * Hadoop's token files: `HDTS`, a byte for the format, and then
 *
 *     0, Writable:  a count, and for each token its alias, identifier, password, kind and service; then secret keys
 *     1, protobuf:  a delimited Credentials message
 */
import { randomUUID } from "node:crypto";
import { readFile, rename, rm, writeFile } from "node:fs/promises";
import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import { sized, vlong, WritableReader } from "../../formats/java/writable.ts";
import { Reader } from "../../formats/protobuf/reader.ts";
import { Writer } from "../../formats/protobuf/writer.ts";
import { Credentials } from "../proto/token.gen.ts";

/** Whoever has one can act as its owner until it expires. Keep it as you would a password. */
export interface Token {
  readonly identifier: Buffer;
  readonly password: Buffer;
  /** `HDFS_DELEGATION_TOKEN` for HDFS. */
  readonly kind: string;
  /** What it is for: `ha-hdfs:` and a nameservice, or a NameNode's `host:port`. */
  readonly service: string;
}

export interface TokenFileOptions {
  /** Default: `writable`, which every Hadoop reads. `protobuf` needs Hadoop 3. */
  format?: "writable" | "protobuf" | undefined;
}

const MAGIC = "HDTS";
const Format = { writable: 0, protobuf: 1 };

export function decodeTokens(file: Buffer): Token[] {
  if (file.toString("latin1", 0, MAGIC.length) !== MAGIC) throw new Error(`It does not start with ${MAGIC}.`);
  const [format, body] = [file[MAGIC.length], file.subarray(MAGIC.length + 1)];
  if (format === Format.protobuf)
    return new Reader(body).message(Credentials).tokens.flatMap(({ token }) => token ?? []);
  if (format !== Format.writable) throw new Error("Its format is not known.");
  const reader = new WritableReader(body);
  const tokens: Token[] = [];
  for (let left = reader.number(); left > 0; left--) {
    const _alias = reader.bytes();
    tokens.push(readToken(reader));
  }
  return tokens;
}

function readToken(reader: WritableReader): Token {
  return {
    identifier: reader.bytes(),
    password: reader.bytes(),
    kind: reader.text(),
    service: reader.text(),
  };
}

/** A token as it travels over HTTP: Java's `encodeToUrlString`. */
export function encodeTokenString({ identifier, password, kind, service }: Token): string {
  return Buffer.concat([identifier, password, kind, service].map(sized)).toString("base64url");
}

export function decodeTokenString(text: string): Token {
  return readToken(new WritableReader(Buffer.from(text, "base64url")));
}

export function encodeTokens(tokens: readonly Token[], { format = "writable" }: TokenFileOptions): Buffer {
  const head = Buffer.concat([Buffer.from(MAGIC), Buffer.of(Format[format])]);
  if (format === "protobuf") {
    const entries = tokens.map((token) => ({ alias: token.service, token }));
    return new Writer().raw(head).message(Credentials, { tokens: entries }).finish();
  }
  const fields = tokens.flatMap(({ identifier, password, kind, service }) => [
    service,
    identifier,
    password,
    kind,
    service,
  ]);
  return Buffer.concat([head, vlong(tokens.length), ...fields.map(sized), vlong(0)]);
}

/** Reads a file that `hdfs fetchdt`, `hadoop dtutil`, YARN or `writeTokenFile` wrote. */
export async function readTokenFile(path: string): Promise<Token[]> {
  try {
    return decodeTokens(await readFile(path));
  } catch (cause) {
    const why = codeOf(cause) === "ENOENT" ? "It does not exist." : messageOf(cause);
    const message = `Cannot read the token file ${path}. ${why} Check the path, or fetch the tokens again.`;
    throw new HowdahError("ERR_TOKEN_FILE", message, { cause });
  }
}

/** Replaces the file in one step, with one that only its owner may read. */
export async function writeTokenFile(
  path: string,
  tokens: readonly Token[],
  options: TokenFileOptions = {},
): Promise<void> {
  if (options.format !== undefined && !Object.hasOwn(Format, options.format))
    throw new HowdahError(
      "ERR_INVALID_OPTION",
      `format is ${options.format}, and must be writable or protobuf.`,
    );
  const draft = `${path}.${randomUUID()}`;
  try {
    await writeFile(draft, encodeTokens(tokens, options), { mode: 0o600, flag: "wx", flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
