/** The parser of `syslogtcp` and `syslogudp`: a message that fits no format keeps its whole text as its body. */
import { isIPv6 } from "node:net";
import { messageOf } from "../../../base/errors.ts";
import { dateParser } from "../../../formats/java/dates/parse.ts";
import { JavaPattern, PatternTimeout } from "../../../formats/java/regex/pattern.ts";
import type { CheckedSection } from "../../contracts/component.ts";
import { Key, pattern, replacement, type Settings } from "../../keys/keys.ts";
import {
  bodyOf,
  type KeptFields,
  priorityHeaders,
  STATUS,
  type SyslogEvent,
  type SyslogParser,
} from "./message.ts";
import { ISO_TIME, isoTime, YEARLESS_TIME, yearlessTime } from "./times.ts";

/** Groups 1 to 5 are the priority, version, time, host and text. */
type Groups = (string | undefined)[];

interface Format {
  readonly encoding: "latin1" | "utf8";
  timeOf(text: string): number | undefined;
}

const TIME = `(${ISO_TIME}|${YEARLESS_TIME})|-`;
const HEADER = new RegExp(`^<(\\d{1,3})>(\\d)?[ \t]?(?:${TIME})(?:[ \t]([^ \t]+)[ \t](.*)$|(?=[ \t:]))`, "s");

/** It reads a character for each byte, and so leaves a body's bytes as they are. */
const BUILT_IN: Format = {
  encoding: "latin1",
  timeOf: (time) => (/^\d/.test(time) ? isoTime(time, "local") : yearlessTime(time, "local")),
};

function matchBuiltIn(line: string): Groups | undefined {
  const groups: Groups | null = HEADER.exec(line);
  if (!groups) return undefined;
  const [, , version, time, host] = groups;
  if (host === "-") return groups.with(4, undefined);
  if (host !== undefined && isHost(host, version)) return groups;
  // Local programs leave the host out. The time is still read, and the body is the whole message.
  return time === undefined ? undefined : groups.slice(0, 4);
}

/** RFC 5424 always has a host. Otherwise, a word such as `su:` or `cron[7]:` is the start of the text. */
function isHost(word: string, version: string | undefined): boolean {
  if (version !== undefined) return /^[!-~]+$/.test(word);
  return /^\w[\w.@-]*$/.test(word) || isIPv6(word.replace(/^\[(.*)\]$/, "$1"));
}

export const formatKeys = {
  "format.regex": new Key({
    ...pattern(
      "A format of your own, tried first. Its groups are the priority, version, time, host and text.",
    ).spec,
    parse: (value) => new JavaPattern(`\\A(?:${value})\\z`),
  }).optional(),
  "format.search": pattern("What to replace in that format's time.").optional(),
  "format.replace": replacement("What to replace it with.").optional(),
  "format.dateFormat": new Key({
    help: "The pattern of that time, for the `timestamp` header.",
    expects: "a date pattern",
    parse: (value) => dateParser(value.replace(/('[^']*')|X+/g, (_, quoted) => quoted ?? "Z")),
  }).optional(),
};

type FormatSettings = Settings<typeof formatKeys>;

export function formatKeysInUse(settings: Partial<FormatSettings>): Record<string, boolean> {
  return { "format.*": settings["format.regex"] !== undefined, "format.regex": true };
}

export function checkFormat(settings: FormatSettings, section: CheckedSection): void {
  for (const key of ["format.search", "format.replace", "format.dateFormat"] as const) {
    if (settings[key] && !settings["format.regex"]) section.warn(key, "is ignored without format.regex.");
  }
  const unusable = settings["format.regex"]?.problemOfGroups([1, 2, 3, 4, 5]);
  if (unusable) section.error("format.regex", `is a pattern in which ${unusable}.`);
  try {
    ownFormat(settings);
  } catch (error) {
    section.error("format.replace", `is a replacement ${messageOf(error)}.`);
  }
}

function ownFormat(settings: FormatSettings): Format {
  const search = settings["format.regex"] && settings["format.search"];
  const replace = search?.replacer(settings["format.replace"] ?? "");
  return { encoding: "utf8", timeOf: (time) => settings["format.dateFormat"]?.(replace?.(time) ?? time) };
}

export function patternParser(settings: FormatSettings & { keepFields: KeptFields }): SyslogParser {
  const { keepFields, "format.regex": regex } = settings;
  const own = ownFormat(settings);

  function parse(message: Buffer, ownGroups: Groups | undefined): SyslogEvent {
    const lineEnd = endOfFirstLine(message);
    const line = message.toString(BUILT_IN.encoding, 0, lineEnd);
    const digits = /^<(\d{1,3})>/.exec(line)?.[1];
    const headers = priorityHeaders(Number(digits ?? 0));
    if (digits === undefined) return { headers: headers.set(STATUS, "Invalid"), body: message };
    const { encoding, timeOf } = ownGroups ? own : BUILT_IN;
    const groups = ownGroups ?? matchBuiltIn(line) ?? [];
    const [, priority, version, timestamp, hostname, text = ""] = groups;
    const time = timestamp === undefined ? undefined : timeOf(timestamp);
    if (priority) headers.set("priority", priority);
    if (version) headers.set("version", version);
    if (time !== undefined) headers.set("timestamp", String(time));
    if (hostname) headers.set("host", hostname);
    if (keepFields === "all" || groups.length < 6) return { headers, body: message };
    const body = Buffer.from(bodyOf({ priority, version, timestamp, hostname, text }, keepFields), encoding);
    if (body.length === 0) return { headers, body: message };
    return {
      headers,
      body: lineEnd < message.length ? Buffer.concat([body, message.subarray(lineEnd)]) : body,
    };
  }

  return async (messages) => {
    const firstLineOf = (message: Buffer): string => message.toString("utf8", 0, endOfFirstLine(message));
    const matches = await regex?.each(messages.map(firstLineOf), (line) => regex.find(line));
    return (index) => {
      const match = matches?.[index];
      try {
        return match instanceof PatternTimeout ? match : parse(messages[index] as Buffer, match);
      } catch (error) {
        if (error instanceof PatternTimeout) return error;
        throw error;
      }
    };
  };
}

/** A datagram or a counted message may have more lines, which no format need allow for. */
function endOfFirstLine(message: Buffer): number {
  const newline = message.indexOf(0x0a);
  return newline < 0 ? message.length : newline - Number(message[newline - 1] === 0x0d);
}
