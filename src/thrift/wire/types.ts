import { HowdahError } from "../../base/errors.ts";

export type ThriftProtocol = "compact" | "binary";

/** The types of values, as the binary protocol numbers them. */
export const Type = {
  stop: 0,
  bool: 2,
  byte: 3,
  double: 4,
  i16: 6,
  i32: 8,
  i64: 10,
  binary: 11,
  struct: 12,
  map: 13,
  set: 14,
  list: 15,
  uuid: 16,
} as const;

/** The types in the order in which the compact protocol numbers them. It has one for true and one for false. */
export const COMPACT_TYPES: readonly number[] = [
  Type.stop,
  Type.bool,
  Type.bool,
  Type.byte,
  Type.i16,
  Type.i32,
  Type.i64,
  Type.double,
  Type.binary,
  Type.list,
  Type.set,
  Type.map,
  Type.struct,
  Type.uuid,
];

/** What a message starts with. `unversioned` is the binary protocol as old libraries write it. */
export const FirstByte = { compact: 0x82, binary: 0x80, unversioned: 0 } as const;
export const VERSION = 1;

export const MessageKind = { call: 1, reply: 2, exception: 3 } as const;

export interface MessageHeader {
  readonly name: string;
  readonly kind: number;
  /** A reply has that of its call. */
  readonly serial: number;
}

export function malformed(problem: string): HowdahError {
  return new HowdahError("ERR_MALFORMED", `Malformed Thrift data: ${problem}.`);
}
