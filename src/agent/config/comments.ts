/** A properties file has comments only on lines of their own. One after a value becomes part of that value. */
import type { FreeText } from "../contracts/settings.ts";
import type { Problem } from "./problem.ts";

export const COMMENT_ADVICE =
  "which has a comment after the value, and a properties file takes that as part of it. Put the comment on a line of its own";

/** How bad it is that a value, as written, seems to end in a comment. `\#` is always part of the value. */
export function commentIn(written: string, freeText: FreeText | undefined): Problem["severity"] | undefined {
  if (!freeText) return /\s#|^#\s+\S|\s(\/\/|[;!])\s+\S/.test(written) ? "error" : undefined;
  const start = written.search(/\s#/);
  const isProse = start >= 0 && /^\s#+\s*\p{L}/u.test(written.slice(start));
  if (!isProse) return undefined;
  if (freeText === "text") return "warning";
  // With `(?x)`, the pattern has comments of its own.
  const isOfPattern = /\(\?[a-zA-Z]{0,8}x/.test(written) || /[\\[{*+|^$]/.test(written.slice(start));
  return isOfPattern ? undefined : "error";
}

/** The text before what may be a comment that follows with no blank, as in `4141#port`. */
export function beforeComment(value: string): string | undefined {
  const start = value.search(/#|\/\//);
  return start > 0 ? value.slice(0, start).trim() : undefined;
}
