import type { Backend } from "./backend.ts";
import type { DfsClient } from "./client.ts";
import * as acl from "./namespace/acl.ts";
import * as attributes from "./namespace/attributes.ts";
import * as entries from "./namespace/entries.ts";
import * as erasureCoding from "./namespace/erasure-coding.ts";
import * as snapshots from "./namespace/snapshots.ts";
import * as trash from "./namespace/trash.ts";
import { trashSiteOf } from "./namespace/trash-site.ts";
import * as usage from "./namespace/usage.ts";
import * as xattrs from "./namespace/xattrs.ts";
import { blockLocations } from "./read/block-locations.ts";
import { isLastBlockLocated } from "./read/block-map.ts";
import { fileChecksum } from "./read/file-checksum.ts";
import { openSource } from "./read/open.ts";
import * as delegation from "./security/delegation.ts";
import { isFileClosed, recoverLease } from "./write/lease-recovery.ts";
import { openWriter } from "./write/open.ts";
import { truncate } from "./write/truncate.ts";

/** `hdfs://`: Hadoop IPC to a NameNode or a router, and the data transfer protocol to the DataNodes. */
export function dfsBackend(client: DfsClient): Backend {
  return {
    uri: client.uri,
    user: client.user,
    home: client.home,
    conf: client.settings.conf,

    stat: entries.stat.bind(null, client),
    find: entries.find.bind(null, client),
    listPages: entries.listPages.bind(null, client),
    mkdir: entries.mkdir.bind(null, client),
    rename: entries.rename.bind(null, client),
    rm: entries.rm.bind(null, client),
    rmdir: entries.rmdir.bind(null, client),
    concat: entries.concat.bind(null, client),
    moveToTrash(path, options) {
      return trash.moveToTrash(this, trashSiteOf(client), path, options);
    },
    expungeTrash(options) {
      return trash.expungeTrash(this, trashSiteOf(client), options);
    },

    openSource: openSource.bind(null, client),
    openWriter: openWriter.bind(null, client),
    truncate: truncate.bind(null, client),
    checksum: fileChecksum.bind(null, client),
    blockLocations: blockLocations.bind(null, client),
    recoverLease: recoverLease.bind(null, client),
    isFileClosed: isFileClosed.bind(null, client),
    isLastBlockLocated: isLastBlockLocated.bind(null, client),

    access: attributes.access.bind(null, client),
    chmod: attributes.chmod.bind(null, client),
    chown: attributes.chown.bind(null, client),
    utimes: attributes.utimes.bind(null, client),
    setReplication: attributes.setReplication.bind(null, client),

    statfs: usage.statfs.bind(null, client),
    contentSummary: usage.contentSummary.bind(null, client),
    quotaUsage: usage.quotaUsage.bind(null, client),
    setQuota: usage.setQuota.bind(null, client),

    getAcl: acl.getAcl.bind(null, client),
    setAcl: acl.changeAcl.bind(null, client, "setAcl"),
    modifyAclEntries: acl.changeAcl.bind(null, client, "modifyAclEntries"),
    removeAclEntries: acl.changeAcl.bind(null, client, "removeAclEntries"),
    removeDefaultAcl: acl.removeAcl.bind(null, client, "removeDefaultAcl"),
    removeAcl: acl.removeAcl.bind(null, client, "removeAcl"),

    getXattr: xattrs.getXattr.bind(null, client),
    getXattrs: xattrs.getXattrs.bind(null, client),
    listXattrs: xattrs.listXattrs.bind(null, client),
    setXattr: xattrs.setXattr.bind(null, client),
    removeXattr: xattrs.removeXattr.bind(null, client),

    getErasureCodingPolicy: erasureCoding.getPolicy.bind(null, client),
    setErasureCodingPolicy: erasureCoding.setPolicy.bind(null, client),
    unsetErasureCodingPolicy: erasureCoding.unsetPolicy.bind(null, client),
    listErasureCodingPolicies: erasureCoding.listPolicies.bind(null, client),
    enableErasureCodingPolicy: erasureCoding.switchPolicy.bind(null, client, "enableErasureCodingPolicy"),
    disableErasureCodingPolicy: erasureCoding.switchPolicy.bind(null, client, "disableErasureCodingPolicy"),

    allowSnapshot: snapshots.permitSnapshots.bind(null, client, "allowSnapshot"),
    disallowSnapshot: snapshots.permitSnapshots.bind(null, client, "disallowSnapshot"),
    createSnapshot: snapshots.createSnapshot.bind(null, client),
    renameSnapshot: snapshots.renameSnapshot.bind(null, client),
    deleteSnapshot: snapshots.deleteSnapshot.bind(null, client),

    getDelegationToken: delegation.getDelegationToken.bind(null, client),
    getDelegationTokens: delegation.getDelegationTokens.bind(null, client),
    renewDelegationToken: delegation.renewDelegationToken.bind(null, client),
    cancelDelegationToken: delegation.cancelDelegationToken.bind(null, client),

    close: () => client.close(),
  };
}
