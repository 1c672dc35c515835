import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { BatchBuilder, encodeHeaders } from "../../flume/event-batch.ts";
import { sleep } from "../../rpc/deadline.ts";
import { HowdahError, messageOf } from "../../rpc/errors.ts";
import { defineSource, type Source } from "../component.ts";
import { type Charset, charset } from "../config/charset.ts";
import { flag, freeText, integer, noEffect, type Settings, text } from "../config/keys.ts";
import type { Reporter } from "../reporter.ts";
import { Intake } from "./streams/intake.ts";

const MAX_LINE_LENGTH = 8 * 1024 * 1024;
const KILL_AFTER_MS = 5000;
const NO_HEADERS = encodeHeaders();

const keys = {
  command: freeText("The command. With no `shell`, it is split at blanks, and quotes mean nothing."),
  shell: text("A shell to run the command with, such as `/bin/sh -c`.").optional(),
  restart: flag("Whether to run the command again when it ends.").default(false),
  restartThrottle: integer("Milliseconds to wait before that.").default(10_000),
  logStdErr: flag("Whether to log what it writes to standard error.").default(false),
  batchSize: integer("The most lines in one batch.", { min: 1 }).default(20),
  batchTimeout: noEffect("lines go to the channel as soon as they come"),
  charset: charset("The charset of its output, and of the events.").default("UTF-8"),
};

export default defineSource({
  summary: "Runs a command, with an event for each line of its output.",
  keys,
  batchSizeKey: "batchSize",
  keysInUse: ({ restart }) => ({ restartThrottle: restart }),
  check({ command, shell }, section): void {
    if (shell !== undefined || !/\s(\||&&|[<>;])|['"]/.test(command)) return;
    section.warn(
      "command",
      "has a pipe, quote or the like, which only a shell acts on. Set shell = /bin/sh -c.",
    );
  },
  open(settings, context): Source {
    const { report, drain } = context;
    const intake = new Intake(context, { batchSize: settings.batchSize });
    let running: Promise<string | undefined> | undefined;
    return {
      async run(signal): Promise<void> {
        for (;;) {
          running = runOnce(settings, intake, report, signal);
          const failure = await running;
          if (signal.aborted) return;
          const message = `The command ended${failure ?? ""}`;
          if (drain || !settings.restart) return report[failure ? "died" : "info"](`${message}.`);
          const again = `It runs again in ${settings.restartThrottle} ms.`;
          if (failure) report.failing(new HowdahError("ERR_EXEC", message), again);
          else report.info(`${message}. ${again}`);
          await sleep(settings.restartThrottle, { signal });
        }
      },
      close: () => intake.close(running),
    };
  },
});

/** Gives how the command failed, if it did. A stop ends it, and stores what it had written by then. */
async function runOnce(
  settings: Settings<typeof keys>,
  intake: Intake,
  report: Reporter,
  signal: AbortSignal,
): Promise<string | undefined> {
  const child = await start(settings);
  const closed = once(child, "close");
  let killer: NodeJS.Timeout | undefined;
  function end(): void {
    signalGroup(child, "SIGTERM");
    killer = setTimeout(() => signalGroup(child, "SIGKILL"), KILL_AFTER_MS);
  }
  if (signal.aborted) end();
  signal.addEventListener("abort", end);
  report.working("The command is running.");
  let lastComplaint: string | undefined;
  async function readErrors(): Promise<void> {
    for await (const lines of linesOf(child.stderr, settings.charset)) {
      if (settings.logStdErr) for (const line of lines) report.info(`Standard error: ${line}`);
      lastComplaint = lines.at(-1)?.slice(0, 200) ?? lastComplaint;
    }
  }
  async function readEvents(): Promise<void> {
    const events = new BatchBuilder();
    for await (const lines of linesOf(child.stdout, settings.charset)) {
      for (const line of lines) events.append(NO_HEADERS, settings.charset.encode(line));
      await intake.put({ batch: events.build() });
    }
  }
  try {
    const [[code, killedBy]] = await Promise.all([closed, readErrors(), readEvents()]);
    if (code === 0) return undefined;
    return ` with ${killedBy ?? `code ${code}`}${lastComplaint ? ` (${lastComplaint})` : ""}`;
  } finally {
    signal.removeEventListener("abort", end);
    clearTimeout(killer);
  }
}

/** The command gets a process group, so that a stop reaches all of a pipeline. */
async function start({ command, shell }: Settings<typeof keys>): Promise<ChildProcessWithoutNullStreams> {
  const [program = "", ...args] =
    shell === undefined ? command.split(/\s+/) : [...shell.split(/\s+/), command];
  const child = spawn(program, args, { detached: true });
  await once(child, "spawn").catch((cause: unknown) => {
    const message = `Cannot run ${program} (${messageOf(cause)}). Check its path and permissions.`;
    throw new HowdahError("ERR_EXEC", message, { cause });
  });
  return child;
}

function signalGroup({ pid }: ChildProcessWithoutNullStreams, signal: NodeJS.Signals): void {
  try {
    process.kill(-(pid as number), signal);
  } catch {
    // All of it has ended.
  }
}

/** The lines that each piece of output completes. As in Java, `\n`, `\r` and `\r\n` each end one. */
async function* linesOf(stream: Readable, written: Charset): AsyncGenerator<string[]> {
  let decoder: ReturnType<Charset["decoder"]> | undefined;
  let rest = "";
  let endedInReturn = false;
  for await (const bytes of stream) {
    const { charset, skip } = decoder ? { charset: written, skip: 0 } : written.orderedBy(bytes);
    decoder ??= charset.decoder();
    const text = decoder.write(bytes.subarray(skip));
    const lines = text.slice(endedInReturn && text[0] === "\n" ? 1 : 0).split(/\r\n?|\n/);
    endedInReturn = text.endsWith("\r");
    lines[0] = rest + lines[0];
    rest = (lines.at(-1) as string).length < MAX_LINE_LENGTH ? (lines.pop() as string) : "";
    yield lines;
  }
  rest += decoder?.end() ?? "";
  if (rest !== "") yield [rest];
}
