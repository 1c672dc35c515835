import { HowdahError } from "../../base/errors.ts";
import { requireVersion } from "../../journal/format.ts";

export const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;

/** Reads a cursor that is a JSON object with a version. Files are cut and skipped by it, so it must be whole. */
export function parseJsonCursor<T>(
  what: string,
  text: string,
  knownVersion: number,
  isWhole: (fields: Partial<T>) => boolean,
): T {
  const damaged = (): HowdahError =>
    new HowdahError("ERR_DAMAGED", `${what} is damaged. Check the disk, and restore its folder from a copy.`);
  let parsed: { version?: unknown } | null;
  try {
    parsed = JSON.parse(text);
  } catch {
    throw damaged();
  }
  if (typeof parsed?.version !== "number") throw damaged();
  const { version, ...fields } = parsed;
  requireVersion(what, version, knownVersion);
  if (!isWhole(fields)) throw damaged();
  return fields as T;
}
