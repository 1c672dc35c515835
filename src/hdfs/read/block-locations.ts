import type { DfsClient } from "../client.ts";
import { BlockMap } from "./block-map.ts";
import type { ReadRange } from "./file-reader.ts";

export interface BlockLocation {
  /** Where in the file the block starts. */
  readonly offset: number;
  readonly length: number;
  /** Nearest first. `port` is the one for data transfer. */
  readonly replicas: readonly { host: string; ip: string; port: number; rack: string | undefined }[];
  /** Every replica is known to be damaged. */
  readonly corrupt: boolean;
}

export async function blockLocations(
  client: DfsClient,
  path: string,
  { start = 0, end = Infinity, signal }: ReadRange,
): Promise<BlockLocation[]> {
  const map = await BlockMap.open(client, path, { signal });
  const locations: BlockLocation[] = [];
  for await (const { offset, b, locs, corrupt } of map.blocks(start, end + 1, { signal })) {
    const replicas = locs.map(({ id, location }) => ({
      host: id.hostName,
      ip: id.ipAddr,
      port: id.xferPort,
      rack: location,
    }));
    locations.push({ offset, length: b.numBytes ?? 0, replicas, corrupt });
  }
  return locations;
}
