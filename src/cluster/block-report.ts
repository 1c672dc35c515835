/**
 * A full block report has two forms. Java's DataNodes send us a list of longs:
 *
 *   finished count | open count | id, length, stamp of each finished | -1, -1, -1 | id, length, stamp, state of each open
 *
 * Ours send buffers, which take a tenth of the memory. Joined, those hold varints: for each replica its id in
 * zigzag form, its length, its stamp and its state.
 */
import { Reader } from "../formats/protobuf/reader.ts";
import { Writer } from "../formats/protobuf/writer.ts";
import type { StorageBlockReport } from "./proto/datanode.gen.ts";

export interface ReportedReplica {
  id: number;
  stamp: number;
  length: number;
}

export type BlockReport = Omit<StorageBlockReport, "storage">;

const State = { finished: 0, beingWritten: 1 };

export class BlockReportBuilder {
  readonly #writer = new Writer();
  #count = 0;

  add({ id, length, stamp, open }: ReportedReplica & { open: unknown }): void {
    this.#writer
      .sint64(id)
      .int64(length)
      .int64(stamp)
      .uint32(open ? State.beingWritten : State.finished);
    this.#count++;
  }

  build(): BlockReport {
    return { blocks: [], numberOfBlocks: this.#count, blocksBuffers: [this.#writer.finish()] };
  }
}

export function readBlockReport(report: BlockReport, visit: (replica: ReportedReplica) => void): void {
  const { blocks: longs, blocksBuffers } = report;
  const separator = 2 + 3 * Math.max(0, longs[0] ?? 0);
  for (let at = 2; at + 3 <= longs.length; at += at > separator ? 4 : 3) {
    if (at === separator) continue;
    visit({ id: longs[at] as number, length: longs[at + 1] as number, stamp: longs[at + 2] as number });
  }
  for (const reader = new Reader(Buffer.concat(blocksBuffers)); reader.remaining > 0; reader.int32())
    visit({ id: reader.sint64(), length: reader.int64(), stamp: reader.int64() });
}
