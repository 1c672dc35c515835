/** What the two SASL mechanisms have in common. */
import { HowdahError } from "../../base/errors.ts";
import { AuthenticationError } from "./errors.ts";
import type { Protection } from "./options.ts";

/** Signs, or signs and encrypts, the messages that follow a handshake. Each direction counts its messages. */
export interface SecurityLayer {
  /** The most that the peer takes in one `wrap`. */
  readonly maxPlainBytes: number;
  wrap(plain: Buffer): Buffer;
  /** Throws `ERR_INTEGRITY` unless this is the peer's next message, unchanged. */
  unwrap(wrapped: Buffer): Buffer;
}

export interface Agreement {
  readonly protection: Protection;
  /** Absent at `authentication`. */
  readonly layer: SecurityLayer | undefined;
}

export const PROTECTIONS: readonly Protection[] = ["authentication", "integrity", "privacy"];
/** The size of a wrapping that both ends take unless they say otherwise. */
export const DEFAULT_BUFFER_BYTES = 65_536;
/** More than either mechanism adds to a message. */
const OVERHEAD_BYTES = 128;

export function protectionsOf(given: readonly Protection[] = ["authentication"]): readonly Protection[] {
  if (Array.isArray(given) && given.length > 0 && given.every((level) => PROTECTIONS.includes(level)))
    return given;
  throw new HowdahError(
    "ERR_INVALID_OPTION",
    `protection must list one or more of ${PROTECTIONS.join(", ")}.`,
  );
}

/** Our most preferred level among the peer's. */
export function chooseProtection(ours: readonly Protection[], theirs: readonly Protection[]): Protection {
  const level = ours.find((level) => theirs.includes(level));
  if (level) return level;
  const message = `It wants the protection ${theirs.join(" or ") || "of an unknown name"}, and this end is set to ${ours.join(" or ")}.`;
  throw new AuthenticationError("ERR_PROTECTION_MISMATCH", message);
}

export function plainBytesFor(bufferBytes: number): number {
  if (bufferBytes >= 2 * OVERHEAD_BYTES) return Math.min(bufferBytes, DEFAULT_BUFFER_BYTES) - OVERHEAD_BYTES;
  throw badHandshake(`its buffer of ${bufferBytes} bytes is too small`);
}

/** Wraps any number of bytes, in as many messages as the peer's buffer asks for. */
export function* wrapAll(layer: SecurityLayer, bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start < bytes.length; start += layer.maxPlainBytes)
    yield layer.wrap(bytes.subarray(start, start + layer.maxPlainBytes));
}

export function badHandshake(why: string): AuthenticationError {
  return new AuthenticationError("ERR_AUTHENTICATION", `The SASL handshake failed: ${why}.`);
}

export function tampered(): HowdahError {
  const message = "A protected message was altered, repeated or sent unprotected. Check the network path.";
  return new HowdahError("ERR_INTEGRITY", message);
}
