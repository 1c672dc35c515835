import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { BlockMap } from "./block-map.ts";
import { FileReader } from "./file-reader.ts";
import { ReplicatedBlockReader } from "./replicated-reader.ts";

/** Locates a file's blocks, and gives the file the block reader for its layout. */
export async function openReader(client: DfsClient, path: string, options: Abortable): Promise<FileReader> {
  const blocks = await BlockMap.open(client, path, options);
  return new FileReader(path, blocks, new ReplicatedBlockReader(client, path, blocks));
}
