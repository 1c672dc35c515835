/** What a delegation token says. Its password is the issuer's signature of these bytes. */
import { sized, vlong, WritableReader } from "../../formats/java/writable.ts";
import { AuthenticationError } from "../../net/sasl/errors.ts";

export const DELEGATION_TOKEN_KIND = "HDFS_DELEGATION_TOKEN";
const VERSION = 0;

/** A name that does not apply is empty, and times are milliseconds since 1970. */
export interface DelegationIdentifier {
  readonly owner: string;
  readonly renewer: string;
  readonly realUser: string;
  readonly issueDate: number;
  readonly maxDate: number;
  readonly sequenceNumber: number;
  readonly masterKeyId: number;
}

export function encodeIdentifier(identifier: DelegationIdentifier): Buffer {
  const { owner, renewer, realUser, issueDate, maxDate, sequenceNumber, masterKeyId } = identifier;
  const numbers = [issueDate, maxDate, sequenceNumber, masterKeyId];
  return Buffer.concat([Buffer.of(VERSION), ...[owner, renewer, realUser].map(sized), ...numbers.map(vlong)]);
}

export function decodeIdentifier(bytes: Uint8Array): DelegationIdentifier {
  const reader = new WritableReader(bytes);
  try {
    if (reader.number() !== VERSION) throw new Error("It has another version.");
    return {
      owner: reader.text(),
      renewer: reader.text(),
      realUser: reader.text(),
      issueDate: reader.number(),
      maxDate: reader.number(),
      sequenceNumber: reader.number(),
      masterKeyId: reader.number(),
    };
  } catch (cause) {
    throw new AuthenticationError(
      "ERR_INVALID_TOKEN",
      "The delegation token cannot be read. Get a new one.",
      { cause },
    );
  }
}
