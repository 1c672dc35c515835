/** Reads one key's value, and finds what is wrong with the way it is written. */
import { codeOf, messageOf } from "../../base/errors.ts";
import { isSecretName, REDACTED } from "../../base/redact.ts";
import { type Key, refuse } from "../keys/keys.ts";
import { lostBackslash } from "./backslashes.ts";
import { beforeComment, COMMENT_ADVICE, commentIn } from "./comments.ts";
import type { Entry } from "./entries.ts";
import type { Problem } from "./problem.ts";
import type { Expansion } from "./substitute.ts";

/** Curly quotes are escaped: one such character would have V8 keep the bundle's whole source at two bytes each. */
const QUOTED = /^["'\u201c\u2018][^"'\u201c\u201d\u2018\u2019]*["'\u201d\u2019]$/;

export interface Finding {
  readonly severity: Problem["severity"];
  /** The entry that is at fault, which may be one that the key refers to. */
  readonly entry: Entry | undefined;
  /** Completes a sentence that starts with that entry's key. */
  readonly message: string;
}

export interface KeyReading {
  readonly value: unknown;
  /** False if the value is wrong, missing or unchecked. It is then the default, if there is one. */
  readonly isKnown: boolean;
  readonly findings: readonly Finding[];
}

type Spec = Key<unknown>["spec"];

const MAX_SHOWN = 300;

export function readKey(
  spec: Spec,
  entry: Entry | undefined,
  expand: (value: string) => Expansion,
): KeyReading {
  const fallback = (): unknown => (spec.defaultText === undefined ? undefined : spec.parse(spec.defaultText));
  const failed = (...findings: Finding[]): KeyReading => ({ value: fallback(), isKnown: false, findings });
  const expansion = attempt(() => expand(entry?.value ?? ""));
  const entries = entry ? [entry, ...("value" in expansion ? expansion.value.entries : [])] : [];
  const isSecret = isSecretName(entry?.key ?? "");
  const findings = entries.flatMap((each) => slipsIn(each, spec, isSecret));
  if (findings.some(({ severity }) => severity === "error")) return failed(...findings);
  if (!entry?.value) {
    if (spec.defaultText !== undefined || spec.isOptional)
      return { value: fallback(), isKnown: true, findings };
    return failed({ severity: "error", entry, message: `is missing. ${spec.help}` });
  }
  const parsed = attempt(() => {
    if (entry.value.includes("\ufffd")) refuse("which has bytes that are not UTF-8. Save the file as UTF-8");
    if ("error" in expansion) throw expansion.error;
    return spec.parse(expansion.value.text);
  });
  if ("value" in parsed) return { value: parsed.value, isKnown: true, findings };
  const shown = show(entry, isSecret);
  const code = codeOf(parsed.error);
  if (code === "ERR_DEFAULTED") {
    const message = `is ${shown}, ${messageOf(parsed.error)}. As in Flume, the default is used.`;
    return { value: fallback(), isKnown: true, findings: [{ severity: "warning", entry, message }] };
  }
  const bare = "value" in expansion ? beforeComment(expansion.value.text) : undefined;
  const hasComment =
    !spec.freeText && bare !== undefined && !/[:/]$/.test(bare) && "value" in attempt(() => spec.parse(bare));
  const message = `is ${shown}, ${hasComment ? COMMENT_ADVICE : messageOf(parsed.error)}.`;
  return failed({ severity: code === "ERR_UNCHECKED" ? "warning" : "error", entry, message });
}

function slipsIn(entry: Entry, { escapes, freeText }: Spec, isSecret: boolean): Finding[] {
  const severity = commentIn(entry.written, isSecret ? "text" : freeText);
  if (severity) {
    const literal = entry.written.includes("#") ? ", or write \\# for a # that belongs to the value" : "";
    return [{ severity, entry, message: `is ${show(entry, isSecret)}, ${COMMENT_ADVICE}${literal}.` }];
  }
  const lost = escapes && lostBackslash(entry.written, escapes);
  if (!lost && QUOTED.test(entry.written.trim())) {
    const advice = "Remove them, or put a backslash before the first if they are meant";
    const message = `is in quotes, and a properties file takes those as part of the value. ${advice}.`;
    return [{ severity: freeText || isSecret ? "warning" : "error", entry, message }];
  }
  if (!lost) return [];
  const effect =
    lost.severity === "warning" ? "so the dot matches any character" : "which changes its meaning";
  const message = `loses the backslash of ${lost.escape} when the file is read, ${effect}. Write: ${entry.key} = ${lost.mended}`;
  return [{ severity: lost.severity, entry, message }];
}

function show({ value }: Entry, isSecret: boolean): string {
  if (isSecret) return REDACTED;
  // Cutting at a blank leaves no part of an address, whose password could then not be recognised.
  const end = Math.max(0, value.lastIndexOf(" ", MAX_SHOWN));
  return JSON.stringify(value.length > 10 * MAX_SHOWN ? `${value.slice(0, end)}…` : value);
}

function attempt<T>(action: () => T): { value: T } | { error: unknown } {
  try {
    return { value: action() };
  } catch (error) {
    return { error };
  }
}
