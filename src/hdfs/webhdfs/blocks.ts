import type { Abortable } from "../../base/deadline.ts";
import { during } from "../errors.ts";
import type { BlockLocation } from "../read/block-locations.ts";
import type { ReadRange } from "../read/file-reader.ts";
import type { WebHdfsClient, WebHdfsRequest } from "./client.ts";

interface LocatedJson {
  LocatedBlocks: {
    isUnderConstruction: boolean;
    locatedBlocks: {
      startOffset: number;
      isCorrupt: boolean;
      block: { numBytes: number };
      locations: { hostName: string; ipAddr: string; xferPort: number; networkLocation?: string }[];
    }[];
  };
}

/** Every NameNode has this operation, and only those from 3.4 on have GETFILEBLOCKLOCATIONS. */
function locating(path: string, { start = 0, end = Infinity, signal }: ReadRange): WebHdfsRequest {
  const length = end === Infinity ? undefined : Math.max(end + 1 - start, 0);
  return { method: "GET", op: "GET_BLOCK_LOCATIONS", path, query: { offset: start, length }, signal };
}

export function blockLocations(web: WebHdfsClient, path: string, range: ReadRange): Promise<BlockLocation[]> {
  const convert = ({ LocatedBlocks }: LocatedJson): BlockLocation[] =>
    LocatedBlocks.locatedBlocks.map(({ startOffset, block, locations, isCorrupt }) => ({
      offset: startOffset,
      length: block.numBytes,
      replicas: locations.map((node) => ({
        host: node.hostName,
        ip: node.ipAddr,
        port: node.xferPort,
        rack: node.networkLocation,
      })),
      corrupt: isCorrupt,
    }));
  return during({ syscall: "open", path }, web.call(locating(path, range), convert));
}

export function isFileClosed(web: WebHdfsClient, path: string, { signal }: Abortable): Promise<boolean> {
  const convert = ({ LocatedBlocks }: LocatedJson): boolean => !LocatedBlocks.isUnderConstruction;
  return web.call(locating(path, { end: 0, signal }), convert);
}
