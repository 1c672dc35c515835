import type { Process } from "../harness/process.ts";

/** What each file in `rows/` exports by default. The file's name is the row's. */
export interface Row {
  title: string;
  /** What is counted, in the plural. */
  unit: string;
  /** How many units make a round, unless `--size` says otherwise. */
  size: number;
  /** What the row is meant to show. Each is a line of the summary. */
  targets?: Target[];
  /** For a row with no peer: what ours must stay under. Each is a line of the summary too. */
  ceilings?: Ceiling[];
  /** Starts the contenders, ours first. Whatever else it starts, it hands to `stage.use`. */
  start(stage: Stage): Promise<Contender[]>;
}

/** How many times better than the best peer of each round we mean to be. */
export interface Target {
  work: string;
  /**
   * Default: the rate. Memory compares the worst pair of processes that stand in the same place, and size the bytes
   * that each stored for a unit.
   */
  figure?: "rate" | "cpu" | "memory" | "size";
  times: number;
}

export interface Ceiling {
  work: string;
  /** The seconds of a round, or the peak of the largest process. */
  unit: "s" | "MB";
  under: number;
}

export interface Stage {
  /** An empty folder, removed after the row. */
  dir: string;
  /** A log whose lines to use, for a row that otherwise makes its own up. */
  sample?: string;
  /** Disposes of the resource after the row. */
  use<Resource extends AsyncDisposable>(resource: Resource): Resource;
}

export interface Contender {
  name: string;
  /** Set for one that is no peer, but shows how fast the job could be at best. */
  isLimit?: boolean;
  /** The part of a round's size that it does, for a peer that would otherwise take minutes. Default: 1. */
  share?: number;
  /** The running processes whose CPU time and memory count. A round may replace them. */
  processes: Process[];
  /** Does `size` units of work, and gives the seconds that count. */
  round(size: number): Promise<number | Work>;
  /**
   * Runs after the last round, and throws unless all work was really done. Not needed if each round does that. It may
   * give the bytes that were stored for each unit.
   */
  check?(): Promise<number | unknown>;
}

/** A round that says more than its seconds. */
export interface Work {
  seconds: number;
  /** How many were done, if not `size`. */
  units?: number;
  /** Of processes that have ended. */
  cpuSeconds?: number;
  peakMegabytes?: number;
}
