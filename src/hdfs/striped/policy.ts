import { HdfsError, type Operation } from "../errors.ts";
import type { Checksum } from "../proto/data-transfer.gen.ts";
import type { ErasureCodingPolicy as PolicyMessage } from "../proto/hdfs.gen.ts";

/** How a striped file's bytes are laid out and protected. */
export interface ErasureCodingPolicy {
  /** Such as `RS-6-3-1024k`. */
  readonly name: string;
  readonly id: number;
  /** `rs`, `xor` or `rs-legacy`, unless the cluster has codecs of its own. */
  readonly codec: string;
  readonly dataUnits: number;
  /** As many of a group's blocks may be lost. */
  readonly parityUnits: number;
  /** How many bytes go to one block before the next has its turn. */
  readonly cellSize: number;
}

/** A policy whose parity this client can work out. */
export type CodablePolicy = ErasureCodingPolicy & { readonly codec: "rs" | "xor" };

function builtIn(id: number, codec: string, dataUnits: number, parityUnits: number): ErasureCodingPolicy {
  const name = `${codec.toUpperCase()}-${dataUnits}-${parityUnits}-1024k`;
  return { name, id, codec, dataUnits, parityUnits, cellSize: 1024 * 1024 };
}

/** For these the NameNode sends only the id. */
const BUILT_IN = [
  builtIn(1, "rs", 6, 3),
  builtIn(2, "rs", 3, 2),
  builtIn(3, "rs-legacy", 6, 3),
  builtIn(4, "xor", 2, 1),
  builtIn(5, "rs", 10, 4),
];

/** A block's id has four bits for its place in the group. */
const MOST_BLOCKS = 16;

export function policyOf(
  { id, name, schema, cellSize }: PolicyMessage,
  operation: Operation,
): ErasureCodingPolicy {
  const known = BUILT_IN.find((policy) => policy.id === id);
  if (known) return { ...known };
  if (!name || !cellSize || !schema?.dataUnits || schema.dataUnits + schema.parityUnits > MOST_BLOCKS)
    throw new HdfsError(
      "ENOTSUP",
      operation,
      `The NameNode gave no usable erasure coding policy for id ${id}`,
    );
  const { codecName: codec, dataUnits, parityUnits } = schema;
  return { name, id, codec, dataUnits, parityUnits, cellSize };
}

export function isCodable(policy: ErasureCodingPolicy): policy is CodablePolicy {
  return policy.codec === "rs" || (policy.codec === "xor" && policy.parityUnits === 1);
}

/** A cell must end where a checksum does. */
export function isWritable(
  policy: ErasureCodingPolicy,
  { bytesPerChecksum }: Checksum,
): policy is CodablePolicy {
  return isCodable(policy) && policy.cellSize % bytesPerChecksum === 0;
}
