import { readFileSync } from "node:fs";
import type { Process } from "./process.ts";

/** Linux reports CPU time to programs in hundredths of a second, whatever the kernel's own clock. */
const TICKS_PER_SECOND = 100;

/** What a running process has used so far, in all its threads. Reads `/proc`, and so needs Linux. */
export function usageOf({ child }: Process): { cpuSeconds: number; peakMegabytes: number } {
  const stat = readFileSync(`/proc/${child.pid}/stat`, "utf8");
  const [user, system] = stat.slice(stat.lastIndexOf(")")).split(" ").slice(12).map(Number);
  const [, peakKibibytes] = /^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"));
  return {
    cpuSeconds: (user + system) / TICKS_PER_SECOND,
    peakMegabytes: (Number(peakKibibytes) * 1024) / 1e6,
  };
}

/** What the children of this process have used, of those that have ended. */
export function cpuSecondsOfEndedChildren(): number {
  const stat = readFileSync("/proc/self/stat", "utf8");
  const [user, system] = stat.slice(stat.lastIndexOf(")")).split(" ").slice(14).map(Number);
  return (user + system) / TICKS_PER_SECOND;
}

/** Gives a function that tells what share of this virtual machine's CPU time its host has kept back since now. */
export function stolenShareFromNow(): () => number {
  const ticks = () => readFileSync("/proc/stat", "utf8").split(/\s+/).slice(1, 9).map(Number);
  const before = ticks();
  return () => {
    const spent = ticks().map((count, index) => count - before[index]);
    return spent.at(-1) / spent.reduce((sum, count) => sum + count);
  };
}
