import { withDefaults } from "../../base/defaults.ts";
import { HowdahError } from "../../base/errors.ts";

export interface FairQueueOptions {
  /** How many calls each level gets in its turn, best level first. Default: 8, 4, 2, 1. */
  weights?: readonly number[] | undefined;
  /** The share of recent calls that puts a user in level 1, 2 and so on. Default: 0.125, 0.25, 0.5. */
  thresholds?: readonly number[] | undefined;
  /** How often the counts decay. Default: 5,000. */
  decayPeriodMs?: number | undefined;
  /** Default: 0.5. */
  decayFactor?: number | undefined;
  /** Users who stay in level 0, and count in nobody's share. */
  serviceUsers?: readonly string[] | undefined;
  /** With `backoff`: a level whose calls take longer than its limit sheds them, and those of the levels below. */
  responseTimeLimitsMs?: readonly number[] | undefined;
}

export interface Scheduler {
  readonly weights: readonly number[];
  /** Counts a new call, and gives its level. */
  levelFor(user: string, now: number): number;
  /** Notes how long a call took from its arrival to its reply. */
  answered(level: number, responseMs: number): void;
  shouldShed(level: number): boolean;
}

export const firstComeFirstServed: Scheduler = {
  weights: [1],
  levelFor: () => 0,
  answered() {},
  shouldShed: () => false,
};

interface ResponseTimes {
  totalMs: number;
  calls: number;
  averageMs: number;
}

type Settings = { [Key in keyof FairQueueOptions]-?: NonNullable<FairQueueOptions[Key]> };

function schedulerSettings(options: FairQueueOptions): Settings {
  const weights = options.weights ?? [8, 4, 2, 1];
  const thresholds = weights.slice(1).map((_, index) => 2 ** (index + 1 - weights.length));
  const defaults = { weights, thresholds, decayPeriodMs: 5_000, decayFactor: 0.5 };
  const settings = withDefaults<Settings>(
    { ...defaults, serviceUsers: [], responseTimeLimitsMs: [] },
    options,
  );
  const { decayFactor, decayPeriodMs } = settings;
  const isValid =
    weights.every((weight) => weight >= 1) &&
    settings.thresholds.length === weights.length - 1 &&
    decayFactor > 0 &&
    decayFactor < 1 &&
    decayPeriodMs > 0;
  if (isValid) return settings;
  throw new HowdahError(
    "ERR_INVALID_OPTION",
    "fairQueue needs weights of 1 or more, one threshold fewer than weights, a decayFactor between 0 and 1, and a decayPeriodMs above 0.",
  );
}

/** Hadoop's DecayRpcScheduler: the larger a user's share of recent calls, the lower that user's level. */
export class DecayScheduler implements Scheduler {
  readonly weights: readonly number[];
  readonly #settings: Settings;
  readonly #counts = new Map<string, number>();
  /** Levels as of the last sweep. A user who came since is judged call by call. */
  readonly #levels = new Map<string, number>();
  readonly #times: ResponseTimes[];
  #total = 0;
  #sweptAt: number | undefined;

  constructor(options: FairQueueOptions) {
    this.#settings = schedulerSettings(options);
    this.weights = this.#settings.weights;
    this.#times = this.weights.map(() => ({ totalMs: 0, calls: 0, averageMs: 0 }));
  }

  levelFor(user: string, now: number): number {
    this.#sweep(now);
    if (this.#settings.serviceUsers.includes(user)) return 0;
    const count = this.#counts.get(user) ?? 0;
    const level = this.#levels.get(user) ?? this.#levelOf(count);
    this.#counts.set(user, count + 1);
    this.#total++;
    return level;
  }

  answered(level: number, responseMs: number): void {
    const times = this.#times[level] as ResponseTimes;
    times.totalMs += responseMs;
    times.calls++;
  }

  shouldShed(level: number): boolean {
    return this.#settings.responseTimeLimitsMs.some(
      (limitMs, above) => above <= level && (this.#times[above]?.averageMs ?? 0) > limitMs,
    );
  }

  #levelOf(count: number): number {
    return this.#settings.thresholds.findLastIndex((share) => count > 0 && count >= share * this.#total) + 1;
  }

  /** Catches up on the periods that have passed, so that an idle server needs no timer. */
  #sweep(now: number): void {
    const { decayPeriodMs, decayFactor } = this.#settings;
    this.#sweptAt ??= now;
    const periods = Math.floor((now - this.#sweptAt) / decayPeriodMs);
    if (periods < 1) return;
    this.#sweptAt += periods * decayPeriodMs;

    this.#total = 0;
    for (const [user, count] of this.#counts) {
      const decayed = Math.floor(count * decayFactor ** periods);
      if (decayed === 0) this.#counts.delete(user);
      else this.#counts.set(user, decayed);
      this.#total += decayed;
    }
    this.#levels.clear();
    for (const [user, count] of this.#counts) this.#levels.set(user, this.#levelOf(count));

    for (const times of this.#times) {
      const latestMs = times.calls > 0 && periods === 1 ? times.totalMs / times.calls : 0;
      const weightOfPast = times.averageMs > 0 && latestMs > 0 ? decayFactor : 0;
      times.averageMs = weightOfPast * times.averageMs + (1 - weightOfPast) * latestMs;
      times.totalMs = times.calls = 0;
    }
  }
}
