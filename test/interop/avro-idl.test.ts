import { join } from "node:path";
import { expect, test } from "vitest";
import { runJava } from "../../harness/peers/java.ts";
import { projectRoot } from "../../harness/process.ts";
import { readProtocol } from "../../src/avro/index.ts";

/** The named types by name, as the order of their definitions means nothing. */
function flattened(line) {
  const types = {};
  const { types: _, ...rest } = JSON.parse(line, (_key, value) => {
    if (!["record", "error", "enum", "fixed"].includes(value?.type)) return value;
    const { namespace, ...definition } = value;
    types[value.name] = [...(types[value.name] ?? []), definition].sort(
      (a, b) => a.fields?.length - b.fields?.length,
    );
    return value.name;
  });
  return JSON.parse(JSON.stringify({ ...rest, types }).replace(/example\.\w+\./g, ""));
}

test("Java reads the same protocol from IDL as howdah does", async () => {
  const file = join(projectRoot, "test/avro/idl/files/shop.avdl");
  const args = [file, JSON.stringify(await readProtocol(file))];
  const { code, stdout, stderr } = await runJava({ peer: "avro-idl", main: "AvroIdl", args });
  expect(code, stderr).toBe(0);
  const [java, ours] = stdout.trim().split("\n").map(flattened);
  expect(Object.keys(java.messages)).toHaveLength(5);
  expect(ours).toEqual(java);
});
