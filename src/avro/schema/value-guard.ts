import type { Type, types } from "avsc";
import { HowdahError } from "../../base/errors.ts";
import { type AvroReader, malformed } from "../wire/binary.ts";

const MAX_DEPTH = 200;
const MAX_VALUES = 4_000_000;

/**
 * Moves past one value, and refuses it unless avsc can decode it safely. avsc trusts every count, so five
 * bytes can exhaust the heap. Nulls and records take no bytes, so values have a budget of their own.
 */
export function skipValue(reader: AvroReader, root: Type): void {
  const maxValues = Math.min(MAX_VALUES, 100_000 + 16 * reader.remaining);
  let values = 0;

  function skip(type: Type, depth: number): void {
    if (depth > MAX_DEPTH) throw tooLarge(`is nested over ${MAX_DEPTH} deep`);
    if (++values > maxValues) throw tooLarge(`holds over ${maxValues} values`);
    switch (type.typeName) {
      case "record":
      case "error":
        for (const field of (type as types.RecordType).fields) skip(field.type, depth + 1);
        break;
      case "union:wrapped":
      case "union:unwrapped": {
        const branches = (type as types.UnwrappedUnionType).types;
        skip(branches[reader.index(branches.length)] as Type, depth + 1);
        break;
      }
      case "array":
        skipBlocks(reader, () => skip((type as types.ArrayType).itemsType, depth + 1));
        break;
      case "map":
        skipBlocks(reader, () => {
          reader.skipBytes();
          skip((type as types.MapType).valuesType as Type, depth + 1);
        });
        break;
      default:
        skipScalar(reader, type);
    }
  }
  skip(root, 0);
}

/** avsc skips a block by its stated size and reads one by its items, so the two must agree. */
function skipBlocks(reader: AvroReader, skipItem: () => void): void {
  for (let count = reader.int(); count !== 0; count = reader.int()) {
    const size = count < 0 ? reader.int() : undefined;
    const start = reader.position;
    for (let left = Math.abs(count); left > 0; left--) skipItem();
    if (size !== undefined && size !== reader.position - start) throw malformed("a block's size is wrong");
  }
}

const WIDTHS: Record<string, number> = { null: 0, boolean: 1, float: 4, double: 8 };

function skipScalar(reader: AvroReader, type: Type): void {
  const { typeName } = type;
  if (typeName === "string" || typeName === "bytes") reader.skipBytes();
  else if (typeName === "enum") reader.index((type as types.EnumType).symbols.length);
  else if (typeName === "int" || typeName === "abstract:long") reader.int();
  else reader.skip(WIDTHS[typeName] ?? (type as types.FixedType).size);
}

function tooLarge(problem: string): HowdahError {
  return new HowdahError("ERR_TOO_LARGE", `The Avro message ${problem}, which is the limit.`);
}
