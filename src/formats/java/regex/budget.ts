/**
 * A time budget for backtracking searches, which can take hours on a short text. A script's timeout is the only
 * thing that can interrupt V8 in mid-search. It starts a thread, which costs as much as hundreds of ordinary
 * searches, so one timeout covers many texts, and work that is sure to be short gets none.
 */
import { setImmediate } from "node:timers/promises";
import { GCProfiler } from "node:v8";
import { createContext, Script } from "node:vm";
import { HowdahError } from "../../../base/errors.ts";

/** Work of at most this many steps takes a few tens of milliseconds at the very worst. */
export const HARMLESS_STEPS = 30_000_000;
export const BUDGET_MS = 250;
/** What a search that is linear may take beyond that, for each character. */
const MS_PER_CHARACTER = 100 / 2 ** 20;
/** A first try this short ends most searches, and spares them the cost of being measured. */
const PROBE_MS = 10;

/** What stands for the result of a search that used up its budget. */
export class PatternTimeout extends HowdahError {
  constructor(pattern: string, length: number) {
    super(
      "ERR_PATTERN_TIMEOUT",
      `The pattern ${pattern} used up its time or memory on a text of ${length} characters. Make it backtrack less: anchor it, and nest no repeats.`,
    );
  }
}

let timed: { script: Script; scope: { work?: () => void } } | undefined;
let isAccountedFor = false;

/** Whether the caller runs inside work that has a budget already, or needs none. */
export const isWithinBudget = (): boolean => isAccountedFor;

/** Runs `work`. At the timeout it is cut off anywhere, with no `finally` run. */
function runWithin(timeoutMs: number, work: () => void): "done" | "timeout" | "overflow" {
  isAccountedFor = true;
  try {
    if (timeoutMs === Infinity) work();
    else {
      timed ??= { script: new Script("work()"), scope: createContext({}) };
      timed.scope.work = work;
      timed.script.runInContext(timed.scope, { timeout: Math.ceil(timeoutMs) });
    }
    return "done";
  } catch (error) {
    if ((error as { code?: string }).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return "timeout";
    // The backtracking stack overflowed, or a result is too long for a string.
    if (error instanceof RangeError) return "overflow";
    throw error;
  } finally {
    isAccountedFor = false;
    if (timed) timed.scope.work = undefined;
  }
}

const budgetFor = (text: string): number => BUDGET_MS + text.length * MS_PER_CHARACTER;

/** The CPU time that `work` takes, less the pauses for garbage collection. */
function cpuMsOf(work: () => void): number {
  const [profiler, start] = [new GCProfiler(), process.cpuUsage()];
  let pausesUs = 0;
  profiler.start();
  try {
    work();
  } finally {
    for (const { cost } of profiler.stop().statistics) pausesUs += cost;
  }
  const { user, system } = process.cpuUsage(start);
  return Math.max(0, user + system - pausesUs) / 1000;
}

/**
 * Gives one search the whole of its budget. The timeout is on the wall clock, which also runs while the process is
 * stopped, starved or collecting garbage. So only a try that had the CPU counts, and after any other comes a longer.
 */
export function searchAlone<T>(
  pattern: string,
  text: string,
  search: (text: string) => T,
): T | PatternTimeout {
  const budgetMs = budgetFor(text);
  const done: T[] = [];
  const work = (): unknown => done.push(search(text));
  let outcome = runWithin(PROBE_MS, work);
  for (let timeoutMs = budgetMs; outcome === "timeout" && done.length === 0; ) {
    const usedMs = cpuMsOf(() => {
      outcome = runWithin(timeoutMs, work);
    });
    if (usedMs >= 0.8 * budgetMs) break;
    timeoutMs *= Math.min(4, budgetMs / usedMs);
  }
  if (done.length > 0) return done[0] as T;
  return new PatternTimeout(pattern, text.length);
}

/** How long searches may keep the event loop from other work. */
const SLICE_MS = 50;

/** What searches have taken since the event loop last had a turn. Many short batches may follow one another. */
let busyMs = 0;

function noteBusy(ms: number): void {
  if (busyMs === 0) {
    void setImmediate().then(() => {
      busyMs = 0;
    });
  }
  busyMs += Math.max(ms, Number.MIN_VALUE);
}

/** An array will do. Texts that are made only as they are searched cost the garbage collector far less. */
export interface Texts {
  readonly length: number;
  /** Like a search, it may be cut off. */
  at(index: number): string | undefined;
  /** At least the text's length. */
  sizeAt?(index: number): number;
}

/** Searches each text. Once that turns out to be slow, it lets other work run in between, and gives a promise. */
export function searchEach<T>(
  pattern: string,
  texts: Texts,
  search: (text: string) => T,
  isHarmless: boolean,
): (T | PatternTimeout)[] | Promise<(T | PatternTimeout)[]> {
  const results: (T | PatternTimeout)[] = [];
  function searchOn(): void {
    while (results.length < texts.length) results.push(search(texts.at(results.length) as string));
  }
  function runSlice(): boolean {
    const start = performance.now();
    runWithin(isHarmless ? Infinity : SLICE_MS, searchOn);
    noteBusy(performance.now() - start);
    return results.length === texts.length;
  }
  async function finishSlowly(wasCutOff: boolean): Promise<typeof results> {
    for (let isSuspect = wasCutOff; ; isSuspect = true) {
      await setImmediate();
      if (isSuspect) results.push(searchAlone(pattern, texts.at(results.length) as string, search));
      if (results.length === texts.length || runSlice()) return results;
    }
  }
  if (busyMs > SLICE_MS) return finishSlowly(false);
  return runSlice() ? results : finishSlowly(true);
}
