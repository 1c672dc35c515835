import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "./support/temp.ts";

test("the lint rejects circles and imports across layers, and nothing else", () => {
  const root = tempDir();
  const files = {
    "base/a.ts": 'import type { B } from "./b.ts";',
    "base/b.ts": 'export const load = () => import("./c.ts");',
    "base/c.ts": 'export * from "./a.ts";',
    "agent/contracts/sink.ts": 'import type { Exit } from "../aside/exit.ts";',
    "agent/hop/link.ts": 'import "../../avro/options.ts";',
    "agent/sinks/files/stores/local.ts": 'import "../append/file.ts";',
    "agent/sinks/null.ts":
      'import "../channels/memory.ts"; import "../keys/keys.ts"; import "../../base/a.ts";',
    "agent/runtime/flow.ts": 'import "../sinks/null.ts"; import "../../base/a.ts";',
  };
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const { status, stderr } = spawnSync(
    process.execPath,
    ["--import", "tsx", "scripts/check-layers.ts", root],
    { encoding: "utf8" },
  );
  expect(
    stderr
      .replaceAll(`${root}/`, "")
      .split("\n")
      .filter((line) => line.includes(".ts")),
  ).toEqual([
    "Import circle: base/a.ts -> base/b.ts -> base/c.ts -> base/a.ts",
    "agent/contracts/sink.ts: agent/contracts/ may not import agent/aside/exit.ts",
    "agent/hop/link.ts: agent/ may not import avro/options.ts",
    "agent/sinks/files/stores/local.ts: agent/sinks/files/stores/ may not import agent/sinks/files/append/file.ts",
    "agent/sinks/null.ts: agent/sinks/ may not import agent/channels/memory.ts",
  ]);
  expect(status).toBe(1);
});
