import { HowdahError } from "../../src/base/errors.ts";
import type { Target } from "./target.ts";

/** The words of JavaScript's own errors, which tell a user nothing even behind a code of ours. */
const ACCIDENT =
  /Cannot (read properties|destructure|convert)|is not (a function|iterable)|call stack size|Invalid (array|string|typed array) length|outside (of )?buffer bounds|is out of range\. It must/;

export interface Verdict {
  /** The error's text with its particulars left out, or nothing if the input was taken. */
  readonly refusal?: string;
  /** Set if the parser is at fault. */
  readonly problem?: string;
}

export async function judge(target: Target, input: Buffer, folder: string): Promise<Verdict> {
  try {
    await target.run(Buffer.from(input), folder);
    return {};
  } catch (error) {
    const isOurs = error instanceof HowdahError || target.explains?.(error);
    const refusal = String(error?.message)
      .slice(0, 200)
      .replace(/"[^"]*"|\S*[^A-Za-z\s,.]\S*/g, "")
      .slice(0, 60);
    if (isOurs && !ACCIDENT.test(error.message)) return { refusal };
    const stack = [error, error?.cause].filter(Boolean).map((each) =>
      String(each.stack ?? each)
        .split("\n")
        .slice(0, 5)
        .map((line) => line.slice(0, 300))
        .join("\n"),
    );
    return { refusal, problem: stack.join("\ncaused by ") };
  }
}
