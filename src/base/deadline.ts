import { setMaxListeners } from "node:events";

export interface Abortable {
  signal?: AbortSignal | undefined;
}

export interface Deadline extends Abortable {
  /** Milliseconds; `Infinity` leaves the signal as the only limit. */
  timeoutMs: number;
  /** Makes the error for a wait that ran out of time. */
  onTimeout(): unknown;
}

/** Node fires a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waits share one listener on a signal: Node warns past ten, and walks them all to add or remove one. */
const watchers = new WeakMap<AbortSignal, Set<() => void>>();

function tellWatchers(this: AbortSignal): void {
  for (const onAbort of watchers.get(this) ?? []) onAbort();
}

/** Calls `onAbort` when the signal aborts, unless the returned function was called first. */
export function watchSignal(signal: AbortSignal, onAbort: () => void): () => void {
  const waits = watchers.get(signal) ?? new Set();
  if (waits.size === 0) {
    signal.addEventListener("abort", tellWatchers);
    watchers.set(signal, waits);
  }
  waits.add(onAbort);
  return () => {
    if (waits.delete(onAbort) && waits.size === 0) signal.removeEventListener("abort", tellWatchers);
  };
}

/** For a signal that is given to one wait after another. It keeps their listener, which each would add and remove. */
export function longLivedController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  watchSignal(controller.signal, () => {});
  return controller;
}

/**
 * Calls `fail` when the time is up or the signal aborts, unless the returned function was called first.
 * The caller has checked that the signal is not aborted yet.
 */
export function watchDeadline(deadline: Deadline, fail: (error: unknown) => void): () => void {
  const { signal, timeoutMs } = deadline;
  const timer =
    timeoutMs > LONGEST_TIMER_MS ? undefined : setTimeout(() => end(deadline.onTimeout()), timeoutMs);
  const unwatch = signal && watchSignal(signal, () => end(signal.reason));

  function release(): void {
    clearTimeout(timer);
    unwatch?.();
  }
  function end(error: unknown): void {
    release();
    fail(error);
  }
  return release;
}

/** Waits for `work` until the deadline. The work itself goes on, so others can still wait for it. */
export function withDeadline<T>(work: Promise<T>, deadline: Deadline): Promise<T> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject);
    deadline.signal?.throwIfAborted();
    const release = watchDeadline(deadline, reject);
    work.then(release, release);
  });
}

/** Waits for `work` unless the signal aborts first. The work goes on either way. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  // No deadline: any limit belongs to the work, or to the signal.
  return signal ? withDeadline(work, { signal, timeoutMs: Infinity, onTimeout: () => undefined }) : work;
}

/** Unlike `node:timers/promises`, rejects with the signal's own reason, as every wait here does. */
export function sleep(ms: number, { signal }: Abortable = {}): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    watchDeadline({ signal, timeoutMs: ms, onTimeout: () => undefined }, () =>
      signal?.aborted ? reject(signal.reason) : resolve(),
    );
  });
}
