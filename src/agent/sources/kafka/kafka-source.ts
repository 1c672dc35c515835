import { sentence } from "../../contracts/reporter.ts";
import type { Source, SourceContext } from "../../contracts/source.ts";
import { KafkaCluster } from "../../kafka/cluster.ts";
import { describeShare } from "../../kafka/consumer/announcements.ts";
import { ConsumerGroup } from "../../kafka/consumer/group.ts";
import { lagOf } from "../../kafka/consumer/offsets.ts";
import { Assignment, type AssignmentParts } from "./assignment.ts";
import type { KafkaSourceOptions } from "./options.ts";
import { StartingPoints } from "./starting-points.ts";

/** How long a stop waits for the group's coordinator. */
const CLOSE_MS = 5000;

/** Joins the group, reads what it is assigned until the next rebalance, and joins again. */
export class KafkaSource implements Source {
  readonly #parts: AssignmentParts;
  readonly #group: ConsumerGroup;
  #assignment: Assignment | undefined;
  #announced: string | undefined;

  constructor(context: SourceContext, options: KafkaSourceOptions) {
    const cluster = new KafkaCluster(options.cluster, (error) =>
      context.report.failing(error, "It keeps trying."),
    );
    this.#parts = { cluster, context, options, starts: new StartingPoints(cluster, context, options) };
    this.#group = new ConsumerGroup(cluster, options.group);
    context.report.measure(
      "OffsetLag",
      async () => this.#assignment && lagOf(cluster, this.#assignment.offsets),
    );
  }

  async run(signal: AbortSignal): Promise<void> {
    const { cluster, starts, options } = this.#parts;
    const deadline = { signal, timeoutMs: options.group.sessionTimeoutMs };
    for (;;) {
      await this.#assignment?.delivered(deadline);
      // If this fails, the cursors still hold the truth, and the next assignment commits it.
      await this.#assignment?.handOver(deadline).catch(() => signal.throwIfAborted());
      this.#assignment = undefined;
      await cluster.retrying(() => starts.firstOffsets.beforeJoin({ signal }), deadline);
      const generation = await this.#group.join({ signal });
      starts.firstOffsets.afterJoin(generation.topics);
      this.#announce(describeShare(generation.assigned, options.group.id));
      this.#assignment = new Assignment(generation, this.#parts);
      if ((await this.#assignment.read(signal)) || signal.aborted) return;
    }
  }

  caughtUpAt(): number {
    return this.#assignment?.caughtUpAt() ?? -Infinity;
  }

  /** The sinks have delivered what they could, so this commit covers a memory channel's events too. */
  async close(): Promise<void> {
    const { cluster, context } = this.#parts;
    const signal = AbortSignal.timeout(CLOSE_MS);
    await this.#assignment?.handOver({ signal, timeoutMs: CLOSE_MS - 1000 }).catch((error: unknown) => {
      const consequence = context.output.persistsCursors
        ? "Its next start does so"
        : "Their records will be read again";
      context.report.warn(`Could not commit the last offsets: ${sentence(error)} ${consequence}.`);
    });
    await this.#group.leave({ signal }).catch(() => {});
    cluster.close();
  }

  #announce(message: string): void {
    if (message !== this.#announced) this.#parts.context.report.info(message);
    this.#announced = message;
  }
}
