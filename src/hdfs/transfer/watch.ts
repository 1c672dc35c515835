import { type Abortable, watchSignal } from "../../rpc/deadline.ts";
import { HowdahError } from "../../rpc/errors.ts";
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

/** What a client knows of one DataNode. */
export interface Standing {
  heardAt: number;
  /** Its failures since it was last heard from. */
  strikes: number;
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
  /** Set once one of its nodes has been found silent. */
  verdict: SilentDatanodeError | undefined;
  /** Is destroyed at a verdict. That spares a small read `signal`, which would cost half as much as the read. */
  connection: { destroy(): void } | undefined;
  readonly #options: WatchOptions;
  #controller: AbortController | undefined;
  #unwatch: (() => void) | undefined;
  #dueSince: number | undefined;

  constructor(block: LocatedBlock, nodes: readonly DatanodeInfo[], options: WatchOptions) {
    this.block = block;
    this.nodes = nodes;
    this.#options = options;
  }

  /** Aborts with the verdict, or with the caller's signal. */
  get signal(): AbortSignal {
    if (this.#controller) return this.#controller.signal;
    const { signal } = this.#options;
    const controller = new AbortController();
    this.#controller = controller;
    if (signal?.aborted || this.verdict) controller.abort(this.verdict ?? signal?.reason);
    else this.#unwatch = signal && watchSignal(signal, () => controller.abort(signal.reason));
    return controller.signal;
  }

  /** For how long an answer has been due. */
  get silentMs(): number {
    return this.#dueSince === undefined ? 0 : performance.now() - this.#dueSince;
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
    for (const standing of this.#options.standings) {
      standing.heardAt = heardAt;
      standing.strikes = 0;
    }
    this.#dueSince = undefined;
    this.probeAt = Infinity;
  }

  fail(verdict: SilentDatanodeError): void {
    this.verdict ??= verdict;
    this.#controller?.abort(verdict);
    this.connection?.destroy();
  }

  stop(): void {
    this.#unwatch?.();
    this.#options.onStop();
  }
}
