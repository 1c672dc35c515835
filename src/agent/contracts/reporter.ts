import { codeOf, messageOf } from "../../base/errors.ts";
import { redact } from "../../base/redact.ts";
import { Measurement } from "./measurement.ts";
import { REFUSAL_LASTS_MS, Traffic } from "./traffic.ts";

export interface LogEntry {
  readonly time: Date;
  /** An `error` is work that will not be done. A failure that is tried again is a `warn`. */
  readonly level: "info" | "warn" | "error";
  /** Who speaks, such as `sink k1`. */
  readonly component: string;
  readonly message: string;
}

export type Log = (entry: LogEntry) => void;

/** One line for a terminal. */
export function formatLogEntry({ time, level, component, message }: LogEntry): string {
  return `${time.toISOString()} ${level.toUpperCase().padEnd(5)} ${escapeControls(`${component}: ${message}`)}`;
}

/** File names and headers may hold control characters, which must not steer a terminal. */
export function escapeControls(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** Something that went wrong. `at` is a time of `performance.now()`. */
export interface Incident {
  readonly at: number;
  readonly message: string;
}

export interface Readings {
  readonly counts: ReadonlyMap<string, number>;
  /** When each counter last rose, as a time of `performance.now()`. */
  readonly countedAt: ReadonlyMap<string, number>;
  readonly gauges: ReadonlyMap<string, number | boolean>;
}

/** One outage shows as several errors in turn, such as a lost connection and then a refused one. */
const SETTLING_MS = 60_000;

/** A component's voice: its log lines, its counters and its health. */
export class Reporter {
  readonly startTime: number = Date.now();
  /** For a text that leaves by another way than the log, such as an answer to a sender. */
  readonly hideSecrets: (text: string) => string;
  readonly traffic: Traffic = new Traffic();
  /** Who speaks, such as `sink k1`. */
  readonly component: string;
  readonly #log: Log;
  /** The kinds of failure that were logged since the component last worked. */
  readonly #failures = new Set<string | undefined>();
  readonly #counters = new Map<string, { count: number; grewAt: number }>();
  readonly #gauges = new Map<string, () => number | boolean | undefined>();
  readonly #measurements = new Map<string, Measurement>();
  #lastError: Incident | undefined;
  #lastGivenUp: Incident | undefined;
  #lastFailureAt = 0;
  #failsUntil = 0;
  #degradation: string | undefined;

  constructor(component: string, log: Log, hideSecrets: (text: string) => string = redact) {
    this.hideSecrets = hideSecrets;
    this.component = component;
    this.#log = log;
  }

  get isFailing(): boolean {
    return performance.now() < this.#failsUntil;
  }

  /** The last failure that counted against its health. It may have passed. */
  get lastError(): Incident | undefined {
    return this.#lastError;
  }

  get lastGivenUp(): Incident | undefined {
    return this.#lastGivenUp;
  }

  /** Why the component, though it works, is less safe than it should be. */
  get degradation(): string | undefined {
    return this.#degradation;
  }

  /** Adds to a counter, which has Flume's name for it if Flume has one. */
  count(name: string, amount = 1): void {
    let counter = this.#counters.get(name);
    if (!counter) {
      counter = { count: 0, grewAt: -Infinity };
      this.#counters.set(name, counter);
    }
    counter.count += amount;
    if (amount > 0) counter.grewAt = performance.now();
  }

  /** Declares a figure that is read when someone asks for it. It is left out while it is not known. */
  gauge(name: string, read: () => number | boolean | undefined): void {
    this.#gauges.set(name, read);
  }

  /** The same for a figure that takes I/O to find. `readings` gives what the last `refresh` found. */
  measure(name: string, find: () => Promise<number | undefined>): void {
    const measurement = new Measurement(find);
    this.#measurements.set(name, measurement);
    this.gauge(name, () => measurement.value);
  }

  async refresh(): Promise<void> {
    await Promise.all(Array.from(this.#measurements.values(), (measurement) => measurement.refresh()));
  }

  readings(): Readings {
    const gauges = new Map<string, number | boolean>();
    for (const [name, read] of this.#gauges) {
      const value = read();
      if (value !== undefined) gauges.set(name, value);
    }
    const [counts, countedAt] = [new Map<string, number>(), new Map<string, number>()];
    for (const [name, { count, grewAt }] of this.#counters) {
      counts.set(name, count);
      if (grewAt > -Infinity) countedAt.set(name, grewAt);
    }
    return { counts, countedAt, gauges };
  }

  info(message: string): void {
    this.#write("info", message);
  }

  warn(message: string): void {
    this.#write("warn", message);
  }

  /** Logs work that will not be done, such as a file that cannot be read. The agent's run then counts as failed. */
  gaveUp(message: string): void {
    this.#lastGivenUp = { at: performance.now(), message };
    this.#write("error", message);
  }

  /** The same for events that it had accepted, and that are gone. */
  lost(events: number, message: string): void {
    this.count("EventLostCount", events);
    this.gaveUp(message);
  }

  /** Logs that the component has failed, and will do no more work. It stays unhealthy. */
  died(message: string): void {
    this.#lastError = { at: performance.now(), message };
    this.#failsUntil = Infinity;
    this.#write("error", message);
  }

  /** Logs a failure that will be retried. Until `working`, only another kind is logged, once things have settled. */
  failing(error: unknown, consequence: string): void {
    this.#failsUntil = Infinity;
    this.#noteFailure(error, consequence);
  }

  /**
   * The same for a failure that only the next sender can show to be over. It counts against health for a while
   * only, since a balancer sends nothing to an agent that is unhealthy.
   */
  refused(error: unknown, consequence: string): void {
    this.#failsUntil = Math.max(this.#failsUntil, performance.now() + REFUSAL_LASTS_MS);
    this.#noteFailure(error, consequence);
  }

  /** Logs `message` if the component was failing. */
  working(message?: string): void {
    if (this.#failures.size === 0) return;
    this.#failures.clear();
    this.#failsUntil = 0;
    if (message) this.#write("info", message);
  }

  /** Says that the component works with less safety than it should. Only the first call until `restored` is logged. */
  degraded(message: string): void {
    if (this.#degradation === undefined) this.#write("warn", message);
    this.#degradation = message;
  }

  /** Logs `message` if the component was degraded. */
  restored(message: string): void {
    if (this.#degradation !== undefined) this.#write("info", message);
    this.#degradation = undefined;
  }

  #noteFailure(error: unknown, consequence: string): void {
    this.#lastError = { at: performance.now(), message: sentence(error) };
    if (this.#failures.has(codeOf(error))) return;
    if (this.#failures.size > 0 && performance.now() < this.#lastFailureAt + SETTLING_MS) return;
    this.#lastFailureAt = performance.now();
    this.#failures.add(codeOf(error));
    this.#write("warn", `${sentence(error)} ${consequence}`);
  }

  #write(level: LogEntry["level"], message: string): void {
    this.#log({ time: new Date(), level, component: this.component, message });
  }
}

/** Something that runs, with its voice. */
export interface Part<T> {
  readonly part: T;
  readonly report: Reporter;
}

/** An error's message, with a full stop so that more can follow. */
export function sentence(error: unknown): string {
  return messageOf(error).replace(/[.?]?$/, (end) => end || ".");
}

/** A log line for the start, so that state which was expected and is not there gets noticed. */
export function whereStateIs(what: string, path: string, isNew: boolean): string {
  return `Keeps ${what} in ${path}, which ${isNew ? "is new" : "it has used before"}.`;
}
