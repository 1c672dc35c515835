import { vi } from "vitest";

/**
 * Stops the timers and `performance.now()` until it is disposed of, while sockets and files go on working.
 * Time passes only through `advance`, and through each poll of `vi.waitFor` and `vi.waitUntil`.
 */
export function fakeClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "performance"] });
  return {
    advance: async (ms: number) => void (await vi.advanceTimersByTimeAsync(ms)),
    [Symbol.dispose]: () => void vi.useRealTimers(),
  };
}
