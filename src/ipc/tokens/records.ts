/**
 * What a token manager stores, by name.
 *
 *     key/ID          version byte | vlong: when its last token has expired | the secret
 *     token/BASE64    version byte | vlong: when it expires unless it is renewed
 */
import { vlong, WritableReader } from "../../formats/java/writable.ts";
import { requireVersion } from "../../journal/format.ts";

const VERSION = 1;

export interface TokenRecord {
  readonly expires: number;
  readonly secret?: Buffer;
}

export const keyName = (id: number): string => `key/${id}`;
export const tokenName = (identifier: Uint8Array): string =>
  `token/${Buffer.from(identifier).toString("base64")}`;

export function keyIdOf(name: string): number | undefined {
  return name.startsWith("key/") ? Number(name.slice("key/".length)) : undefined;
}

export function encodeRecord({ expires, secret = Buffer.alloc(0) }: TokenRecord): Buffer {
  return Buffer.concat([Buffer.of(VERSION), vlong(expires), secret]);
}

export function decodeRecord(bytes: Uint8Array): TokenRecord {
  const reader = new WritableReader(bytes);
  requireVersion("A stored delegation token", reader.number(), VERSION);
  const expires = reader.number();
  return { expires, secret: Buffer.from(bytes.subarray(1 + vlong(expires).length)) };
}
