import { type ExecFileException, execFile } from "node:child_process";
import { promisify } from "node:util";
import { HowdahError } from "../../../base/errors.ts";
import { charset } from "../../keys/charset.ts";
import { freeText } from "../../keys/keys.ts";
import { defineFilter } from "./filter.ts";

const TIMEOUT_MS = 60_000;

export default defineFilter({
  summary: "Runs a command with the key as its last argument, and gives the first line that it prints.",
  keys: {
    command: freeText("The program and its arguments, split at blanks. It has a minute to finish."),
    charset: charset("The charset of what it prints.").default("UTF-8"),
  },
  open({ command, charset }, { env }) {
    const [program = "", ...args] = command.split(/\s+/);
    return async (key) => {
      const options = { env, encoding: "buffer", timeout: TIMEOUT_MS, killSignal: "SIGKILL" } as const;
      const { stdout } = await promisify(execFile)(program, [...args, key], options).catch(
        // Node's own message has the arguments and all that the command printed, and either may hold a secret.
        ({ code, signal }: ExecFileException) => {
          throw new HowdahError(
            "ERR_EXEC",
            `${program} ended with ${signal ?? code}. Run it by hand to see why`,
          );
        },
      );
      if (stdout.length === 0) return undefined;
      return charset
        .decodeWhole(stdout)
        .replace(/^\ufeff/, "")
        .split(/\r\n?|\n/)[0];
    };
  },
});
