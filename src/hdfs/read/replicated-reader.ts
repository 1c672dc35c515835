import type { DfsClient } from "../client.ts";
import type { Operation } from "../errors.ts";
import type { LocatedBlock } from "../proto/hdfs.gen.ts";
import { StalledTransferError } from "../transfer/watch.ts";
import type { BlockMap } from "./block-map.ts";
import type { BlockRange, BlockReader } from "./block-reader.ts";
import { readReplica } from "./replica.ts";
import { ReplicaChoice } from "./replica-choice.ts";

/** Reads blocks of which each DataNode has a whole copy. When one replica fails, the next goes on from there. */
export class ReplicatedBlockReader implements BlockReader {
  readonly #client: DfsClient;
  readonly #blocks: BlockMap;
  readonly #operation: Operation;

  constructor(client: DfsClient, path: string, blocks: BlockMap) {
    this.#client = client;
    this.#blocks = blocks;
    this.#operation = { syscall: "read", path };
  }

  async *read(block: LocatedBlock, range: BlockRange): AsyncGenerator<Buffer[]> {
    const { start, end, signal } = range;
    const choice = new ReplicaChoice(this.#client, this.#blocks, block, this.#operation);
    let hasStalled = false;
    try {
      for (let position = start; position < end; ) {
        const node = await choice.next({ signal });
        const rest = { ...range, start: position };
        const watch = this.#client.datanodes.health.watch(choice.block, [node], signal);
        if (hasStalled) watch.patienceMs = Infinity;
        try {
          for await (const pieces of readReplica(this.#client, choice.block, node, rest, watch)) {
            for (const piece of pieces) position += piece.length;
            yield pieces;
          }
        } catch (error) {
          signal?.throwIfAborted();
          hasStalled ||= watch.verdict instanceof StalledTransferError;
          choice.failed(node, watch.verdict ?? error, position > rest.start);
        } finally {
          watch.stop();
        }
      }
    } finally {
      await choice.reportDamage();
    }
  }
}
