/**
 * Thrift's framed transport, and the SASL steps that come before it under Kerberos:
 *
 *     frame  | int32 length | one message |
 *     step   | status | int32 length | data |
 *
 * The errors here complete the sentence "The peer ...".
 */
import type { ByteQueue } from "../../base/byte-queue.ts";
import { HowdahError } from "../../base/errors.ts";
import { refuseHttp, refuseTls, wrongProtocol } from "../../net/wrong-protocol.ts";
import { FirstByte } from "./types.ts";

const MIN_MESSAGE_BYTES = 5;
/** Above the largest ticket that Active Directory issues. */
const MAX_STEP_BYTES = 128 * 1024;
const FIRST_BYTES: readonly number[] = Object.values(FirstByte);

export const SaslStatus = { start: 1, ok: 2, bad: 3, error: 4, complete: 5 } as const;

export interface SaslStep {
  readonly status: number;
  readonly data: Buffer;
}

const isSaslStatus = (byte: number): boolean => byte >= SaslStatus.start && byte <= SaslStatus.complete;

/** The message of the next frame, if all of it has arrived. */
export function takeFrame(input: ByteQueue, maxBytes: number): Buffer | undefined {
  if (input.length < 5) return undefined;
  const start = input.peek(5);
  const length = start.readInt32BE();
  const isMessage = length >= MIN_MESSAGE_BYTES && FIRST_BYTES.includes(start.readUInt8(4));
  if (!isMessage || length > maxBytes) refuseOtherProtocols(start);
  if (!isMessage) {
    throw wrongProtocol(
      isSaslStatus(start.readUInt8())
        ? "uses Kerberos, and this end does not. Set kerberos alike at both ends."
        : "does not speak Thrift. Check the port, and that it does not use Avro RPC.",
    );
  }
  if (length > maxBytes) throw tooLarge("frame", maxBytes, "Send less at a time.");
  if (input.length < 4 + length) return undefined;
  input.skip(4);
  return input.take(length);
}

/** The next step, if all of it has arrived. */
export function takeSaslStep(input: ByteQueue): SaslStep | undefined {
  if (input.length < 5) return undefined;
  const start = input.peek(5);
  const [status, length] = [start.readUInt8(), start.readUInt32BE(1)];
  if (!isSaslStatus(status)) {
    refuseOtherProtocols(start);
    throw wrongProtocol("does not use Kerberos, and this end does. Set kerberos alike at both ends.");
  }
  if (length > MAX_STEP_BYTES) throw tooLarge("SASL step", MAX_STEP_BYTES, "Check the port.");
  if (input.length < 5 + length) return undefined;
  input.skip(5);
  return { status, data: input.take(length) };
}

export function encodeSaslStep(status: number, data: Uint8Array | string): Buffer {
  const step = Buffer.concat([Buffer.of(status, 0, 0, 0, 0), Buffer.from(data)]);
  step.writeInt32BE(step.length - 5, 1);
  return step;
}

function refuseOtherProtocols(start: Buffer): void {
  refuseHttp(start, "Thrift");
  refuseTls(start);
  if (start[0] === FirstByte.compact || start[0] === FirstByte.binary)
    throw wrongProtocol("speaks Thrift with no frames. Use Thrift's framed transport there.");
}

function tooLarge(what: string, limit: number, advice: string): HowdahError {
  return new HowdahError("ERR_TOO_LARGE", `sent a ${what} over the limit of ${limit} bytes. ${advice}`);
}
