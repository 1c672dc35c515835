import type { CommitBlockSynchronizationRequest } from "../../proto/datanode.gen.ts";
import type { Identity } from "../../proto/edits.gen.ts";
import { refusal } from "../../refusals.ts";
import type { EditLog } from "../edits/edit-log.ts";
import type { Timing } from "../settings.ts";
import { type Block, type File, isBeingWritten } from "../tree/inodes.ts";
import type { Namespace } from "../tree/namespace.ts";
import { pathOf } from "../tree/paths.ts";
import { type DatanodeRegistry, type KnownDatanode, uuidsOf } from "./datanodes.ts";
import { blockOn, extendedBlock } from "./located.ts";
import type { ReplicaMap } from "./replicas.ts";

/** Holds a file while its last block is recovered, which shuts its writer out. */
const NAMENODE = "HDFS_NameNode";
/** A new attempt cancels the last, so each gets longer. */
const ATTEMPT_MS = { first: 5000, longest: 90_000 };

/** The parts of an active NameNode that lease recovery works with. */
interface LeaseContext {
  readonly log: EditLog;
  readonly namespace: Namespace;
  readonly identity: Identity;
  readonly datanodes: DatanodeRegistry;
  readonly replicas: ReplicaMap;
}

interface RecoveryAttempt {
  readonly leader: KnownDatanode;
  readonly count: number;
  readonly deadline: number;
}

/**
 * Who may write which file, and the closing of files whose writer is gone. Renewals are not stored: after a
 * restart or a failover each lease starts afresh.
 */
export class LeaseManager {
  readonly #state: LeaseContext;
  readonly #timing: Timing;
  readonly #renewed = new Map<string, number>();
  readonly #attempts = new WeakMap<Block, RecoveryAttempt>();

  constructor(state: LeaseContext, timing: Timing) {
    this.#state = state;
    this.#timing = timing;
    for (const { writer } of state.namespace.openFiles) this.renew(writer as string);
  }

  renew(client: string): void {
    this.#renewed.set(client, performance.now());
  }

  /** Refuses a second writer. If the first has let its lease lapse, recovery begins. */
  requireClosed(file: File, action: string, client: string): void {
    const { writer } = file;
    if (writer === undefined) return;
    const failed = `Failed to ${action} ${pathOf(file)} for ${client} because`;
    if (writer === client)
      throw refusal("beingCreated", `${failed} ${client} is already the current lease holder.`);
    if (writer !== NAMENODE && !this.#hasLapsed(writer, this.#timing.softLeaseMs)) {
      throw refusal("beingCreated", `${failed} this file lease is currently owned by ${writer}`);
    }
    if (!this.recover(file))
      throw refusal("recovering", `${failed} lease recovery is in progress. Try again later.`);
  }

  close(file: File): void {
    this.#state.log.make({ time: Date.now(), close: { file: file.id } });
    this.#state.replicas.unsettle(file);
  }

  /** Takes a file from its writer. True if it is closed; otherwise its DataNodes are at work on the last block. */
  recover(file: File): boolean {
    if (file.writer === undefined) return true;
    const last = file.blocks.at(-1);
    if (!last || !isBeingWritten(last)) {
      this.close(file);
      return true;
    }
    if (file.writer !== NAMENODE) {
      this.#attempts.delete(last);
      this.#state.log.make({
        hold: { file: file.id, writer: NAMENODE, tail: file.tail ?? { pipeline: [] } },
      });
    }
    this.#attempt(last);
    return false;
  }

  /** Has the DataNodes cut a closed file's last block. */
  truncate(block: Block, length: number): void {
    const { id, stamp, file, holders } = block;
    const tail = { pipeline: uuidsOf(holders), isTruncated: true };
    this.#state.log.make({ hold: { file: file.id, writer: NAMENODE, tail } });
    this.#state.log.make({ setLastBlock: { file: file.id, block: { id, stamp, length } } });
    this.#attempts.delete(block);
    this.#attempt(block);
  }

  finishRecovery(outcome: CommitBlockSynchronizationRequest): void {
    const { log, namespace, datanodes, replicas } = this.#state;
    const { newGenStamp: stamp, newLength: length } = outcome;
    const block = namespace.blocks.get(Number(outcome.block.blockId));
    // The file was deleted, or this is said for the second time.
    if (!block || block.stamp === stamp) return;
    const { file, id } = block;
    if (!isBeingWritten(block) || file.tail?.recoveryId !== stamp) {
      throw refusal("io", `Recovery ${stamp} of block ${id} has been overtaken by a later one.`);
    }
    if (outcome.deleteBlock) {
      log.make({ dropLastBlock: { file: file.id } });
    } else {
      replicas.replaceHolders(block, datanodes.among(outcome.newTaragets));
      log.make({ setLastBlock: { file: file.id, block: { id, stamp, length } } });
    }
    this.close(file);
  }

  /** Recovers the files whose leases have run out, and tries again where a recovery has stalled. */
  review(): void {
    const writers = new Set<string | undefined>();
    for (const file of this.#state.namespace.openFiles) {
      const writer = file.writer as string;
      writers.add(writer);
      if (writer === NAMENODE || this.#hasLapsed(writer, this.#timing.hardLeaseMs)) this.recover(file);
    }
    for (const client of this.#renewed.keys()) if (!writers.has(client)) this.#renewed.delete(client);
  }

  #hasLapsed(client: string, limitMs: number): boolean {
    return performance.now() - (this.#renewed.get(client) ?? -Infinity) > limitMs;
  }

  #attempt(block: Block): void {
    const state = this.#state;
    const previous = this.#attempts.get(block);
    if (previous?.leader.isPresent && performance.now() < previous.deadline) return;
    const nodes = this.#mayHave(block);
    const present = nodes.filter((node) => node.isPresent);
    const count = previous ? previous.count + 1 : 0;
    const leader = present[count % present.length];
    // The block waits for one of its nodes to come back, as it may hold bytes that were flushed.
    if (!leader) return;
    previous?.leader.toRecover.delete(block.id);

    const { file } = block;
    const recoveryId = state.namespace.counters.stamp + 1;
    const tail = { pipeline: [], ...file.tail, recoveryId };
    state.log.make({ hold: { file: file.id, writer: NAMENODE, tail } });
    const b = extendedBlock(state, block);
    leader.toRecover.set(block.id, {
      newGenStamp: recoveryId,
      block: blockOn(b, 0, nodes),
      truncateBlock: tail.isTruncated
        ? { blockId: b.blockId, genStamp: recoveryId, numBytes: b.numBytes }
        : undefined,
    });
    const timeoutMs = Math.min(ATTEMPT_MS.first * 2 ** count, ATTEMPT_MS.longest);
    this.#attempts.set(block, { leader, count, deadline: performance.now() + timeoutMs });
  }

  #mayHave({ file, holders }: Block): KnownDatanode[] {
    const { datanodes } = this.#state;
    const pipeline = datanodes.among((file.tail?.pipeline ?? []).map((datanodeUuid) => ({ datanodeUuid })));
    return [...new Set([...holders, ...pipeline])];
  }
}
