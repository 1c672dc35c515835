import { setTimeout } from "node:timers/promises";
import { HowdahError } from "../../hdfs/index.ts";
import { wholeNumber } from "./command.ts";
import type { Item } from "./item.ts";

const TIMEOUT_KEY = "howdah.shell.wait.timeout.ms";
const DEFAULT_TIMEOUT_MS = 3_600_000;

/** Paces the wait of a `-w` for one file: counts its polls, and fails with `advice` when the time is up. */
export async function* polls({ fs, shown }: Item, everyMs: number, advice: string): AsyncGenerator<number> {
  const setting = fs.setting(TIMEOUT_KEY)?.trim() ?? String(DEFAULT_TIMEOUT_MS);
  const timeoutMs = wholeNumber(setting, `setting ${TIMEOUT_KEY}`, 1);
  const end = performance.now() + timeoutMs;
  for (let count = 0; ; count++) {
    yield count;
    const leftMs = end - performance.now();
    if (leftMs <= 0) break;
    await setTimeout(Math.min(everyMs, leftMs));
  }
  const message = `\`${shown}': Not done after ${timeoutMs} ms, but the change stands. ${advice}, or raise ${TIMEOUT_KEY}.`;
  throw new HowdahError("ERR_TIMEOUT", message);
}
