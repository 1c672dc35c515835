import type { Backoff } from "../../net/retry.ts";
import { type Define, define } from "./component.ts";

export interface SinkCandidate {
  readonly name: string;
  /** Rises with each batch that any sink of the group is given; 0 for a sink that has had none. */
  readonly lastTurn: number;
}

export interface Policy {
  /** How long a sink that failed is left out. */
  readonly rest: Backoff;
  /** Of the sinks that are not resting, gives those that may have the next batch, the best first. */
  order<T extends SinkCandidate>(ready: readonly T[]): readonly T[];
}

export const defineProcessor: Define<void, Policy> = define;
