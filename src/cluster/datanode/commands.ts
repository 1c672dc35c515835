import { Semaphore } from "../../base/semaphore.ts";
import type { Block, DatanodeID } from "../../hdfs/proto/hdfs.gen.ts";
import type { Stub } from "../../ipc/service.ts";
import type { BlockCommand, HeartbeatResponse } from "../proto/datanode.gen.ts";
import type { RecoveringBlock } from "../proto/server.gen.ts";
import type { DatanodeProtocol } from "../protocols.ts";
import { checkBlock } from "./check-block.ts";
import type { DataNodeContext } from "./context.ts";
import { transferBlock } from "./copy-block.ts";
import { type Holder, leadRecovery } from "./recovery.ts";

export type NameNodeStub = Stub<typeof DatanodeProtocol>;

/** Each holds two files, and a copy also 2 MiB. A restart can bring thousands of commands at once. */
const MAX_AT_ONCE = { copies: 4, recoveries: 32 };

/** Carries out what the active NameNode asks, and nothing that a standby or a former active one does. */
export class Commands {
  /** Copies that are running or waiting, which the NameNode holds against what it asks for next. */
  copies = 0;
  readonly #context: DataNodeContext;
  readonly #holderAt: (node: DatanodeID) => Holder;
  readonly #copySlots = new Semaphore(MAX_AT_ONCE.copies);
  readonly #recoverySlots = new Semaphore(MAX_AT_ONCE.recoveries);
  readonly #checking = new Set<bigint>();
  #active: { namenode: NameNodeStub; txid: number } | undefined;

  constructor(context: DataNodeContext, holderAt: (node: DatanodeID) => Holder) {
    this.#context = context;
    this.#holderAt = holderAt;
  }

  /** Starts the work, which goes on while heartbeats do. */
  obey(namenode: NameNodeStub, { haStatus: { state, txid }, cmds }: HeartbeatResponse): void {
    // When both claim to be active, the one that has seen less of the journal does not know yet that it is not.
    const isBehind = this.#active && this.#active.namenode !== namenode && txid < this.#active.txid;
    if (state !== "ACTIVE" || isBehind) return;
    this.#active = { namenode, txid };
    for (const { blkCmd, recoveryCmd } of cmds) {
      if (blkCmd?.action === "INVALIDATE") {
        this.#context.background(this.#delete(blkCmd.blocks), "A DataNode could not delete blocks.");
      }
      if (blkCmd?.action === "TRANSFER") {
        for (const [index, block] of blkCmd.blocks.entries()) {
          if (blkCmd.targets[index]) this.#copy(blkCmd, index);
          else this.#check(block);
        }
      }
      for (const recovering of recoveryCmd?.blocks ?? []) this.#recover(namenode, recovering);
    }
  }

  async #delete(blocks: Block[]): Promise<void> {
    const { store, recoveries, signal } = this.#context;
    for (const { blockId, genStamp } of blocks) {
      signal.throwIfAborted();
      const id = Number(blockId);
      const removal = store.withBlock(id, async (replica) => {
        if (!replica) return store.onChange({ id, stamp: genStamp, length: 0, open: undefined }, true);
        // The replica has moved on since the command was given, so the NameNode is to judge it anew.
        if (replica.stamp > genStamp) return store.onChange(replica, false);
        recoveries.delete(id);
        await store.remove(replica);
      });
      await removal.catch((error: unknown) => this.#context.warn(`Block ${id} could not be deleted.`, error));
    }
  }

  #copy(command: BlockCommand, index: number): void {
    const { blockId, genStamp } = command.blocks[index] as Block;
    const block = { poolId: command.blockPoolId, blockId, generationStamp: genStamp };
    const request = {
      header: { clientName: "", baseHeader: { block } },
      targets: command.targets[index]?.datanodes ?? [],
      targetStorageTypes: command.targetStorageTypes[index]?.storageTypes ?? [],
      targetStorageIds: command.targetStorageUuids[index]?.storageUuids ?? [],
    };
    this.copies++;
    const copied = this.#limited(this.#copySlots, () => transferBlock(this.#context, request));
    this.#context.background(
      copied.finally(() => this.copies--),
      `Block ${blockId} could not be copied.`,
    );
  }

  #check({ blockId, genStamp }: Block): void {
    if (this.#checking.has(blockId)) return;
    this.#checking.add(blockId);
    const block = { poolId: this.#context.poolId, blockId, generationStamp: genStamp };
    const checked = this.#limited(this.#copySlots, () => checkBlock(this.#context, block));
    this.#context.background(
      checked.finally(() => this.#checking.delete(blockId)),
      `Block ${blockId} failed its check.`,
    );
  }

  #recover(namenode: NameNodeStub, recovering: RecoveringBlock): void {
    const { signal } = this.#context;
    const recovered = this.#limited(this.#recoverySlots, async () => {
      const outcome = await leadRecovery(recovering, this.#holderAt, signal);
      await (this.#active?.namenode ?? namenode).commitBlockSynchronization(outcome, { signal });
    });
    this.#context.background(
      recovered,
      `Block ${recovering.block.b.blockId} could not be recovered this time.`,
    );
  }

  /** The wait needs no deadline of its own, as all the work ahead of it has one. */
  async #limited(slots: Semaphore, work: () => Promise<void>): Promise<void> {
    await slots.acquire({ signal: this.#context.signal, timeoutMs: Infinity, onTimeout: () => undefined });
    await work().finally(() => slots.release());
  }
}
