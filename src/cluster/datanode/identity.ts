import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { HowdahError } from "../../base/errors.ts";
import { type Files, readWhole, replaceFile } from "../../journal/files.ts";
import { DamageError, requireVersion } from "../../journal/format.ts";

const VERSION = 1;
const FILE = "identity.json";

export interface DatanodeIdentity {
  version: number;
  clusterId: string;
  datanodeUuid: string;
  storageUuid: string;
}

/** Reads who a DataNode is, or decides it. Another cluster's NameNode would have all its blocks deleted. */
export async function joinCluster(
  files: Files,
  folder: string,
  clusterId: string,
): Promise<DatanodeIdentity> {
  const path = join(folder, FILE);
  await files.makeFolder(folder);
  if (!(await files.list(folder)).includes(FILE)) {
    const identity = {
      version: VERSION,
      clusterId,
      datanodeUuid: randomUUID(),
      storageUuid: `DS-${randomUUID()}`,
    };
    await replaceFile(files, path, [Buffer.from(`${JSON.stringify(identity, null, 2)}\n`)]);
    return identity;
  }
  const identity = parse(await readWhole(files, path), path);
  if (identity.clusterId === clusterId) return identity;
  throw new HowdahError(
    "ERR_WRONG_CLUSTER",
    `${folder} holds the blocks of another cluster than its NameNode's. Restore the NameNode's folder, or delete this one and its data.`,
  );
}

function parse(bytes: Buffer, path: string): DatanodeIdentity {
  let identity: DatanodeIdentity | null;
  try {
    identity = JSON.parse(bytes.toString());
  } catch {
    throw new DamageError(path, 0, "it is not JSON");
  }
  requireVersion(path, identity?.version, VERSION);
  if (!identity?.datanodeUuid || !identity.storageUuid)
    throw new DamageError(path, 0, "it lacks the node's ids");
  return identity;
}
