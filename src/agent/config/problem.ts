import { HowdahError } from "../../base/errors.ts";

export interface Problem {
  /** An error keeps the agent from starting. */
  readonly severity: "error" | "warning";
  readonly file: string;
  readonly line: number | undefined;
  readonly message: string;
}

export function formatProblem({ file, line, message }: Problem): string {
  return `${line === undefined ? file : `${file}:${line}`}: ${message}`;
}

const MAX_LISTED = 20;

/** Some names, for a message. */
export function listed(names: readonly string[]): string {
  return names.slice(0, MAX_LISTED).join(", ") + (names.length > MAX_LISTED ? ", …" : "");
}

/** A config that cannot run. The message has one line for each error. */
export class ConfigError extends HowdahError {
  /** The errors, and the warnings beside them. */
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    const errors = problems.filter(({ severity }) => severity === "error");
    super("ERR_CONFIG", errors.map(formatProblem).join("\n"));
    this.name = "ConfigError";
    this.problems = problems;
  }
}
