import { messageOf } from "../../base/errors.ts";
import { dateParser } from "../../formats/java/dates/parse.ts";
import { defineInterceptor } from "../contracts/interceptor.ts";
import { names, pattern, text } from "../keys/keys.ts";
import { HeaderSetter, type HeaderValue } from "./edit.ts";
import { searchingBodies } from "./search.ts";

const PREFIX = "org.apache.flume.interceptor.RegexExtractorInterceptor";
const MILLIS = `${PREFIX}MillisSerializer`;
const isPlain = (type = "default"): boolean =>
  type.toLowerCase() === "default" || type === `${PREFIX}PassThroughSerializer`;

export default defineInterceptor({
  summary: "Copies the groups of the first match in the body into headers.",
  keys: {
    regex: pattern("What to look for in the body, which is read as UTF-8."),
    serializers: names("List a serializer for each group, in order."),
    "serializers.*": text(
      `\`NAME.name\` is a serializer's header. With \`NAME.type\` set to \`${MILLIS}\`, the group is a date in the Joda pattern \`NAME.pattern\`, and the header gets its milliseconds.`,
    ),
  },
  check({ regex, serializers, "serializers.*": values }, section): void {
    const unusable = regex.problemOfGroups(serializers.map((_, index) => index + 1));
    if (unusable) section.error("regex", `is a pattern in which ${unusable}.`);
    for (const name of serializers) {
      const error = (key: string, message: string): void =>
        section.error(`serializers.${name}.${key}`, message);
      const [type, datePattern] = [values.get(`${name}.type`), values.get(`${name}.pattern`)];
      if (!values.has(`${name}.name`)) error("name", "is missing. Give the header to set.");
      if (isPlain(type)) continue;
      if (type !== MILLIS)
        error("type", `is ${JSON.stringify(type)}, a Java class that howdah does not have.`);
      else if (datePattern === undefined) error("pattern", "is missing. Give the pattern of the date.");
      try {
        dateParser(datePattern ?? "");
      } catch (cause) {
        error("pattern", `is ${JSON.stringify(datePattern)}, ${messageOf(cause)}.`);
      }
    }
  },
  explain({ regex, serializers, "serializers.*": values }, { body }) {
    const match = regex.find(body.toString());
    const unset = serializers
      .filter((_, slot) => match?.[slot + 1] === undefined)
      .map((name) => values.get(`${name}.name`));
    if (unset.length === 0) return undefined;
    const text = match
      ? `The match of ${regex.text} has no group for ${unset.join(", ")}.`
      : `Its body does not match ${regex.text}, so it does not set ${unset.join(", ")}.`;
    return { text, isWarning: true };
  },
  open({ regex, serializers, "serializers.*": values }, { report }) {
    const datePatterns = serializers.map((name) =>
      isPlain(values.get(`${name}.type`)) ? undefined : values.get(`${name}.pattern`),
    );
    const parsers = datePatterns.map((datePattern) =>
      datePattern === undefined ? undefined : dateParser(datePattern),
    );
    const setter = new HeaderSetter(
      serializers.map((name) => values.get(`${name}.name`) as string),
      false,
    );
    let hasWarned = false;

    /** Dates are read here, since a group keeps its whole line in memory. One that cannot be read stays text. */
    function search(body: string): (HeaderValue | undefined)[] | undefined {
      const match: (string | number | undefined)[] | undefined = regex.find(body);
      if (!match) return undefined;
      match[0] = undefined;
      for (let slot = 0; slot < parsers.length; slot++) {
        const group = match[slot + 1];
        if (typeof group === "string") match[slot + 1] = parsers[slot]?.(group) ?? group;
      }
      return match;
    }

    function noteBadDate(date: string, datePattern: string): void {
      report.count("GenericProcessingFail");
      if (!hasWarned)
        report.warn(
          `${JSON.stringify(date.slice(0, 80))} is not a date like ${datePattern}. Such events go on without the header, and are counted in GenericProcessingFail.`,
        );
      hasWarned = true;
    }

    return searchingBodies({
      pattern: regex,
      search,
      apply(batch, isKept, matches, outcomes) {
        function valueFor(index: number, slot: number): HeaderValue | undefined {
          const value = matches[index]?.[slot + 1];
          const datePattern = datePatterns[slot];
          if (datePattern === undefined || typeof value !== "string") return value;
          noteBadDate(value, datePattern);
          outcomes.failed(index);
          return undefined;
        }
        return setter.apply(batch, { isKept, valueFor, ...outcomes });
      },
    });
  },
});
