import { type Abortable, longLivedController, watchSignal } from "../../base/deadline.ts";
import { HowdahError } from "../../base/errors.ts";
import type { DatanodeInfo, LocatedBlock } from "../proto/hdfs.gen.ts";

/** A DataNode as its peers name it, in `firstBadLink` for one. */
export function nameOf({ id }: DatanodeInfo): string {
  return `${id.ipAddr}:${id.xferPort}`;
}

export class SilentDatanodeError extends HowdahError {
  readonly node: DatanodeInfo;

  constructor(node: DatanodeInfo) {
    super("ERR_TIMEOUT", `The DataNode at ${nameOf(node)} does not answer, while others do.`);
    this.node = node;
  }
}

/** A transfer stands still, and no node is known to be at fault. A new connection may cure that. */
export class StalledTransferError extends HowdahError {
  constructor({ nodes, silentMs }: TransferWatch) {
    super(
      "ERR_TIMEOUT",
      `A transfer with ${nodes.map(nameOf).join(", ")} stood still for ${Math.round(silentMs)} ms.`,
    );
  }
}

/** A transfer whose nodes all answer counts as stalled after this many times `probeMs`. */
export const STALL_PROBES = 2.5;
/** A slow answer is remembered for this many. */
const SLOWNESS_PROBES = 12;
/** Fewer bytes are a trickle, and no sign of progress. */
const LEAST_PROGRESS_BYTES = 1024;

/** What a client knows of one DataNode. */
export interface Standing {
  heardAt: number;
  /** Its failures since it was last heard from. */
  strikes: number;
  /** The latest long wait that ended well while the node answered its probes: the mark of a slow link. */
  slowness?: { readonly ms: number; readonly until: number };
  probing?: Promise<boolean> | undefined;
}

interface WatchOptions extends Abortable {
  readonly probeMs: number;
  readonly standings: readonly Standing[];
  onStop(): void;
}

/** One transfer through `nodes`, which are among those of `block`. */
export class TransferWatch {
  readonly block: LocatedBlock;
  readonly nodes: readonly DatanodeInfo[];
  /** When to probe, if no answer has come by then. */
  probeAt = Infinity;
  /** For how long the next answer may take while all its nodes answer probes. */
  patienceMs: number;
  /** Whether it is as well begun again elsewhere, so that the silence of its only node is reason enough to end it. */
  isMovable = false;
  /** Set once one of its nodes has been found silent, or it has stalled. */
  verdict: SilentDatanodeError | StalledTransferError | undefined;
  /** Is destroyed at a verdict. That spares a small read `signal`, which would cost half as much as the read. */
  connection: { readonly bytesReceived: number; destroy(): void } | undefined;
  readonly #options: WatchOptions;
  #controller: AbortController | undefined;
  #unwatch: (() => void) | undefined;
  #dueSince: number | undefined;
  /** What the probes have found during this silence. */
  #finding: "all answer" | "outage" | undefined;
  #bytesSeen: number | undefined;

  constructor(block: LocatedBlock, nodes: readonly DatanodeInfo[], options: WatchOptions) {
    this.block = block;
    this.nodes = nodes;
    this.#options = options;
    this.patienceMs = STALL_PROBES * options.probeMs;
  }

  /** Aborts with the verdict, or with the caller's signal. */
  get signal(): AbortSignal {
    if (this.#controller) return this.#controller.signal;
    const { signal } = this.#options;
    const controller = longLivedController();
    this.#controller = controller;
    if (signal?.aborted || this.verdict) controller.abort(this.verdict ?? signal?.reason);
    else this.#unwatch = signal && watchSignal(signal, () => controller.abort(signal.reason));
    return controller.signal;
  }

  /** For how long an answer has been due. */
  get silentMs(): number {
    return this.#dueSince === undefined ? 0 : performance.now() - this.#dueSince;
  }

  /** Takes a part of a packet for an answer, as a slow link may need long for the whole. */
  noticeBytes(): void {
    if (!this.connection || this.#dueSince === undefined) return;
    const { bytesReceived } = this.connection;
    this.#bytesSeen ??= bytesReceived;
    if (bytesReceived - this.#bytesSeen < LEAST_PROGRESS_BYTES) return;
    this.heard();
    this.expect();
    this.#bytesSeen = bytesReceived;
  }

  /** Takes the result of probes that were sent at `sentAt`. */
  probed(allAnswer: boolean, sentAt: number): void {
    if (this.#dueSince === undefined || this.#dueSince > sentAt) return;
    const { probeMs, standings } = this.#options;
    if (!allAnswer) {
      this.#finding = "outage";
      // A connection may not have outlived the outage.
      if (this.patienceMs === Infinity) this.patienceMs = STALL_PROBES * probeMs;
      if (this.isMovable) this.fail(new StalledTransferError(this));
      return;
    }
    this.#finding ??= "all answer";
    const usualMs = standings.map(({ slowness }) => (slowness && slowness.until > sentAt ? slowness.ms : 0));
    const stallAt = this.#dueSince + Math.max(this.patienceMs, 2 * Math.max(...usualMs));
    if (sentAt >= stallAt) this.fail(new StalledTransferError(this));
    else this.probeAt = Math.min(this.probeAt, stallAt);
  }

  /** An answer is due from now on. */
  expect(): void {
    if (this.#dueSince !== undefined) return;
    this.#dueSince = performance.now();
    this.probeAt = this.#dueSince + this.#options.probeMs;
  }

  /** All of its nodes have answered. */
  heard(): void {
    const heardAt = performance.now();
    const { probeMs, standings } = this.#options;
    for (const standing of standings) {
      if (this.#finding === "all answer")
        standing.slowness = { ms: this.silentMs, until: heardAt + SLOWNESS_PROBES * probeMs };
      standing.heardAt = heardAt;
      standing.strikes = 0;
    }
    this.#dueSince = undefined;
    this.#finding = undefined;
    this.#bytesSeen = undefined;
    this.probeAt = Infinity;
    this.patienceMs = STALL_PROBES * probeMs;
    this.isMovable = false;
  }

  fail(verdict: SilentDatanodeError | StalledTransferError): void {
    this.verdict ??= verdict;
    this.#controller?.abort(verdict);
    this.connection?.destroy();
  }

  /** Ends a transfer that is no longer wanted. */
  cancel(): void {
    this.#controller?.abort();
    this.connection?.destroy();
  }

  stop(): void {
    this.#unwatch?.();
    this.#options.onStop();
  }
}
