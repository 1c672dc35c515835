/**
 * The write pipeline: how a file's bytes reach every replica, although DataNodes fail on the way.
 *
 *     bytes → Packetizer → Streamer → Pipeline → DataNode → DataNode → DataNode
 *
 * Waiting for each packet's ack would cost a round trip per packet, so many are in flight at once. When a node
 * fails, the replicas therefore have different lengths, and the client does not know them. Sending on from where it
 * stopped would leave a gap, and the block cannot be started again: readers may have seen its flushed bytes.
 *
 * The invariant: every replica in the pipeline has at least the acknowledged bytes, and the streamer still has every
 * packet after them. So `Recovery` opens a pipeline on the nodes that are left, under a new generation stamp that
 * marks the others' replicas as stale, and the streamer resends those packets. A DataNode skips bytes that it has.
 */
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import type { BlockWriter, BlockWriterOptions } from "./block-writer.ts";
import { Packetizer } from "./packetizer.ts";
import { Recovery } from "./recovery.ts";
import { Streamer } from "./streamer.ts";

export class ReplicatedBlockWriter implements BlockWriter {
  readonly #recovery: Recovery;
  readonly #streamer: Streamer;
  readonly #packets: Packetizer;

  constructor(client: DfsClient, { file, blocks, life, syncBlocks }: BlockWriterOptions) {
    this.#recovery = new Recovery(client, file, life.signal);
    this.#streamer = new Streamer(file, blocks, this.#recovery, life);
    const { packetSize, checksum } = client.settings;
    const layout = { packetSize, checksum, blockSize: file.blockSize, syncBlocks };
    this.#packets = new Packetizer(
      layout,
      (packet) => this.#streamer.enqueue(packet),
      file.openBlock?.b.numBytes,
    );
  }

  get acknowledgedLength(): number {
    return this.#streamer.acknowledgedLength;
  }

  get blockOffset(): number {
    return this.#streamer.blockOffset;
  }

  get replicas(): number | undefined {
    return this.#streamer.replicas;
  }

  write(bytes: Uint8Array): void {
    this.#packets.write(bytes);
  }

  hasRoom(options: Abortable): Promise<void> {
    return this.#streamer.hasRoom(options);
  }

  flush(sync: boolean, options: Abortable): Promise<void> {
    this.#recovery.replacement.isReliedOn = true;
    this.#packets.flush(sync);
    return this.#streamer.acknowledged(options);
  }

  end(): Promise<void> {
    this.#packets.endBlock();
    return this.#streamer.acknowledged({});
  }
}
