import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { BlockMap, endOf } from "./block-map.ts";
import type { BlockReader } from "./block-reader.ts";
import type { ByteSource } from "./byte-source.ts";
import { ReplicatedBlockReader } from "./replicated-reader.ts";

/** Locates a file's blocks, and gives the file the block reader for its layout. */
export async function openSource(client: DfsClient, path: string, options: Abortable): Promise<ByteSource> {
  const blocks = await BlockMap.open(client, path, options);
  const stored = blockSource(blocks, await blockReaderFor(client, path, blocks));
  if (!blocks.encryption || blocks.size === 0) return stored;
  return (await client.keys.cipherOf(blocks.encryption, { syscall: "open", path }, options)).decrypting(
    stored,
  );
}

async function blockReaderFor(client: DfsClient, path: string, blocks: BlockMap): Promise<BlockReader> {
  if (!blocks.policy) return new ReplicatedBlockReader(client, path, blocks);
  const { stripedBlockReader } = await import("../striped/striped-reader.ts");
  return stripedBlockReader(client, path, blocks, blocks.policy);
}

function blockSource(blocks: BlockMap, reader: BlockReader): ByteSource {
  return {
    size: blocks.size,
    async *read({ start, end, ...options }) {
      for await (const block of blocks.blocks(start, end, options)) {
        yield* reader.read(block, {
          ...options,
          start: Math.max(0, start - block.offset),
          end: Math.min(end, endOf(block)) - block.offset,
        });
      }
    },
  };
}
