import type { EventBatch } from "../../flume/events/batch.ts";
import { type Exit, eventAt, MODULE_FAILED, moduleStalled } from "../aside/exit.ts";
import type { AsideEntry } from "../aside/record.ts";
import type { Interceptor } from "../contracts/interceptor.ts";
import type { OriginOf, Reason } from "../contracts/rejection.ts";
import type { Reporter } from "../contracts/reporter.ts";

export interface NamedInterceptor {
  readonly name: string;
  /** A hash of its settings. Names such as `i1` shift when a config is mended, and a replay must skip no mask. */
  readonly identity: string;
  readonly intercept: Interceptor;
  /** Counts the events that it sees, changes, drops and fails on. */
  readonly report: Reporter;
}

export interface Intercepted {
  readonly batch: EventBatch;
  /** Each is the event as it reached the interceptor that rejected it. */
  readonly rejected: readonly AsideEntry[];
}

/** For events that are replayed. Those that fail again never stall the flow. */
export interface Replay {
  /** The identities of the interceptors that they have been through. */
  readonly passed: readonly string[];
  /** The one sink that they are for. */
  readonly sink: string | undefined;
  /** The channels that they are for, if not all. */
  readonly channels: readonly string[] | undefined;
}

/** A batch on its way through the chain. */
interface Passage {
  batch: EventBatch;
  readonly rejected: AsideEntry[];
  readonly originOf: OriginOf;
  readonly passed: string[];
  /** For each interceptor so far, the places in its input of the events that it removed, in order. */
  readonly removals: number[][];
  readonly failuresInARow: number[];
}

/** Runs a source's interceptors in turn, and traces each event that one rejects back to its origin. */
export class InterceptorChain {
  /** For each interceptor, on how many of the latest events it has failed. */
  failuresInARow: readonly number[] = [];
  readonly #interceptors: readonly NamedInterceptor[];
  readonly #exit: Exit;
  readonly #replay: Replay | undefined;

  constructor(interceptors: readonly NamedInterceptor[], exit: Exit, replay?: Replay) {
    // Of two that are alike, the event may have passed only one.
    const passed = [...(replay?.passed ?? [])];
    this.#interceptors = interceptors.filter(({ identity }) => {
      const at = passed.indexOf(identity);
      if (at >= 0) passed.splice(at, 1);
      return at < 0;
    });
    this.#exit = exit;
    this.#replay = replay;
  }

  /** It is a promise only when a pattern is slow. Calls must not overlap. Fails with `ERR_MODULE_STALLED`. */
  run(batch: EventBatch, originOf: OriginOf): Intercepted | Promise<Intercepted> {
    const passed = [...(this.#replay?.passed ?? [])];
    const failuresInARow = [...this.failuresInARow];
    return this.#resume({ batch, rejected: [], originOf, passed, removals: [], failuresInARow });
  }

  #resume(passage: Passage): Intercepted | Promise<Intercepted> {
    const next = this.#interceptors[passage.removals.length];
    if (!next || passage.batch.length === 0) {
      this.failuresInARow = passage.failuresInARow;
      return passage;
    }
    const removed: number[] = [];
    const reasons = new Map<number, Reason>();
    let changed = 0;
    const remove = (index: number, reason?: Reason): void => {
      removed.push(index);
      if (reason) reasons.set(index, reason);
    };
    const failed = new Set<number>();
    const output = next.intercept(
      passage.batch,
      remove,
      (count) => {
        changed += count;
      },
      (index) => void failed.add(index),
    );
    const goOn = (batch: EventBatch): Intercepted | Promise<Intercepted> => {
      const { report } = next;
      report.count("EventSeenCount", passage.batch.length);
      report.count("EventChangedCount", changed);
      report.count("EventDroppedCount", removed.length - reasons.size);
      report.count("EventFailedCount", reasons.size + failed.size);
      report.traffic.show(batch);
      this.#noteRejections(passage, next.name, reasons);
      passage.batch = batch;
      passage.passed.push(next.identity);
      passage.removals.push(removed);
      return this.#resume(passage);
    };
    return output instanceof Promise ? output.then(goOn) : goOn(output);
  }

  #noteRejections(passage: Passage, name: string, reasons: ReadonlyMap<number, Reason>): void {
    const { batch, removals, failuresInARow } = passage;
    const stage = removals.length;
    let [streak, lastFailure] = [failuresInARow[stage] ?? 0, -1];
    const tracers = reasons.size > 0 ? removals.map(tracerOf) : [];
    for (const [index, reason] of reasons) {
      const entry: AsideEntry = {
        event: eventAt(batch, index),
        reason,
        origin: passage.originOf(tracers.reduceRight((place, trace) => trace(place), index)),
        component: {
          kind: "interceptor",
          name,
          source: this.#exit.name,
          passed: [...passage.passed],
          sink: this.#replay?.sink,
        },
      };
      passage.rejected.push(entry);
      if (reason.code !== MODULE_FAILED || this.#replay) continue;
      streak = index === lastFailure + 1 ? streak + 1 : 1;
      lastFailure = index;
      if (streak >= this.#exit.maxFailuresInARow) throw moduleStalled(streak, entry);
    }
    failuresInARow[stage] = lastFailure === batch.length - 1 ? streak : 0;
  }
}

/** Gives the place that an event had before some were removed. It must be asked in rising order. */
function tracerOf(removed: readonly number[]): (place: number) => number {
  let before = 0;
  return (place) => {
    while ((removed[before] ?? Infinity) <= place + before) before++;
    return place + before;
  };
}
