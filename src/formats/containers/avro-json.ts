/** Avro's binary encoding straight to its JSON encoding, with numbers and escapes as Java writes them. */

import { overLimit } from "../input.ts";
import { inHashOrder } from "../java/hash-order.ts";
import { formatDouble, formatFloat } from "../java/numbers.ts";
import { type AvroBlock, zigzag } from "./avro-block.ts";
import type { AvroSchema } from "./avro-schema.ts";

/** Escaping can make a text six times as long, which a string must still hold. */
const MAX_TEXT_LENGTH = 64 * 1024 * 1024;

/** Reads the next record of a block. */
export function avroJson(block: AvroBlock, root: AvroSchema): string {
  // Names are repeated for each value, so a few bytes can stand for any amount of text.
  let length = 0;
  function quoted(text: string): string {
    length += text.length;
    if (length > MAX_TEXT_LENGTH) throw overLimit("a record", "64 MiB of names and strings");
    return quote(text);
  }

  function json(schema: AvroSchema, depth: number): string {
    block.count(depth);
    switch (schema.type) {
      case "record":
        return `{${schema.fields.map(({ name, type }) => `${quoted(name)}:${json(type, depth + 1)}`)}}`;
      case "union": {
        const branch = block.choose(schema.branches);
        if (branch.type === "null") return "null";
        return `{${quoted("name" in branch ? branch.name : branch.type)}:${json(branch, depth + 1)}}`;
      }
      case "array": {
        const items: string[] = [];
        block.items(() => items.push(json(schema.items, depth + 1)));
        return `[${items}]`;
      }
      case "map": {
        const entries: { key: Buffer; value: string }[] = [];
        block.items(() => entries.push({ key: block.sized(), value: json(schema.values, depth + 1) }));
        const ordered = inHashOrder(entries, ({ key }) => Int8Array.from(key), entries.length);
        return `{${ordered.map(({ key, value }) => `${quoted(key.toString())}:${value}`)}}`;
      }
      case "null":
        return "null";
      case "boolean":
        return String(block.byte() === 1);
      case "int":
      case "long":
        return String(zigzag(block));
      case "float":
        return quoteUnlessFinite(formatFloat(block.take(4).readFloatLE()));
      case "double":
        return quoteUnlessFinite(formatDouble(block.take(8).readDoubleLE()));
      case "string":
        return quoted(block.sized().toString());
      case "bytes":
        return quoted(block.sized().toString("latin1"));
      case "enum":
        return quoted(block.choose(schema.symbols));
      case "fixed":
        return quoted(block.take(schema.size).toString("latin1"));
    }
  }
  return json(root, 0);
}

/** Java writes its escapes in capitals, and a character beyond 16 bits as two of them. */
function quote(text: string): string {
  return JSON.stringify(text).replace(/\\\\|\\u(....)|[\ud800-\udfff]/g, (match, digits?: string) =>
    match === "\\\\" ? match : `\\u${(digits ?? match.charCodeAt(0).toString(16)).toUpperCase()}`,
  );
}

function quoteUnlessFinite(number: string): string {
  return /\d/.test(number) ? number : `"${number}"`;
}
