import { join } from "node:path";
import { onTestFinished } from "vitest";
import { Process } from "../../../harness/process.ts";

/** A real program that logs `line 0`, `line 1` and so on to a port. */
export function startLogging(logger, port, count, ending, options = {}) {
  const json = JSON.stringify({ hosts: [`127.0.0.1:${port}`], ...options });
  const program = new Process(process.execPath, [
    join(import.meta.dirname, "program.mjs"),
    logger,
    json,
    `${count}`,
    ending,
  ]);
  onTestFinished(() => program.stop("SIGKILL"));
  return program;
}

export function messageOf(line) {
  const { msg, message } = JSON.parse(line);
  return msg ?? message;
}
