import { RemoteError } from "../../ipc/errors.ts";
import type { CallOptions } from "../../ipc/service.ts";
import { ACTIONS } from "../mode.ts";
import type { AclEntry } from "../proto/acl.gen.ts";
import type { XAttr } from "../proto/xattr.gen.ts";
import type { Query, WebHdfsClient } from "./client.ts";
import { ACTION_SYMBOLS, decodeXattrValue, xattrName } from "./json.ts";
import { empty, type Namenode, outcome, requestOf } from "./stub-parts.ts";

export function attributes(client: WebHdfsClient): Partial<Namenode> {
  const put = (
    op: string,
    path: string,
    query: Query,
    options: CallOptions | undefined,
  ): Promise<Record<string, never>> => client.call(requestOf(`PUT ${op}`, path, query, options), empty);
  return {
    checkAccess: ({ path, mode }, options) =>
      client.call(
        requestOf("GET CHECKACCESS", path, { fsaction: ACTION_SYMBOLS[ACTIONS.indexOf(mode)] }, options),
        empty,
      ),
    setPermission: ({ src, permission }, options) =>
      put("SETPERMISSION", src, { permission: permission.perm.toString(8) }, options),
    setOwner: ({ src, username, groupname }, options) =>
      put("SETOWNER", src, { owner: username, group: groupname }, options),
    setTimes: ({ src, mtime, atime }, options) =>
      put("SETTIMES", src, { modificationtime: mtime, accesstime: atime }, options),
    setReplication: ({ src, replication }, options) =>
      client.call(requestOf("PUT SETREPLICATION", src, { replication }, options), outcome),

    getAclStatus({ src }, options) {
      type Json = { AclStatus: { owner: string; group: string; stickyBit: boolean; entries: string[] } };
      return client.call(requestOf("GET GETACLSTATUS", src, {}, options), ({ AclStatus }: Json) => ({
        result: {
          ...AclStatus,
          permission: undefined,
          sticky: AclStatus.stickyBit,
          entries: AclStatus.entries.map(aclEntryOf),
        },
      }));
    },
    setAcl: async ({ src, aclSpec = [] }, options) =>
      put("SETACL", src, { aclspec: aclSpecOf(aclSpec, true) }, options),
    modifyAclEntries: async ({ src, aclSpec = [] }, options) =>
      put("MODIFYACLENTRIES", src, { aclspec: aclSpecOf(aclSpec, true) }, options),
    removeAclEntries: async ({ src, aclSpec = [] }, options) =>
      put("REMOVEACLENTRIES", src, { aclspec: aclSpecOf(aclSpec, false) }, options),
    removeDefaultAcl: ({ src }, options) => put("REMOVEDEFAULTACL", src, {}, options),
    removeAcl: ({ src }, options) => put("REMOVEACL", src, {}, options),

    getXAttrs({ src, xAttrs: [wanted] = [] }, options) {
      const query = { "xattr.name": wanted && xattrName(wanted), encoding: "BASE64" };
      return client.call(
        requestOf("GET GETXATTRS", src, query, options),
        ({ XAttrs }: { XAttrs: { name: string; value: string | null }[] }) => ({
          xAttrs: XAttrs.map(({ name, value }) => ({
            ...xattrOf(name),
            value: decodeXattrValue(value ?? ""),
          })),
        }),
      );
    },
    listXAttrs: ({ src }, options) =>
      client.call(
        requestOf("GET LISTXATTRS", src, {}, options),
        ({ XAttrNames }: { XAttrNames: string }) => ({
          xAttrs: (JSON.parse(XAttrNames) as string[]).map(xattrOf),
        }),
      ),
    setXAttr({ src, xAttr, flag = 3 }, options) {
      const { value = Buffer.alloc(0), ...named } = xAttr as XAttr;
      const query = {
        "xattr.name": xattrName(named),
        "xattr.value": value.length > 0 ? `0s${value.toString("base64url")}` : undefined,
        flag: ["", "CREATE", "REPLACE", "CREATE,REPLACE"][flag],
      };
      return put("SETXATTR once", src, query, options);
    },
    removeXAttr: ({ src, xAttr }, options) =>
      put("REMOVEXATTR once", src, { "xattr.name": xattrName(xAttr as XAttr) }, options),
  };
}

function aclSpecOf(entries: readonly AclEntry[], withPermissions: boolean): string {
  const texts = entries.map(({ scope, type, name = "", permissions }) => {
    if (/[,:]/.test(name))
      throw new RemoteError(
        "java.lang.IllegalArgumentException",
        "Over WebHDFS, a name in an ACL has no comma and no colon",
      );
    const symbols = withPermissions ? ACTION_SYMBOLS[ACTIONS.indexOf(permissions)] : "";
    return `${scope === "DEFAULT" ? "default:" : ""}${type.toLowerCase()}:${name}:${symbols}`;
  });
  return texts.join();
}

function aclEntryOf(text: string): AclEntry {
  const [, isDefault, type, name, symbols] = /^(default:)?(user|group|mask|other):(.*):(...)$/s.exec(
    text,
  ) as string[];
  return {
    scope: isDefault ? "DEFAULT" : "ACCESS",
    type: type?.toUpperCase() as AclEntry["type"],
    name: name || undefined,
    permissions: ACTIONS[ACTION_SYMBOLS.indexOf(symbols as string)] ?? "NONE",
  };
}

function xattrOf(fullName: string): XAttr {
  const dot = fullName.indexOf(".");
  return {
    namespace: fullName.slice(0, dot).toUpperCase() as XAttr["namespace"],
    name: fullName.slice(dot + 1),
  };
}
