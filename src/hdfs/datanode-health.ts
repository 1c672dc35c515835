/**
 * Finds the DataNode behind a silence, and remembers it for all of a client's files.
 *
 * A timeout cannot do that. A silent pipeline does not show which of its nodes has stopped, and their own timeouts,
 * which do, take over a minute. A short timeout would also take a slow link for a dead one. So a silence only starts
 * a probe of each node, and a node is blamed only if it gives no sign of life while another does.
 *
 * If all answer and the silence lasts, the connection may be dead or a disk may hang. The transfer is then ended as
 * stalled, with no node blamed. Its second try may take as long as it needs, which lets a slow link show itself.
 */
import { setTimeout } from "node:timers/promises";
import { withDeadline } from "../base/deadline.ts";
import { backoffMs } from "../net/retry.ts";
import type { DatanodeInfo, LocatedBlock } from "./proto/hdfs.gen.ts";
import { nameOf, SilentDatanodeError, type Standing, TransferWatch } from "./transfer/watch.ts";

/** A node that answers probes and yet failed a write is avoided for this many times the delay that it caused. */
const PENALTY_FACTOR = 10;

export interface HealthOptions {
  /** How long a silence lasts before the nodes are probed, and how long each has to answer. */
  readonly probeMs: number;
  /** The longest that a node is avoided. */
  readonly exclusionMs: number;
  /** Whether the node answers a request about `block` in time. */
  probe(node: DatanodeInfo, block: LocatedBlock, signal: AbortSignal): Promise<boolean>;
}

interface Avoidance {
  readonly node: DatanodeInfo;
  /** The block that it failed, whose token lets it be probed. */
  readonly block: LocatedBlock;
  /** Its latest probe failed at once, as with a node that is stopped and not frozen. */
  isDown: boolean;
}

export class DatanodeHealth {
  readonly #options: HealthOptions;
  /** The pause between two looks at the transfers, or two probes of a node that is avoided. */
  readonly #stepMs: number;
  readonly #standings = new Map<string, Standing>();
  readonly #avoided = new Map<string, Avoidance>();
  readonly #watched = new Set<TransferWatch>();
  readonly #closed = new AbortController();
  #sweeper: NodeJS.Timeout | undefined;

  constructor(options: HealthOptions) {
    this.#options = options;
    this.#stepMs = options.probeMs / 10;
  }

