import { ACTIONS } from "../../../hdfs/mode.ts";
import type { FsServerDefaults, HdfsFileStatus } from "../../../hdfs/proto/hdfs.gen.ts";
import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import { refusal } from "../../refusals.ts";
import type { State } from "../state.ts";
import { type Caller, EXECUTE, READ } from "../tree/caller.ts";
import type { Inode } from "../tree/inodes.ts";
import { existing } from "../tree/paths.ts";
import { locatedBlocks, statusOf } from "./statuses.ts";

const LISTING_PAGE = 1000;
const ACCESS_TIME_PRECISION_MS = 3_600_000;

const SERVER_DEFAULTS: Omit<FsServerDefaults, "replication"> = {
  blockSize: 128 * 1024 * 1024,
  bytesPerChecksum: 512,
  writePacketSize: 64 * 1024,
  fileBufferSize: 4096,
  trashInterval: 0,
  checksumType: "CHECKSUM_CRC32C",
  keyProviderUri: "",
};

/** The calls that look a path up. */
export function lookups(state: State): Handlers<typeof ClientProtocol> {
  function status(inode: Inode, name: string, withBlocks: boolean): HdfsFileStatus {
    return statusOf(inode, name, withBlocks && !inode.children ? locatedBlocks(state, inode) : undefined);
  }

  function info(caller: Caller, path: string, withBlocks = false): { fs: HdfsFileStatus | undefined } {
    // As in Hadoop, a superuser finds nothing under a file, and others are refused.
    const { inode } = caller.isSuperuser ? state.locate(path) : caller.locate(path);
    if (inode && withBlocks && !inode.children) caller.require(inode, READ);
    return { fs: inode && status(inode, "", withBlocks) };
  }

  /** No path is encrypted or erasure-coded. Frameworks ask before they write. */
  const nothingSpecial = state.reading(({ src }: { src: string }, caller) => {
    caller.locate(src);
    return {};
  });

  return {
    getServerDefaults: () => ({
      serverDefaults: { ...SERVER_DEFAULTS, replication: state.settings.replication },
    }),
    getFileInfo: state.reading(({ src }, caller) => info(caller, src)),
    getFileLinkInfo: state.reading(({ src }, caller) => info(caller, src)),
    getLocatedFileInfo: state.reading(({ src = "" }, caller) => info(caller, src, true)),
    getPreferredBlockSize: state.reading(({ filename }, caller) => ({
      bsize: caller.file(filename).blockSize,
    })),
    isFileClosed: state.reading(({ src }, caller) => ({ result: caller.file(src).writer === undefined })),
    getEZForPath: nothingSpecial,
    getErasureCodingPolicy: nothingSpecial,
    listEncryptionZones: () => ({ zones: [], hasMore: false }),

    checkAccess: state.reading(({ path, mode }, caller) => {
      caller.require(existing(caller.locate(path)), ACTIONS.indexOf(mode));
      return {};
    }),

    getListing: state.reading(({ src, startAfter, needLocation }, caller) => {
      const { inode } = caller.locate(src);
      if (!inode) return {};
      if (!inode.children)
        return { dirList: { partialListing: [status(inode, "", needLocation)], remainingEntries: 0 } };
      caller.require(inode, READ | EXECUTE);
      // No name sorts before the empty one.
      const { entries, remaining } = inode.children.page(startAfter.toString(), LISTING_PAGE);
      const partialListing = entries.map((entry) => status(entry, entry.name, needLocation));
      return { dirList: { partialListing, remainingEntries: remaining } };
    }),

    getBlockLocations: state.reading(({ src, offset, length }, caller) => {
      if (offset < 0 || length < 0)
        throw refusal("illegalArgument", `The range asked of ${src} is negative.`);
      const file = caller.file(src, READ);
      const accessed = Date.now();
      if (accessed - file.accessed > ACCESS_TIME_PRECISION_MS && state.takesEdits) {
        state.log.make({ update: { id: file.id, accessed } });
      }
      return { locations: locatedBlocks(state, file, offset, length) };
    }),
  };
}
