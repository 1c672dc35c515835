/** A running agent, as the runtime presents it to monitoring. */
import type { Incident, Reporter } from "../contracts/reporter.ts";

export type Phase = "starting" | "running" | "reloading" | "stopping";

export interface Node {
  readonly kind: "source" | "interceptor" | "channel" | "sink";
  readonly name: string;
  readonly type: string;
  /** The channels that it feeds or takes from. */
  readonly channels: readonly string[];
  readonly report: Reporter;
  /** Of a source: whether it has no more to fetch, as when its command has ended. */
  readonly hasEnded?: boolean;
  readonly interceptors?: readonly Node[];
}

/** The last work that a part gave up, as a reload took it out of the flow. */
export interface RetiredPart extends Incident {
  /** Such as `channel c1`. */
  readonly component: string;
  readonly lostEvents: number;
}

export interface AgentParts {
  readonly name: string;
  readonly report: Reporter;
  readonly phase: Phase;
  /** What that phase waits for, as in `sink k1 to close`. */
  readonly waits: readonly string[];
  readonly retired: readonly RetiredPart[];
  /** The sources, channels and sinks. */
  readonly nodes: readonly Node[];
  hideSecrets(text: string): string;
}
