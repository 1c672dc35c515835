/** Warnings of settings that are the user's choice or Flume's default, and that often are not what was meant. */
import { isAbsolute, resolve } from "node:path";
import type { CheckedSection } from "../contracts/component.ts";

/** Ends a warning. Each line is a key of the section, and its value. */
export function linesToWrite(section: CheckedSection, lines: Record<string, string | number>): string {
  const written = Object.entries(lines).map(
    ([key, value]) => `${section.nameOf(key)} = ${String(value).replaceAll("\\", "\\\\")}`,
  );
  return `Write: ${written.join(" and ")}`;
}

/** For a key whose paths hold what the agent must find again at its next start. */
export function warnIfRelative(section: CheckedSection, key: string, paths: string[], harm: string): void {
  if (paths.every((path) => isAbsolute(path))) return;
  const line = linesToWrite(section, { [key]: paths.map((path) => resolve(path)).join(",") });
  section.warn(key, `is a relative path. Started from another folder, the agent ${harm}. ${line}`);
}
