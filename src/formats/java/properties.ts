import { Properties } from "properties-file/parser";
import { HowdahError, messageOf } from "../../base/errors.ts";
import { readConfigFile } from "../config-file.ts";

export interface Property {
  readonly key: string;
  readonly value: string;
  /** The value with its backslashes, as the file has it. */
  readonly written: string;
  /** Where the entry starts, from 1. */
  readonly line: number;
}

const MAX_LINES = 100_000;

/** Reads Java's properties format. Entries come in file order, so the last of a repeated key wins in a map. */
export function parseProperties(text: string): Property[] {
  const lines = text.split(/\r\n?|\n/, MAX_LINES + 1);
  if (lines.length > MAX_LINES) throw new Error("it has over 100,000 lines, which is the limit for a config");
  if (text.includes("\0")) throw new Error("it has NUL bytes, as UTF-16 does. Save the file as UTF-8");
  try {
    return new Properties(text).getProperties().map(({ key, value, escapedValue, startingLineNumber }) => ({
      key,
      value,
      written: escapedValue,
      line: startingLineNumber,
    }));
  } catch (error) {
    // The parser's own message has no line, and quotes what may be part of a password.
    const at = lines.findIndex(hasBadUnicodeEscape);
    throw at < 0
      ? error
      : new Error(`line ${at + 1} has a malformed Unicode escape (\\uXXXX). Write a backslash as \\\\`);
  }
}

function hasBadUnicodeEscape(line: string): boolean {
  return !/^\s*[#!]/.test(line) && /\\u(?![\da-fA-F]{4})/.test(line.replaceAll("\\\\", " "));
}

/** Reads a properties file as UTF-8. */
export async function readProperties(path: string): Promise<Property[]> {
  try {
    return parseProperties(await readConfigFile(path));
  } catch (cause) {
    throw new HowdahError("ERR_PROPERTIES", `Cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}
