/** The parser of `syslogtcp` and `syslogudp`: a message that fits no format keeps its whole text as its body. */
import { dateParser } from "../../../formats/java-dates/parse.ts";
import { JavaPattern } from "../../../formats/java-regex.ts";
import { messageOf } from "../../../rpc/errors.ts";
import { Key, pattern, replacement, type Settings } from "../../config/keys.ts";
import type { Section } from "../../config/section.ts";
import { bodyOf, type KeptFields, priorityHeaders, STATUS, type SyslogParser } from "./message.ts";
import { isoTime, yearlessTime } from "./times.ts";

interface Format {
  /** The built-in formats read a character for each byte, and so leave a body's bytes as they are. */
  readonly encoding: "latin1" | "utf8";
  /** Groups 1 to 5 are the priority, version, time, host and text. */
  match(message: string): (string | undefined)[] | null | undefined;
  timeOf(text: string): number | undefined;
}

const START = /^<(\d{1,3})>(\d)?[ \t]?/.source;
const HOST = /\w[\w.@-]*/.source;
const ISO_TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,6})?(?:[+-]\d\d:\d\d|Z)?/.source;
const YEARLESS_TIME = /[A-Z][a-z]{2}[ \t]{1,2}\d\d?[ \t]\d\d:\d\d:\d\d/.source;
const RFC_5424 = new RegExp(`${START}(?:(${ISO_TIME})|-)[ \t](?:(${HOST})|-)[ \t](.*)$`);
const RFC_3164 = new RegExp(`${START}(${YEARLESS_TIME})[ \t](${HOST})[ \t](.*)$`);

const BUILT_IN: Format[] = [
  { encoding: "latin1", match: (message) => RFC_5424.exec(message), timeOf: isoTime },
  {
    encoding: "latin1",
    match: (message) => RFC_3164.exec(message),
    timeOf: (time) => yearlessTime(time, "local"),
  },
];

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

export function checkFormat(settings: FormatSettings, section: Pick<Section, "error" | "warn">): void {
  for (const key of ["format.search", "format.replace", "format.dateFormat"] as const) {
    if (settings[key] && !settings["format.regex"]) section.warn(key, "is ignored without format.regex.");
  }
  try {
    ownFormats(settings);
  } catch (error) {
    section.error("format.replace", `is a replacement ${messageOf(error)}.`);
  }
}

function ownFormats(settings: FormatSettings): Format[] {
  const { "format.regex": regex, "format.dateFormat": parseTime } = settings;
  if (!regex) return [];
  const replace = settings["format.search"]?.replacer(settings["format.replace"] ?? "");
  const timeOf = (time: string): number | undefined => parseTime?.(replace?.(time) ?? time);
  return [{ encoding: "utf8", match: (message) => regex.find(message), timeOf }];
}

export function patternParser(settings: FormatSettings & { keepFields: KeptFields }): SyslogParser {
  const formats = [...ownFormats(settings), ...BUILT_IN];
  const { keepFields } = settings;
  return (message, isCut) => {
    const digits = /^<(\d{1,3})>/.exec(message.toString("latin1", 0, 5))?.[1];
    const headers = priorityHeaders(Number(digits ?? 0));
    if (digits === undefined) return { headers: headers.set(STATUS, "Invalid"), body: message };
    if (isCut) headers.set(STATUS, "Incomplete");
    for (const { encoding, match, timeOf } of formats) {
      const groups = match(message.toString(encoding));
      if (!groups) continue;
      const [, priority, version, timestamp, hostname, text = ""] = groups;
      const time = timestamp === undefined ? undefined : timeOf(timestamp);
      if (priority) headers.set("priority", priority);
      if (version) headers.set("version", version);
      if (time !== undefined) headers.set("timestamp", String(time));
      if (hostname) headers.set("host", hostname);
      if (keepFields === "all" || groups.length < 6) break;
      const body = bodyOf({ priority, version, timestamp, hostname, text }, keepFields);
      return { headers, body: body === "" ? message : Buffer.from(body, encoding) };
    }
    return { headers, body: message };
  };
}
