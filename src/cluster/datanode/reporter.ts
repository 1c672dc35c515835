import { Condition } from "../../base/condition.ts";
import { TransportError } from "../../base/errors.ts";
import type { DatanodeStorage, ExtendedBlock } from "../../hdfs/proto/hdfs.gen.ts";
import { BlockReportBuilder } from "../block-report.ts";
import type { DatanodeRegistration, ReceivedDeletedBlockInfo } from "../proto/datanode.gen.ts";
import type { Commands, NameNodeStub } from "./commands.ts";
import { type DataNodeContext, NO_TOKEN } from "./context.ts";
import type { Replica } from "./replica.ts";

export interface ReporterOptions {
  context: DataNodeContext;
  commands: Commands;
  namenode: NameNodeStub;
  registration: DatanodeRegistration;
  storage: DatanodeStorage;
}

/** Commands come only in answer to a heartbeat, so this is how long a recovery or a truncate may wait. */
const HEARTBEAT_MS = 200;

/** Keeps one NameNode informed of a DataNode. Its calls go one at a time, so that news arrives in order. */
export class NameNodeReporter {
  readonly #options: ReporterOptions;
  readonly #wake = new Condition();
  /** The latest about each block. */
  readonly #news = new Map<number, ReceivedDeletedBlockInfo>();
  #hasUrgentNews = false;
  #isRegistered = false;
  #nextHeartbeat = 0;
  #waiting: (() => void)[] = [];

  constructor(options: ReporterOptions) {
    this.#options = options;
  }

  /** Resolves once the NameNode has been told afresh of this node and all its blocks, or cannot be told. */
  reportAll(): Promise<void> {
    return new Promise((resolve) => {
      if (this.#options.context.signal.aborted) return resolve();
      this.#waiting.push(resolve);
      this.#wake.notify();
    });
  }

  changed({ id, stamp, length, open }: Replica, isRemoved: boolean): void {
    // The full report that follows a registration has it anyway.
    if (!this.#isRegistered) return;
    const status = isRemoved ? "DELETED" : open ? "RECEIVING" : "RECEIVED";
    this.#news.set(id, { block: { blockId: BigInt(id), genStamp: stamp, numBytes: length }, status });
    // A writer may be about to close its file. The rest can wait for the next heartbeat.
    this.#hasUrgentNews ||= status === "RECEIVED";
    this.#wake.notify();
  }

  damaged(block: ExtendedBlock): void {
    const { context, namenode, registration, storage } = this.#options;
    const located = {
      b: block,
      offset: 0,
      locs: [{ id: registration.datanodeID }],
      corrupt: true,
      blockToken: NO_TOKEN,
      isCached: [false],
      blockTokens: [],
      storageTypes: ["DISK" as const],
      storageIDs: [storage.storageUuid],
    };
    // A standby refuses this, and the next read of the replica would report it again anyway.
    namenode.reportBadBlocks({ blocks: [located] }, { signal: context.signal }).catch(() => {});
  }

  /** Runs until the node stops. */
  async run(): Promise<void> {
    const { context } = this.#options;
    const { signal } = context;
    for (let failures = 0; !signal.aborted; ) {
      const waiting = this.#waiting.splice(0);
      if (waiting.length > 0) this.#isRegistered = false;
      try {
        await this.#report();
        failures = 0;
      } catch (error) {
        // A NameNode that is out of reach was stopped on purpose, as it runs in this process.
        // One refusal is usual too: a NameNode that has just become active knows no DataNode yet.
        if (!(error instanceof TransportError) && ++failures === 2)
          context.warn("A DataNode cannot report, and keeps trying.", error);
        this.#isRegistered = this.#hasUrgentNews = false;
        this.#nextHeartbeat = performance.now() + HEARTBEAT_MS;
      }
      for (const resolve of waiting) resolve();
      const timeoutMs = Math.max(0, this.#nextHeartbeat - performance.now());
      const isDue = (): boolean => this.#hasUrgentNews || this.#waiting.length > 0;
      await this.#wake.until(isDue, { timeoutMs, signal }).catch(() => {});
    }
    for (const resolve of this.#waiting) resolve();
  }

  async #report(): Promise<void> {
    const isHeartbeatDue =
      !this.#isRegistered || !this.#hasUrgentNews || performance.now() >= this.#nextHeartbeat;
    if (!this.#isRegistered) await this.#register();
    await this.#sendNews();
    if (isHeartbeatDue) await this.#sendHeartbeat();
  }

  async #register(): Promise<void> {
    const { namenode, registration, storage, context } = this.#options;
    const { signal, poolId: blockPoolId, store } = context;
    await namenode.registerDatanode({ registration }, { signal });
    this.#isRegistered = true;
    this.#news.clear();
    const report = new BlockReportBuilder();
    store.replicas.forEach((replica) => {
      if (replica.open?.kind !== "copy") report.add(replica);
    });
    const reports = [{ storage, ...report.build() }];
    await namenode.blockReport({ registration, blockPoolId, reports }, { signal });
  }

  async #sendNews(): Promise<void> {
    const { namenode, registration, storage, context } = this.#options;
    const { signal, poolId: blockPoolId } = context;
    this.#hasUrgentNews = false;
    if (this.#news.size === 0) return;
    const blocks = [{ storageUuid: storage.storageUuid, blocks: [...this.#news.values()] }];
    this.#news.clear();
    await namenode.blockReceivedAndDeleted({ registration, blockPoolId, blocks }, { signal });
  }

  async #sendHeartbeat(): Promise<void> {
    const { namenode, registration, storage, context, commands } = this.#options;
    const { signal, store } = context;
    this.#nextHeartbeat = performance.now() + HEARTBEAT_MS;
    const { totalBytes: capacity, freeBytes: remaining } = await store.space();
    const used = { dfsUsed: store.usedBytes, blockPoolUsed: store.usedBytes };
    const nonDfsUsed = Math.max(0, capacity - remaining - used.dfsUsed);
    const reports = [{ storageUuid: storage.storageUuid, storage, capacity, remaining, nonDfsUsed, ...used }];
    const request = { registration, reports, xmitsInProgress: commands.copies };
    const response = await namenode.sendHeartbeat(request, { signal });
    commands.obey(namenode, response);
    if (response.cmds.some(({ cmdType }) => cmdType === "RegisterCommand")) this.#isRegistered = false;
  }
}
