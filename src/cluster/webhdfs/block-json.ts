import type { LocatedBlock, LocatedBlocks } from "../../hdfs/proto/hdfs.gen.ts";

const DEFAULT_RACK = "/default-rack";

export function blockLocationToJson({ offset, b, locs, corrupt, storageTypes }: LocatedBlock): object {
  const names = locs.map(({ id }) => `${id.ipAddr}:${id.xferPort}`);
  const topologyPaths = locs.map(({ location = DEFAULT_RACK }, index) => `${location}/${names[index]}`);
  const hosts = locs.map(({ id }) => id.hostName);
  return {
    offset,
    length: b.numBytes ?? 0,
    corrupt,
    hosts,
    names,
    topologyPaths,
    cachedHosts: [],
    storageTypes,
  };
}

/** The older form, which clients before Hadoop 3.4 ask for. It leaves out the block tokens, which none of them uses. */
export function locatedBlocksToJson(located: LocatedBlocks): object {
  return {
    fileLength: located.fileLength,
    isLastBlockComplete: located.isLastBlockComplete,
    isUnderConstruction: located.underConstruction,
    lastLocatedBlock: located.lastBlock ? locatedBlockToJson(located.lastBlock) : null,
    locatedBlocks: located.blocks.map(locatedBlockToJson),
  };
}

function locatedBlockToJson({ offset, b, locs, corrupt, storageTypes }: LocatedBlock): object {
  const { poolId: blockPoolId, generationStamp, numBytes = 0 } = b;
  return {
    block: { blockId: Number(b.blockId), blockPoolId, generationStamp, numBytes },
    cachedLocations: [],
    isCorrupt: corrupt,
    locations: locs.map(({ id: { datanodeUuid, ...id }, location = DEFAULT_RACK }) => ({
      ...id,
      storageID: datanodeUuid,
      networkLocation: location,
    })),
    startOffset: offset,
    storageTypes,
  };
}
