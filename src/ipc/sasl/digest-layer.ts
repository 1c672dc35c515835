/**
 * DIGEST-MD5's security layer (RFC 2831, sections 2.3 and 2.4).
 *
 *     | message | padding | 10 bytes of HMAC-MD5 | int16 1 | int32 sequence number |
 *
 * Privacy encrypts all but the last two fields, and its cipher's state carries on from one message to the next.
 * Only a block cipher has padding.
 */
import { createCipheriv, createDecipheriv, createHash, createHmac, timingSafeEqual } from "node:crypto";
import { type SecurityLayer, tampered } from "../../net/sasl/layer.ts";

/** The RFC's other three have keys of 56 bits or fewer. */
export const CIPHERS = ["3des", "rc4"] as const;
export type CipherName = (typeof CIPHERS)[number];

const MAC_BYTES = 10;
const TRAILER_BYTES = 6;
const DES_BLOCK_BYTES = 8;

type Transform = (bytes: Buffer) => Buffer;

export function md5(...parts: (string | Buffer)[]): Buffer {
  return parts.reduce((hash, part) => hash.update(part), createHash("md5")).digest();
}

/** Node's OpenSSL has RC4 only behind a command-line flag. */
function rc4(key: Buffer): Transform {
  const state = Uint8Array.from({ length: 256 }, (_, index) => index);
  for (let i = 0, j = 0; i < 256; i++) {
    const held = state[i] as number;
    j = (j + held + (key[i % key.length] as number)) & 0xff;
    state[i] = state[j] as number;
    state[j] = held;
  }
  let position = [0, 0] as [number, number];
  return (bytes) => {
    const output = Buffer.allocUnsafe(bytes.length);
    let [i, j] = position;
    for (let index = 0; index < bytes.length; index++) {
      i = (i + 1) & 0xff;
      const one = state[i] as number;
      j = (j + one) & 0xff;
      const other = state[j] as number;
      state[i] = other;
      state[j] = one;
      output[index] = (bytes[index] as number) ^ (state[(one + other) & 0xff] as number);
    }
    position = [i, j];
    return output;
  };
}

/** Two keys from the first 14 bytes, at 7 bits to a byte, and the last 8 bytes as the IV. */
function tripleDes(key: Buffer, create: typeof createCipheriv | typeof createDecipheriv): Transform {
  const bits = BigInt(`0x${key.toString("hex", 0, 14)}`);
  const spread = Uint8Array.from(
    { length: 16 },
    (_, index) => Number((bits >> BigInt(105 - 7 * index)) & 0x7fn) << 1,
  );
  const cipher = create("des-ede-cbc", spread, key.subarray(8));
  cipher.setAutoPadding(false);
  return (bytes) => cipher.update(bytes);
}

interface LayerOptions {
  /** H(A1), which both ends derive from the password and the nonces. */
  secret: Buffer;
  side: "client" | "server";
  /** Absent at `integrity`. */
  cipher: CipherName | undefined;
  maxPlainBytes: number;
}

export function digestLayer({ secret, side, cipher, maxPlainBytes }: LayerOptions): SecurityLayer {
  const isPadded = cipher === "3des";

  function direction(from: string, to: string, create: Parameters<typeof tripleDes>[1]) {
    const signingKey = md5(secret, `Digest session key to ${from}-to-${to} signing key magic constant`);
    const sealingKey = md5(secret, `Digest H(A1) to ${from}-to-${to} sealing key magic constant`);
    let sequence = 0;
    return {
      transform: cipher && (cipher === "rc4" ? rc4(sealingKey) : tripleDes(sealingKey, create)),
      sign(message: Buffer): { mac: Buffer; trailer: Buffer } {
        const trailer = Buffer.of(0, 1, 0, 0, 0, 0);
        trailer.writeUInt32BE(sequence++ >>> 0, 2);
        const mac = createHmac("md5", signingKey).update(trailer.subarray(2)).update(message).digest();
        return { mac: mac.subarray(0, MAC_BYTES), trailer };
      },
    };
  }
  const peer = side === "client" ? "server" : "client";
  const outgoing = direction(side, peer, createCipheriv);
  const incoming = direction(peer, side, createDecipheriv);

  return {
    maxPlainBytes,
    wrap(plain) {
      const { mac, trailer } = outgoing.sign(plain);
      if (!outgoing.transform) return Buffer.concat([plain, mac, trailer]);
      const padding = isPadded ? DES_BLOCK_BYTES - ((plain.length + MAC_BYTES) % DES_BLOCK_BYTES) : 0;
      return Buffer.concat([
        outgoing.transform(Buffer.concat([plain, Buffer.alloc(padding, padding), mac])),
        trailer,
      ]);
    },
    unwrap(wrapped) {
      const sealed = wrapped.subarray(0, -TRAILER_BYTES);
      if (sealed.length < MAC_BYTES || (isPadded && sealed.length % DES_BLOCK_BYTES !== 0)) throw tampered();
      const body = incoming.transform?.(sealed) ?? sealed;
      const macAt = body.length - MAC_BYTES;
      const padding = isPadded ? (body[macAt - 1] as number) : 0;
      const plain = body.subarray(0, Math.max(macAt - padding, 0));
      const { mac, trailer } = incoming.sign(plain);
      const isIntact =
        timingSafeEqual(mac, body.subarray(macAt)) &&
        trailer.equals(wrapped.subarray(sealed.length)) &&
        body.subarray(plain.length, macAt).every((byte) => byte === padding);
      if (!isIntact) throw tampered();
      return plain;
    },
  };
}
