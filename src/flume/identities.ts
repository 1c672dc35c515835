/** The identities of a batch's events, as Avro call metadata. Java ignores it. */
import type { Metadata } from "../avro/wire/envelope.ts";
import { HowdahError } from "../base/errors.ts";

/** Its value is the epoch, the first sequence number and the lowest uncommitted one, with blanks between. */
const KEY = "howdah.events.1";

export interface Identities {
  readonly epoch: string;
  /** That of the first event. */
  readonly sequence: number;
  /** The sender has committed every event of the epoch below this, and will not send it again. */
  readonly lowest: number;
}

export function encodeIdentities({ epoch, sequence, lowest }: Identities): Metadata {
  return new Map([[KEY, Buffer.from(`${epoch} ${sequence} ${lowest}`)]]);
}

/** An agent's source has the same key in its replies. The value is how many events it takes in a call at most while a backlog waits. */
export function markAsAgent(replyMetadata: Map<string, Uint8Array>, catchUpSize: number): void {
  replyMetadata.set(KEY, Buffer.from(String(catchUpSize)));
}

export function isFromAgent(replyMetadata: Metadata | undefined): boolean {
  return replyMetadata?.has(KEY) ?? false;
}

/** It is 0 where a receiver does not tell. */
export function catchUpSizeIn(replyMetadata: Metadata | undefined): number {
  return Number.parseInt(Buffer.from(replyMetadata?.get(KEY) ?? []).toString(), 10) || 0;
}

export function decodeIdentities(metadata: ReadonlyMap<string, Buffer>): Identities | undefined {
  const value = metadata.get(KEY);
  if (!value) return undefined;
  const [, epoch, sequence, lowest] =
    /^([0-9a-f]{32}) (\d{1,15}) (\d{1,15})$/.exec(value.toString("latin1", 0, 100)) ?? [];
  if (epoch && Number(lowest) <= Number(sequence))
    return { epoch, sequence: Number(sequence), lowest: Number(lowest) };
  throw new HowdahError(
    "ERR_MALFORMED",
    `A batch has metadata under ${KEY} that no howdah sink writes. Leave that key out.`,
  );
}
