import { messageOf } from "../../base/errors.ts";
import { dateParser } from "../../formats/java/dates/parse.ts";
import { systemZone, type Zone } from "../../formats/java/dates/zone.ts";
import type { ByteSpan } from "../../formats/spans/span.ts";
import { LogTimes } from "../../formats/spans/times.ts";
import { defineInterceptor } from "../contracts/interceptor.ts";
import { flag, Key, refuse, text } from "../keys/keys.ts";
import { timeZone } from "../keys/time-zone.ts";
import { copyingJsonFields } from "./json-headers.ts";

const NAMED_FORMATS = ["auto", "iso8601", "seconds", "milliseconds", "microseconds", "nanoseconds"] as const;
const EXPECTS = `${NAMED_FORMATS.join(", ")} or a Joda pattern`;

type TimeFormat = (typeof NAMED_FORMATS)[number] | { readonly pattern: string };

function parseTimeFormat(value: string): TimeFormat {
  const named = NAMED_FORMATS.find((name) => name === value.toLowerCase().replace(/[ _-]/, ""));
  if (named) return named;
  try {
    dateParser(value);
    return { pattern: value };
  } catch (cause) {
    return refuse(`${messageOf(cause)}. Use ${EXPECTS}`);
  }
}

export default defineInterceptor({
  summary: "Sets headers from the fields of a body that is a JSON object.",
  keys: {
    "headers.*": text(
      "The field that gives the header of this name, such as `kubernetes.labels.app`. The header `timestamp` gets a time, in milliseconds.",
    ),
    timeFormat: new Key({
      help: "How the field for `timestamp` is written. `auto` takes ISO 8601, and numbers whose size shows their unit.",
      expects: EXPECTS,
      parse: parseTimeFormat,
    }).default("auto"),
    timeZone: timeZone("The zone of times that name none, if not this machine's.").optional(),
    preserveExisting: flag("Whether a header that is there stays.").default(false),
  },
  check({ "headers.*": paths }, section): void {
    if (paths.size === 0) {
      section.error("headers.*", "is missing. Name a header and its field, as in headers.timestamp = time.");
    }
    for (const key of paths.has("timestamp") ? [] : ["timeFormat", "timeZone"]) {
      if (section.has(key)) section.warn(key, "has no effect without headers.timestamp.");
    }
  },
  explain({ "headers.*": paths }, _before, after) {
    const unset = [...paths].filter(([header]) => !after?.headers.has(header));
    const text = unset.map(
      ([header, field]) => `Its body has no value at ${field}, so it does not set ${header}.`,
    );
    return unset.length > 0 ? { text: text.join(" "), isWarning: true } : undefined;
  },
  open({ "headers.*": paths, timeFormat, timeZone, preserveExisting }, { report }) {
    const warned = new Set<string>();
    return copyingJsonFields({
      paths,
      preserveExisting,
      timeOf: timeReader(timeFormat, timeZone?.zone ?? systemZone),
      onFailure(problem): void {
        report.count("GenericProcessingFail");
        if (warned.has(problem)) return;
        warned.add(problem);
        report.warn(
          `${problem} Such events go on without the header, and are counted in GenericProcessingFail.`,
        );
      },
    });
  },
});

function timeReader(format: TimeFormat, zone: Zone): (text: ByteSpan) => number | undefined {
  if (typeof format === "object") {
    const parse = dateParser(format.pattern, zone);
    return (text) => parse(text.toString());
  }
  const times = new LogTimes(zone);
  if (format === "auto") return (text) => (times.read(text) ? times.milliseconds : undefined);
  if (format === "iso8601") return (text) => (times.readIso(text) ? times.milliseconds : undefined);
  return (text) => (times.readEpoch(text, format) ? times.milliseconds : undefined);
}
