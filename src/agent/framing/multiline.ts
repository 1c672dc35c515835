import type { JavaPattern } from "../../formats/java/regex/pattern.ts";
import type { CheckedSection } from "../contracts/component.ts";
import { choice, integer, type Key, pattern, type Settings } from "../keys/keys.ts";
import { MAX_LINE_BYTES } from "./lines.ts";
import { type Continues, TRACES } from "./traces.ts";

/** What says whether a line belongs to the event before it. */
export type JoinRule =
  { readonly trace: () => Continues } | { readonly pattern: JavaPattern; readonly joinsIfFound: boolean };

export interface MultilineRules {
  readonly rule: JoinRule;
  readonly timeoutMs: number;
  readonly maxLines: number;
  readonly maxBytes: number;
}

type MultilineKeys = {
  multiline: Key<keyof typeof TRACES | undefined>;
  "multiline.startPattern": Key<JavaPattern | undefined>;
  "multiline.continuePattern": Key<JavaPattern | undefined>;
  "multiline.timeout": Key<number>;
  "multiline.maxLines": Key<number>;
  "multiline.maxBytes": Key<number>;
};

export const multilineKeys: MultilineKeys = {
  multiline: choice("Keeps that language's stack traces in one event, with the log line before them.", [
    "java",
    "python",
    "go",
  ]).optional(),
  "multiline.startPattern": pattern(
    "A line in which this is found starts an event, and any other joins the event before it.",
  ).optional(),
  "multiline.continuePattern": pattern(
    "A line in which this is found joins the event before it, and any other starts an event.",
  ).optional(),
  "multiline.timeout": integer("Milliseconds that an event waits for another line.", {
    min: 1,
    max: 2 ** 31 - 1,
  }).default(1000),
  "multiline.maxLines": integer("The most lines in an event. A longer one is split.", { min: 1 }).default(
    10_000,
  ),
  "multiline.maxBytes": integer("The most bytes in an event. A longer one is split at a line end.", {
    min: 1,
    max: MAX_LINE_BYTES,
  }).default(1024 * 1024),
};

const RULE_KEYS = ["multiline", "multiline.startPattern", "multiline.continuePattern"] as const;
const BOUND_KEYS = ["multiline.timeout", "multiline.maxLines", "multiline.maxBytes"] as const;

export function checkMultiline(settings: Settings<MultilineKeys>, section: CheckedSection): void {
  const [rule, ...others] = RULE_KEYS.filter((key) => settings[key] !== undefined);
  for (const key of others) section.error(key, `cannot be used with ${rule}. Keep one of the two.`);
  for (const key of rule ? [] : BOUND_KEYS) {
    if (String(settings[key]) === multilineKeys[key].spec.defaultText) continue;
    section.warn(key, `has no effect without one of ${RULE_KEYS.join(", ")}.`);
  }
}

/** Gives nothing if each line is an event. */
export function multilineOf(settings: Settings<MultilineKeys>): MultilineRules | undefined {
  const rule = ruleOf(settings);
  return (
    rule && {
      rule,
      timeoutMs: settings["multiline.timeout"],
      maxLines: settings["multiline.maxLines"],
      maxBytes: settings["multiline.maxBytes"],
    }
  );
}

/** What to log for a frame that `hasCut`. */
export function cutWarning(input: string, rules: MultilineRules | undefined, lineLimit = "8 MiB"): string {
  const events = rules ? ", or an event that reaches multiline.maxLines or multiline.maxBytes" : "";
  return `${input} has a line that reaches ${lineLimit}${events}. It becomes several events.`;
}

function ruleOf(settings: Settings<MultilineKeys>): JoinRule | undefined {
  const { multiline, "multiline.startPattern": starts, "multiline.continuePattern": continues } = settings;
  if (starts) return { pattern: starts, joinsIfFound: false };
  if (continues) return { pattern: continues, joinsIfFound: true };
  return multiline && { trace: TRACES[multiline] };
}