  /** The nodes to leave out of a new pipeline. Those that refuse connections cost little to ask, and may be back. */
  async avoided(): Promise<DatanodeInfo[]> {
    const down = [...this.#avoided.values()].filter(({ isDown }) => isDown);
    if (down.length > 0) {
      const probes = Promise.all(down.map((avoidance) => this.#readmitIfBack(avoidance)));
      await withDeadline(probes, { timeoutMs: this.#stepMs, onTimeout: () => undefined }).catch(() => {});
    }
    return [...this.#avoided.values()].map(({ node }) => node);
  }

  isAvoided(node: DatanodeInfo): boolean {
    return this.#avoided.has(nameOf(node));
  }

  watch(block: LocatedBlock, nodes: readonly DatanodeInfo[], signal?: AbortSignal): TransferWatch {
    const onStop = (): void => {
      // A caller with less patience than ours gives up first. Its next file must not meet the same node.
      if (this.#watched.delete(watch) && signal?.aborted && watch.silentMs > this.#stepMs / 2)
        void this.#examine(watch);
    };
    const standings = nodes.map((node) => this.#standingOf(node));
    const watch = new TransferWatch(block, nodes, {
      probeMs: this.#options.probeMs,
      standings,
      signal,
      onStop,
    });
    this.#watched.add(watch);
    this.#sweeper ??= setInterval(() => this.#sweep(), this.#stepMs).unref();
    return watch;
  }

  /** Transfers that stall together share one probe of a node. */
  answers(node: DatanodeInfo, block: LocatedBlock): Promise<boolean> {
    const standing = this.#standingOf(node);
    standing.probing ??= this.#options.probe(node, block, this.#closed.signal).finally(() => {
      standing.probing = undefined;
    });
    return standing.probing;
  }

  /** Leaves a node out of new pipelines until it is back. Its failure held a writer up for `delayMs`. */
  avoid(node: DatanodeInfo, block: LocatedBlock, delayMs = 0): void {
    if (this.isAvoided(node)) return;
    const avoidance = { node, block, isDown: false };
    this.#avoided.set(nameOf(node), avoidance);
    // It fails only when the client closes.
    this.#untilBack(avoidance, delayMs).catch(() => {});
  }

  /** Avoids a node, and ends each transfer with it that has another node to go on with. */
  drop(node: DatanodeInfo, block: LocatedBlock, delayMs = 0): void {
    this.avoid(node, block, delayMs);
    for (const watched of this.#watched) {
      const same = watched.nodes.find((each) => nameOf(each) === nameOf(node));
      if (same && watched.block.locs.length > 1) watched.fail(new SilentDatanodeError(same));
    }
  }

  close(): void {
    this.#closed.abort();
  }

  async #untilBack(avoidance: Avoidance, delayMs: number): Promise<void> {
    const { exclusionMs: maxMs } = this.#options;
    const deadline = performance.now() + maxMs;
    const strikes = this.#standingOf(avoidance.node).strikes++;
    const penaltyMs = Math.max(PENALTY_FACTOR * delayMs, backoffMs({ baseMs: this.#stepMs, maxMs }, strikes));
    const options = { signal: this.#closed.signal, ref: false };
    for (let pauseMs = (await this.#isBack(avoidance)) ? penaltyMs : this.#stepMs; ; pauseMs = this.#stepMs) {
      await setTimeout(Math.max(0, Math.min(pauseMs, deadline - performance.now())), undefined, options);
      if (performance.now() >= deadline) this.#readmit(avoidance);
      if (this.#avoided.get(nameOf(avoidance.node)) !== avoidance) return;
      await this.#readmitIfBack(avoidance);
    }
  }

  async #isBack(avoidance: Avoidance): Promise<boolean> {
    const startedAt = performance.now();
    const answers = await this.answers(avoidance.node, avoidance.block);
    avoidance.isDown = !answers && performance.now() - startedAt < this.#stepMs;
    return answers;
  }

  async #readmitIfBack(avoidance: Avoidance): Promise<void> {
    if (await this.#isBack(avoidance)) this.#readmit(avoidance);
  }

  #readmit(avoidance: Avoidance): void {
    const name = nameOf(avoidance.node);
    if (this.#avoided.get(name) === avoidance) this.#avoided.delete(name);
  }

  #sweep(): void {
    const now = performance.now();
    for (const watched of this.#watched) {
      watched.noticeBytes();
      if (watched.probeAt > now) continue;
      watched.probeAt = now + this.#options.probeMs;
      void this.#examine(watched);
    }
    if (this.#watched.size > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  async #examine(watch: TransferWatch): Promise<void> {
    const { block, nodes } = watch;
    const sentAt = performance.now();
    const answers = await Promise.all(block.locs.map((node) => this.answers(node, block)));
    const mute = nodes.filter((node) => !answers[block.locs.indexOf(node)]);
    if (this.#watched.has(watch)) watch.probed(mute.length === 0, sentAt);
    // If none answers, the fault may well be on this side.
    if (!answers.includes(true)) return;
    const lately = performance.now() - this.#options.probeMs;
    for (const node of mute) if (this.#standingOf(node).heardAt <= lately) this.drop(node, block);
  }

  #standingOf(node: DatanodeInfo): Standing {
    const standing = this.#standings.get(nameOf(node)) ?? { heardAt: -Infinity, strikes: 0 };
    this.#standings.set(nameOf(node), standing);
    return standing;
  }
}
