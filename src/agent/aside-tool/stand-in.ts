import { setMaxListeners } from "node:events";
import { codeOf } from "../../base/errors.ts";
import { emptyPlan, type Plan } from "../config/plan.ts";
import { type Deadlines, Flow, type FlowOptions } from "../runtime/flow.ts";

const EMPTYING_MS = 30_000;
const CLOSING_MS = 40_000;

/** Runs an agent's flow with no sources, to do a replay while the agent is stopped. */
export class ReplayFlow {
  readonly #flow: Flow;
  readonly #stopping = new AbortController();

  private constructor(flow: Flow) {
    this.#flow = flow;
  }

  /** Gives nothing if a running agent has the channels. */
  static async start(plan: Plan, options: Omit<FlowOptions, "drain">): Promise<ReplayFlow | undefined> {
    const standIn = new ReplayFlow(new Flow({ ...options, drain: true }));
    const sources = plan.sources.map((source) => ({ ...source, open: () => ({}) }));
    try {
      await standIn.#flow.apply({ ...plan, sources }, deadlines());
      return standIn;
    } catch (error) {
      await standIn.stop();
      if (codeOf(error) === "ERR_LOCKED") return undefined;
      throw error;
    }
  }

  /** How many events the channels hold. */
  get backlog(): number {
    return this.#flow.channels.reduce((sum, { size }) => sum + size, 0);
  }

  /** Whether a sink that works has events left to take. */
  get isDelivering(): boolean {
    const { nodes } = this.#flow;
    const sizeOf = (name: string | undefined): unknown =>
      nodes
        .find((node) => node.kind === "channel" && node.name === name)
        ?.report.readings()
        .gauges.get("ChannelSize");
    return nodes.some(
      ({ kind, report, channels }) => kind === "sink" && !report.isFailing && sizeOf(channels[0]),
    );
  }

  /** Tells the channels that no more events come, so that no sink waits for a fuller batch. */
  drain(): void {
    for (const channel of this.#flow.channels) channel.emptied(this.#stopping).catch(() => {});
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#flow.apply(emptyPlan(), deadlines());
  }
}

function deadlines(): Deadlines {
  const [emptying, closing] = [AbortSignal.timeout(EMPTYING_MS), AbortSignal.timeout(CLOSING_MS)];
  setMaxListeners(0, emptying, closing);
  return { emptying, closing };
}
