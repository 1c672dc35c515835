import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { sleep } from "../../base/deadline.ts";
import { HowdahError, messageOf } from "../../base/errors.ts";
import type { Reporter } from "../contracts/reporter.ts";
import { defineSource, type Source } from "../contracts/source.ts";
import type { FramingRules } from "../framing/framer.ts";
import type { Lines } from "../framing/lines.ts";
import { checkMultiline, cutWarning, multilineKeys, multilineOf } from "../framing/multiline.ts";
import { framesOf, LineStream } from "../framing/streams.ts";
import { charset } from "../keys/charset.ts";
import { flag, freeText, integer, noEffect, type Settings, text } from "../keys/keys.ts";
import { StreamIntake } from "./streams/intake.ts";

const KILL_AFTER_MS = 5000;

const keys = {
  command: freeText("The command. With no `shell`, it is split at blanks, and quotes mean nothing."),
  shell: text("A shell to run the command with, such as `/bin/sh -c`.").optional(),
  restart: flag("Whether to run the command again when it ends.").default(false),
  restartThrottle: integer("Milliseconds to wait before that.").default(10_000),
  logStdErr: flag("Whether to log what it writes to standard error.").default(false),
  batchSize: integer("The most lines in one batch.", { min: 1 }).default(20),
  batchTimeout: noEffect("lines go to the channel as soon as they come"),
  charset: charset("The charset of its output, and of the events.").default("UTF-8"),
  ...multilineKeys,
};

export default defineSource({
  summary: "Runs a command, with an event for each line of its output.",
  keys,
  batchSizeKey: "batchSize",
  keysInUse: ({ restart }) => ({ restartThrottle: restart }),
  check(settings, section): void {
    const { command, shell } = settings;
    checkMultiline(settings, section);
    if (shell !== undefined || !/\s(\||&&|[<>;])|['"]/.test(command)) return;
    section.warn(
      "command",
      "has a pipe, quote or the like, which only a shell acts on. Set shell = /bin/sh -c.",
    );
  },
  async previewSource(settings, report) {
    const { framesOfSample } = await import("../framing/sample.ts");
    const rules = framingOf(settings);
    const onCut = (): void => report.warn(cutWarning("The sample", rules.multiline));
    return {
      read: ({ bytes }) =>
        framesOfSample(bytes, rules, { path: "standard output", headers: new Map() }, onCut),
    };
  },
  open(settings, context): Source {
    const { report, drain } = context;
    const intake = new StreamIntake(context, { batchSize: settings.batchSize });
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

function framingOf(settings: Settings<typeof keys>): FramingRules {
  const { charset: input } = settings;
  const multiline = multilineOf(settings);
  return { lineEnd: "any", batchSize: Infinity, input, output: input, onDecodeError: "REPLACE", multiline };
}

/** Gives how the command failed, if it did. A stop ends it, and stores what it had written by then. */
async function runOnce(
  settings: Settings<typeof keys>,
  intake: StreamIntake,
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
    const stream = new LineStream({ lineEnd: "any", charset: settings.charset });
    function note({ bytes, ranges }: Lines): void {
      for (let at = settings.logStdErr ? 0 : Math.max(ranges.length - 2, 0); at < ranges.length; at += 2) {
        const line = stream.charset.decode(bytes.subarray(ranges[at], ranges[at + 1]));
        if (settings.logStdErr) report.info(`Standard error: ${line}`);
        lastComplaint = line.slice(0, 200);
      }
    }
    for await (const bytes of child.stderr) note(stream.push(bytes));
    note(stream.push(Buffer.alloc(0), true));
  }
  async function readEvents(): Promise<void> {
    const rules = framingOf(settings);
    let hasWarned = false;
    for await (const { batch, origin, rejected, hasCut } of framesOf(
      child.stdout,
      rules,
      "standard output",
    )) {
      if (hasCut && !hasWarned) report.warn(cutWarning("The command's output", rules.multiline));
      hasWarned ||= hasCut;
      await intake.put({ batch, originOf: origin, rejected });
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
