import type { ContentSummary, QuotaUsage, StorageType } from "../../../hdfs/proto/hdfs.gen.ts";
import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import type { Limit } from "../../proto/edits.gen.ts";
import { refusal } from "../../refusals.ts";
import type { State } from "../state.ts";
import { type Caller, EXECUTE, READ } from "../tree/caller.ts";
import { type Inode, lengthOf, walk } from "../tree/inodes.ts";
import { existing } from "../tree/paths.ts";
import { spaceOf } from "../tree/quotas.ts";

const NO_LIMIT = -1n;
const LARGEST = 2n ** 63n - 1n;
const STORAGE_TYPES: StorageType[] = ["SSD", "DISK", "ARCHIVE", "PROVIDED", "NVDIMM"];

/** The calls that count what a folder holds, and limit it. */
export function usage(state: State): Handlers<typeof ClientProtocol> {
  const { quotas } = state.namespace;

  function limitsOf(inode: Inode): Pick<QuotaUsage, "quota" | "spaceQuota" | "typeQuotaInfos"> {
    const limits = new Map(quotas.limitsOf(inode).map(({ kind, value }) => [kind, value]));
    // Only files with a storage policy count against a type's limit, and here none has one.
    const typeQuotaInfo = STORAGE_TYPES.map((type) => ({
      type,
      quota: limits.get(type) ?? NO_LIMIT,
      consumed: 0,
    }));
    return {
      quota: limits.get("names") ?? (inode.parent ? NO_LIMIT : LARGEST),
      spaceQuota: limits.get("space") ?? NO_LIMIT,
      typeQuotaInfos: STORAGE_TYPES.some((type) => limits.has(type)) ? { typeQuotaInfo } : undefined,
    };
  }

  return {
    getContentSummary: state.reading(({ path }, caller) => {
      const inode = existing(caller.locate(path));
      const erasureCodingPolicy = inode.children ? "" : "Replicated";
      return { summary: { ...contentsOf(inode, caller), ...limitsOf(inode), erasureCodingPolicy } };
    }),

    getQuotaUsage: state.reading(({ path }, caller) => {
      const inode = existing(caller.locate(path));
      if (!caller.isSuperuser) contentsOf(inode, caller);
      const { names, space } = quotas.usageOf(inode);
      return { usage: { fileAndDirectoryCount: names, spaceConsumed: space, ...limitsOf(inode) } };
    }),

    setQuota: state.changing(({ path, namespaceQuota, storagespaceQuota, storageType }, caller) => {
      caller.requireSuperuser();
      const { inode } = caller.locate(path);
      if (!inode) throw refusal("notFound", `Directory does not exist: ${path}`);
      if (!inode.children) throw refusal("pathNotFolder", `\`${path}': Is not a directory`);
      const limits = withLimit(quotas.limitsOf(inode), "names", namespaceQuota);
      state.log.make({
        setQuota: { id: inode.id, limits: withLimit(limits, storageType ?? "space", storagespaceQuota) },
      });
      return {};
    }),
  };
}

/** The largest number leaves a limit as it is, and -1 lifts it. */
function withLimit(limits: Limit[], kind: string, given: bigint): Limit[] {
  const value = BigInt.asIntN(64, given);
  if (value === LARGEST) return limits;
  if (value < NO_LIMIT) throw refusal("illegalArgument", `A quota cannot be ${value}.`);
  const others = limits.filter((limit) => limit.kind !== kind);
  return value === NO_LIMIT ? others : [...others, { kind, value }];
}

function contentsOf(top: Inode, caller: Caller): Omit<ContentSummary, "quota" | "spaceQuota"> {
  const contents = { length: 0, fileCount: 0, directoryCount: 0, spaceConsumed: 0 };
  for (const inode of walk(top)) {
    if (inode.children) {
      caller.require(inode, READ | EXECUTE);
      contents.directoryCount++;
    } else {
      contents.fileCount++;
      contents.length += lengthOf(inode);
      contents.spaceConsumed += spaceOf(inode);
    }
  }
  return contents;
}
