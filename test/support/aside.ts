import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { decodeRecord } from "../../src/agent/aside/record.ts";

/** The records in the finished files of a local folder and of those below it, oldest first. */
export function recordsIn(folder) {
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
  return names
    .filter((name) => /\.aside(\.jsonl)?$/.test(name))
    .sort()
    .flatMap((name) => readFileSync(join(folder, name), "utf8").split("\n").slice(0, -1))
    .map((line) => decodeRecord(line, folder));
}
