import { posix } from "node:path";
import { sleep } from "../../../../base/deadline.ts";
import { type Backoff, backoffMs } from "../../../../net/retry.ts";
import type { Reporter } from "../../../contracts/reporter.ts";
import type { AppendStore } from "../stores/store.ts";
import type { SinkFile } from "./sink-file.ts";

const PROBE_BACKOFF: Backoff = { baseMs: 2000, maxMs: 20_000 };

/**
 * Tells the operator while events are stored on too few replicas, and rolls their files once DataNodes are back,
 * since the NameNode replicates only finished blocks. Rolling any sooner would make many small files, no safer.
 */
export class ReplicaWatch {
  readonly #store: AppendStore;
  readonly #report: Reporter;
  readonly #roll: (file: SinkFile) => void;
  readonly #closed = new AbortController();
  /** The open files that are or were short of replicas, and the fewest that each has had. */
  readonly #short = new Map<SinkFile, number>();
  /** Each file's replicas at its latest batch. */
  readonly #latest = new WeakMap<SinkFile, number>();
  #shortage: { folder: string; wanted: number } | undefined;
  #probing: Promise<void> | undefined;

  constructor(store: AppendStore, report: Reporter, roll: (file: SinkFile) => void) {
    this.#store = store;
    this.#report = report;
    this.#roll = roll;
    if (store.probeReplicas) report.count("EventUnderReplicatedCount", 0);
  }

  /** Called after events were committed to a file. */
  stored(file: SinkFile, events: number): void {
    if (!file.replicas || file.path === undefined) return;
    const { live, wanted } = file.replicas;
    // Only a new pipeline, or one that has grown, shows what a new file would get.
    if (live > (this.#latest.get(file) ?? 0)) this.#noteAvailable(live);
    this.#latest.set(file, live);
    if (live >= wanted) return;
    this.#report.count("EventUnderReplicatedCount", events);
    this.#report.degraded(
      `Events are stored on ${live} of ${wanted} replicas. It goes on, and rolls its files once more DataNodes are back.`,
    );
    this.#short.set(file, Math.min(live, this.#short.get(file) ?? live));
    this.#shortage = { folder: posix.dirname(file.path), wanted };
    this.#probing ??= this.#probe();
  }

  forget(file: SinkFile): void {
    this.#short.delete(file);
  }

  /** A probe that is under way is waited for, so that it leaves no file. */
  async close(): Promise<void> {
    this.#closed.abort();
    await this.#probing;
  }

  #noteAvailable(available: number): void {
    for (const [file, fewest] of this.#short) {
      if (fewest >= available) continue;
      this.#short.delete(file);
      this.#roll(file);
    }
    if (!this.#shortage || available < this.#shortage.wanted) return;
    this.#shortage = undefined;
    this.#report.restored(`New files have ${available} replicas again.`);
  }

  /** Only a superuser may ask which DataNodes live, and the NameNode takes ten minutes to miss one. */
  async #probe(): Promise<void> {
    const { signal } = this.#closed;
    for (let probes = 0; ; probes++) {
      await sleep(backoffMs(PROBE_BACKOFF, probes), { signal }).catch(() => {});
      if (!this.#shortage || signal.aborted) break;
      this.#noteAvailable((await this.#store.probeReplicas?.(this.#shortage.folder).catch(() => 0)) ?? 0);
    }
    this.#probing = undefined;
  }
}
